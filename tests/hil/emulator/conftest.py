import pytest

from earbit_hil.world import World


@pytest.fixture
def world():
    with World(seed=1, step_s=0.05) as world:
        yield world
