"""Rules for the source as a whole."""

import re
from collections import Counter
from pathlib import Path

import linkfit as lk


def test_each_class_name_is_used_once():
    source = "".join(path.read_text("utf-8") for path in Path(lk.__file__).parent.rglob("*.py"))
    names = Counter(re.findall(r"^class (\w+)", source, re.MULTILINE))
    assert "Estimate" in names
    assert [name for name, count in names.items() if count > 1] == []
