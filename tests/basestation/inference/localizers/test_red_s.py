import numpy as np
import pytest
from sklearn.svm import SVC

from earbit import Locator
from earbit.core import reference
from earbit.errors import InputError
from earbit.scene import Scene

PAPER = Scene().draw(np.random.default_rng(4))


def place(result):
    return np.array([result.fixes[0].x, result.fixes[0].y])


def test_given_sigma_and_c_it_is_the_plain_svm_and_its_centroid():
    bits = np.where(np.arange(1000) % 7, PAPER.bits, np.nan)
    known = bits >= 0
    result = Locator(PAPER.positions, "red-s", sigma=20, c=0.5, edge="none").locate(bits)
    svc = SVC(C=0.5, gamma=0.5 / 20**2).fit(PAPER.positions[known], bits[known])
    assert (result.region != (svc.predict(PAPER.positions) == 1) & known).sum() <= 1
    assert place(result) == pytest.approx(PAPER.positions[result.region].mean(axis=0))


def test_the_papers_sigma_on_a_sparse_site_gives_no_fix():
    trial = Scene(200).draw(np.random.default_rng(0))
    result = Locator(trial.positions, "red-s", sigma=100, c=0.5).locate(trial.bits)
    assert result.detected
    assert not result.region.any()
    assert not result.fixes


@pytest.mark.parametrize("motes", [10, 30, 300, 10_000])
@pytest.mark.parametrize("size_m", [20, 5000])
def test_defaults_find_a_clear_source_on_any_site(motes, size_m):
    rng = np.random.default_rng(motes)
    positions = rng.uniform(0, size_m, (motes, 2))
    source = np.array([0.45, 0.55]) * size_m
    heard = np.hypot(*(positions - source).T).argsort().argsort() < max(3, motes // 20)
    result = Locator(positions, "red-s").locate(heard | (rng.random(motes) < 0.01))
    assert (result.region & heard).sum() >= 0.6 * (result.region | heard).sum()
    assert np.hypot(*(place(result) - source)) < size_m / motes**0.5


@pytest.mark.parametrize("method", ["red-s", "red-t"])
@pytest.mark.parametrize(("scale", "origin"), [(1e-3, 0), (3.28, 0), (1, [5e5, 5e6])])
def test_defaults_do_not_depend_on_unit_or_origin(method, scale, origin):
    plain = Locator(PAPER.positions, method).locate(PAPER.bits)
    moved = Locator(PAPER.positions * scale + origin, method).locate(PAPER.bits)
    assert (plain.region != moved.region).sum() <= 1
    assert (place(moved) - origin) / scale == pytest.approx(place(plain), abs=0.3)


@pytest.mark.parametrize("method", ["red-s", "red-t"])
def test_cvxopt_gives_the_same_labels(method):
    rng = np.random.default_rng(5)
    same = []
    for _ in range(12):
        trial = Scene(150, false_alarm_rate=0.05, dead=0.1).draw(rng)
        locators = (Locator(trial.positions, method, solver=name) for name in ("core", "cvxopt"))
        same.append(np.equal(*(locator.locate(trial.bits).region for locator in locators)))
    assert np.mean(same) >= 0.998


def test_cvxopt_refuses_a_site_too_large_for_it():
    positions = np.random.default_rng(0).random((reference.MAX_MOTES + 1, 2))
    with pytest.raises(InputError, match="cvxopt solver takes at most"):
        Locator(positions, "red-s", sigma=1, c=1, solver="cvxopt").locate(positions[:, 0] < 0.2)


def test_a_far_island_is_in_the_region_but_does_not_move_the_fix():
    grid = np.mgrid[:30, :30].reshape(2, -1).T
    strong, weak = np.hypot(*(grid - 8).T) < 3.5, np.hypot(*(grid - 22).T) < 2.9
    result = Locator(grid, "red-s").locate(strong | weak)
    assert (result.region & weak).any()
    assert place(result) == pytest.approx([8, 8])


def test_red_t_overlaps_the_true_region_about_as_well_as_red_s():
    rng = np.random.default_rng(6)
    overlaps = []
    for _ in range(40):
        trial = Scene(300, false_alarm_rate=0.05).draw(rng)
        regions = [
            Locator(trial.positions, m).locate(trial.bits).region for m in ("red-s", "red-t")
        ]
        overlaps.append([(r & trial.region).sum() / (r | trial.region).sum() for r in regions])
    red_s, red_t = np.transpose(overlaps)
    assert (red_s != red_t).mean() > 0.25
    assert red_t.mean() > red_s.mean() - 0.02 > 0.65
