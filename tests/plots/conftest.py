import numpy as np
import pytest

from linkfit.models.glm import GlmFit


@pytest.fixture
def draw():
    """Plot a fit through the public method."""
    return lambda fit, *kind, **options: GlmFit(fit._estimate).plot(*kind, **options)


@pytest.fixture
def drawn():
    """The artists of one role in a figure or in some axes."""
    return lambda where, role: where.findobj(lambda artist: artist.get_gid() == role)


@pytest.fixture
def spots(drawn):
    """The x and y of the first points of some role."""
    return lambda where, role="rows": np.asarray(drawn(where, role)[0].get_offsets()).T
