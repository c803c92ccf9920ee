"""Rules for the source as a whole."""

import ast
from collections import Counter
from pathlib import Path

import linkfit as lk


def test_each_class_name_is_used_once():
    modules = [ast.parse(path.read_text("utf-8")) for path in Path(lk.__file__).parent.rglob("*.py")]
    names = Counter(node.name for module in modules for node in module.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
