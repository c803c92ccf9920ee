"""Response distributions and links, each a small record of its parts."""

from linkfit.families.builtin import FAMILIES, NegativeBinomial, Tweedie, get_family
from linkfit.families.family import Family
from linkfit.families.links import LINKS, Link, get_link

__all__ = ["FAMILIES", "LINKS", "Family", "Link", "NegativeBinomial", "Tweedie", "get_family", "get_link"]
