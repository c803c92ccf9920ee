"""The likelihoods by name. A saved fit names one of these."""

from linkfit.families import Family, Link, NegativeBinomial, Tweedie, get_family, get_link
from linkfit.likelihoods.base import Likelihood
from linkfit.likelihoods.glm import Glm
from linkfit.likelihoods.multinomial import Multinomial
from linkfit.likelihoods.negbin import Negbin
from linkfit.likelihoods.ordinal import Ordinal
from linkfit.likelihoods.parts.likelihood import Parts
from linkfit.likelihoods.tweedie import TweedieGlm

LIKELIHOODS: dict[str, type[Likelihood]] = {
    Glm.name: Glm,
    Negbin.name: Negbin,
    TweedieGlm.name: TweedieGlm,
    Multinomial.name: Multinomial,
    Ordinal.name: Ordinal,
    Parts.name: Parts,
}


def for_family(family: str | Family, link: str | Link | None = None) -> Glm:
    """The likelihood of a family, under its default link unless another is given."""
    chosen = get_family(family)
    function = get_link(link or chosen.link)
    if isinstance(chosen, NegativeBinomial) and chosen.theta is None:
        return Negbin(chosen, function)
    if isinstance(chosen, Tweedie) and chosen.power is None:
        return TweedieGlm(chosen, function)
    return Glm(chosen, function)
