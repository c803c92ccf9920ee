"""The likelihoods by name. A saved fit names one of these."""

from linkfit.errors import LinkfitError
from linkfit.families import Family, Link, NegativeBinomial, Tweedie, get_family, get_link
from linkfit.families.builtin import FAMILIES
from linkfit.likelihoods.base import Likelihood
from linkfit.likelihoods.glm import Glm
from linkfit.likelihoods.multinomial import Multinomial
from linkfit.likelihoods.negbin import Negbin
from linkfit.likelihoods.ordinal import Ordinal
from linkfit.likelihoods.parts.families import PART_FAMILIES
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
    if str(family).lower() in PART_FAMILIES.keys() - FAMILIES.keys():
        raise LinkfitError(f"Only lk.glm fits the {family} family. To penalize a share, use family='quasibinomial'.")
    chosen = get_family(family)
    function = get_link(link or chosen.link)
    if isinstance(chosen, NegativeBinomial) and chosen.theta is None:
        return Negbin(chosen, function)
    if isinstance(chosen, Tweedie) and chosen.power is None:
        return TweedieGlm(chosen, function)
    return Glm(chosen, function)
