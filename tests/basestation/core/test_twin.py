import numpy as np
import pytest

from earbit.core import ConvergenceError, twin
from earbit.core.twin import TwinSvm
from earbit.errors import InputError
from earbit.scene import Scene

TRIAL = Scene(150, power=3000).draw(np.random.default_rng(0))


@pytest.mark.parametrize("sigma", [4, 12, 30])
@pytest.mark.parametrize(("c", "ridge"), [(0.1, 0.1), (1, 0.05), (0.7, 5), (10, 10)])
def test_both_surfaces_agree_with_cvxopt(sigma, c, ridge):
    from earbit.core.reference import ReferenceTwinSvm

    ours, theirs = TwinSvm(TRIAL.positions, sigma), ReferenceTwinSvm(TRIAL.positions, sigma)
    for own in (TRIAL.bits == 1, TRIAL.bits == 0):
        expected = theirs.surface(own, c, ridge)
        np.testing.assert_allclose(ours.surface(own, c, ridge), expected, atol=0.01)


def test_a_surface_hugs_its_class_and_clears_the_other():
    positions = np.array([[0.0, 0], [0, 0], [1, 0], [50, 0], [51, 0]])
    own = positions[:, 0] < 10
    surface = TwinSvm(positions, 5).surface(own, 100, 1e-3)
    assert abs(surface[own]).max() < 0.01
    assert surface[~own].min() == pytest.approx(1, abs=0.01)


def test_running_out_of_steps_is_an_error(monkeypatch):
    monkeypatch.setattr(twin, "MAX_STEPS", 10)
    with pytest.raises(ConvergenceError, match="did not converge"):
        TwinSvm(TRIAL.positions, 15).surface(TRIAL.bits == 1, 1, 1)


def test_rank_is_bounded(monkeypatch):
    monkeypatch.setattr(twin, "MAX_RANK", 100)
    with pytest.raises(InputError, match="too narrow"):
        TwinSvm(TRIAL.positions, 1)
