import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from earbit.errors import InputError
from earbit.scene import SCENES, Scene, Weather, distances


def test_a_seed_repeats_a_draw():
    first, again, other = (SCENES["rough-200"].draw(np.random.default_rng(s)) for s in (1, 1, 2))
    assert np.array_equal(first.bits, again.bits)
    assert np.array_equal(first.positions, again.positions)
    assert not np.array_equal(first.bits, other.bits)


@pytest.mark.parametrize("distance", [5, 16, 40, 1e6])
def test_firing_follows_the_noncentral_chi_square(distance):
    scene, rng = Scene(false_alarm_rate=0.05), np.random.default_rng(0)
    field = scene.deploy(rng, np.tile([distance, 0], (40_000, 1)))
    power = 1000 / (1 + distance**2)
    expected = stats.ncx2.sf(stats.chi2.isf(0.05, 1), 1, power)
    assert field.bits(rng, (0, 0)).mean() == pytest.approx(expected, abs=0.008)
    assert scene.firing_chance(power) == pytest.approx(expected)


def test_each_fault_has_its_effect():
    rng, loud = np.random.default_rng(0), Scene(20_000, power=1e9, false_alarm_rate=1e-9)
    assert replace(loud, stuck=0.2).deploy(rng).bits(rng).mean() == pytest.approx(0.2, abs=0.01)
    for fault in ("deaf", "loss"):
        assert replace(loud, **{fault: 0.2}).draw(rng).bits.mean() == pytest.approx(0.8, abs=0.01)
    assert np.isnan(replace(loud, dead=0.2).draw(rng).bits).mean() == pytest.approx(0.2, abs=0.01)
    gains_db = 10 * np.log10(replace(loud, gain_sd_db=3).deploy(rng).gains)
    assert gains_db.std() == pytest.approx(3, abs=0.1)


def test_a_grid_has_every_mote_whatever_the_count():
    for motes in (1, 7, 50):
        positions = Scene(motes, layout="grid").deploy(np.random.default_rng(0)).positions
        assert len(np.unique(positions, axis=0)) == motes


def test_sources_keep_their_distance_or_are_refused():
    rng = np.random.default_rng(0)
    for _ in range(50):
        a, b = Scene(sources=2, separation_m=50).place_sources(rng)
        assert np.hypot(*(a - b)) >= 50
    with pytest.raises(InputError, match="do not fit"):
        Scene(sources=2, separation_m=150).place_sources(rng)


def test_a_bang_reaches_each_mote_once_at_the_speed_of_sound():
    rng = np.random.default_rng(0)
    field = Scene(power=1e12, false_alarm_rate=1e-9).deploy(rng, [(10, 0), (200, 0), (600, 0)])
    assert np.array_equal(field.bang(rng, (0, 0), at_s=0.5, round_s=1, rounds=3), np.eye(3))


def test_nearer_motes_report_higher_levels():
    rng = np.random.default_rng(0)
    field = Scene(100, power=1e6, false_alarm_rate=0.01).deploy(rng)
    bits, level_db = field.report(rng, field.received((0, 0)))
    assert bits.all()
    assert stats.spearmanr(distances(field.positions, (0, 0))[:, 0], level_db)[0] < -0.9


def test_spells_of_weather_come_in_order_at_their_rate():
    rng = np.random.default_rng(0)
    positions = Scene(5).deploy(rng).positions
    spells = list(Weather(2, showers_per_day=0).spells(rng, positions, 100 * 3600))
    assert len(spells) == pytest.approx(200, rel=0.2)
    assert all(a + len(rise) <= b for (a, rise), (b, _) in itertools.pairwise(spells))


@pytest.mark.parametrize(
    "wrong", [{"motes": 0}, {"loss": 2}, {"power": float("nan")}, {"layout": "ring"}]
)
def test_a_wrong_value_is_named(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        Scene(**wrong)
