import numpy as np
import pytest

from earbit import Layout, Locator
from earbit.scene import SCENES

METHODS = ["red-s", "red-t", "fr", "centroid", "snap"]
GRID = np.mgrid[:40, :40].reshape(2, -1).T * 2.5
LINE = np.arange(30)[:, None] * np.array([3.0, 4.0])


def error(result, source):
    return float(np.hypot(result.fixes[0].x - source[0], result.fixes[0].y - source[1]))


def disc(source, radius=20):
    return np.hypot(*(GRID - source).T) < radius


@pytest.mark.parametrize("method", METHODS)
class TestOddRounds:
    def test_no_fired_mote_gives_no_fix(self, method):
        for bits in (np.zeros(30), np.full(30, np.nan)):
            result = Locator(LINE, method).locate(bits)
            assert not result.region.any()
            assert not result.fixes

    def test_all_fired_gives_a_radius_that_covers_the_site(self, method):
        result = Locator(GRID[::7], method).locate(np.ones(len(GRID[::7])))
        assert result.region.mean() > 0.95
        assert error(result, (49, 49)) < 10
        assert result.fixes[0].radius_m > 69

    @pytest.mark.parametrize("bits", [[1], [1, 1], [1, 0]])
    def test_motes_in_one_place_give_that_place(self, method, bits):
        result = Locator([(7, 9)] * len(bits), method).locate(bits)
        assert error(result, (7, 9)) == 0
        assert 0 < result.fixes[0].radius_m < np.inf

    def test_motes_in_a_line(self, method):
        result = Locator(LINE, method).locate(abs(np.arange(30) - 11) <= 3)
        assert error(result, LINE[11]) < 2.5

    def test_one_fired_mote_gives_a_fix_beside_it(self, method):
        result = Locator(GRID, method).locate(np.arange(1600) == 420)
        assert error(result, GRID[420]) < 1

    def test_an_unknown_mote_is_not_a_quiet_one(self, method):
        inside = disc((50, 50))
        bits = np.where(inside & (np.random.default_rng(0).random(1600) < 0.7), np.nan, inside)
        result = Locator(GRID, method).locate(bits)
        assert not result.region[np.isnan(bits)].any()
        assert result.region[bits == 1].mean() > 0.5

    def test_any_small_layout_gives_a_finite_fix(self, method):
        rng = np.random.default_rng(1)
        for _ in range(150):
            count = rng.integers(1, 14)
            positions = rng.integers(0, 4, (count, 2)) * rng.choice([0, 1e-3, 1, 1e4], 2)
            bits = rng.choice([0, 1, np.nan], count)
            bits[0] = 1
            (fix,) = Locator(positions, method).locate(bits).fixes
            assert np.isfinite([fix.x, fix.y, fix.radius_m]).all()
            assert fix.radius_m > 0


@pytest.mark.parametrize("scene", ["small", "rough-200"])
def test_radius_holds_the_source_and_every_method_beats_the_centroid(scene):
    rng = np.random.default_rng(2)
    errors, radii = [], []
    for _ in range(120):
        trial = SCENES[scene].draw(rng)
        layout = Layout(trial.positions)
        results = [Locator(layout, method).locate(trial.bits) for method in METHODS]
        errors.append([error(result, trial.sources[0]) for result in results])
        radii.append([result.fixes[0].radius_m for result in results])
    assert (np.less_equal(errors, radii).mean(axis=0) >= 0.88).all()
    assert (np.less_equal(errors, np.divide(radii, 2)).mean(axis=0) < 0.85).all()
    assert np.square(errors).mean(axis=0).argmax() == METHODS.index("centroid")


@pytest.mark.parametrize("source", [(0, 50), (5, 40), (50, 90), (1, 2), (92, 7)])
@pytest.mark.parametrize("turn", [0, 0.6])
def test_edge_correction_removes_much_of_the_bias(source, turn):
    rotation = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
    plain, corrected = (
        error(
            Locator(GRID @ rotation, "centroid", edge=edge).locate(disc(source)), source @ rotation
        )
        for edge in ("none", "deterministic")
    )
    assert corrected < 0.7 * plain


@pytest.mark.parametrize("edge", ["deterministic", "paper"])
def test_no_correction_away_from_the_edge(edge):
    assert error(Locator(GRID, "red-s", edge=edge).locate(disc((40, 55))), (40, 55)) < 0.01


def test_printed_rule_reaches_the_edge_on_average_and_repeats():
    layout, bits = Layout(GRID), disc((0, 50))
    centroid_x = GRID[bits, 0].mean()
    locators = [Locator(layout, "centroid", edge="paper", seed=seed) for seed in range(200)]
    xs = [locator.locate(bits).fixes[0].x for locator in locators]
    assert -centroid_x <= min(xs) < -0.9 * centroid_x
    assert 0.9 * centroid_x < max(xs) <= centroid_x
    assert abs(np.mean(xs)) < 1
    assert locators[0].locate(bits).fixes[0].x == xs[0]


def test_fr_mends_a_lone_miss_and_a_lone_false_alarm():
    bits, miss, alarm = disc((30, 30)), 12 * 40 + 12, 35 * 40 + 35
    bits[[miss, alarm]] = False, True
    assert Locator(GRID, "fr").locate(bits).region[[miss, alarm]].tolist() == [True, False]


def test_snap_finds_the_centre_of_a_disc_cut_by_the_edge():
    assert error(Locator(GRID, "snap").locate(disc((3, 41))), (3, 41)) < 2
