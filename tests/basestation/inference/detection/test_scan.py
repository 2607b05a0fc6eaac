import itertools

import numpy as np
import pytest

from earbit import Layout, Locator
from earbit.inference.likelihood.windows import log_total, windows_of
from earbit.scene import Scene

GRID = np.array([(x, y) for x in range(0, 100, 10) for y in range(0, 100, 10)], float)


def detector(positions, **options):
    return Locator(positions, "centroid", **({"fusion": "scan"} | options))


def test_the_statistic_has_a_mean_of_one_without_a_source():
    rng = np.random.default_rng(0)
    windows, rates = windows_of(Layout(rng.random((9, 2)))), rng.uniform(0.01, 0.3, 9)
    known, mean = np.arange(9) > 0, 0.0
    for pattern in itertools.product([False, True], repeat=8):
        fired = np.array([False, *pattern])
        chance = np.where(fired, rates, 1 - rates)[known].prod()
        mean += chance * np.exp(log_total(windows.scores(fired, known, rates)))
    assert mean == pytest.approx(1, abs=1e-4)


def test_scan_finds_far_more_weak_sources_than_counting():
    rng = np.random.default_rng(1)
    scene = Scene(200, power=200, false_alarm_rate=0.05)
    field = scene.deploy(rng)
    rounds = [field.bits(rng, scene.place_sources(rng)) for _ in range(600)]
    found = {}
    for fusion in ("scan", "counting"):
        locator = detector(
            field.positions, fusion=fusion, false_alarm_rate=0.05, site_false_alarm_rate=1e-3
        )
        found[fusion] = sum(locator.locate(bits).detected for bits in rounds)
    assert found["scan"] >= 3 * found["counting"] > 0


def test_the_rate_holds_when_motes_die_and_chatter():
    rng = np.random.default_rng(2)
    rates = np.full(100, 0.02)
    rates[[33, 34, 44, 71, 8]] = 0.4, 0.5, 0.3, 1.0, 0.9
    bits = (rng.random((3000, 100)) < rates).astype(float)
    bits[1000:, 50:70] = np.nan
    locator = detector(GRID, false_alarm_rate=0.02, site_false_alarm_rate=0.005)
    assert sum(locator.locate(one).detected for one in bits) <= 25


def test_a_mote_that_stops_chattering_is_trusted_again():
    locator = Locator(GRID)
    for _ in range(40):
        locator.locate(np.eye(100)[5])
    assert locator.observe(np.zeros(100)).firing_rate[5] > 0.8
    for _ in range(2000):
        locator.locate(np.zeros(100))
    assert locator.observe(np.zeros(100)).firing_rate[5] == 0.01


@pytest.mark.parametrize("level", [0.2, 0.5, 0.9, 1.0])
def test_rain_is_site_wide_noise_and_no_fix(level):
    rng, locator = np.random.default_rng(3), Locator(GRID)
    results = [locator.locate(bits) for bits in rng.random((200, 100)) < level]
    assert not any(result.fixes for result in results)
    assert sum(result.site_noise for result in results) >= 190


@pytest.mark.parametrize("level", [0.13, 0.45, 0.93, 1.0])
def test_rain_on_a_large_site_is_no_source(level):
    rng = np.random.default_rng(8)
    locator = detector(Scene(3000).deploy(rng).positions)
    assert all(locator.locate(bits).site_noise for bits in rng.random((6, 3000)) < level)


def test_the_first_round_of_a_gust_after_calm_is_no_source():
    rng, locator = np.random.default_rng(7), Locator(GRID)
    calm, detections = locator.state(), 0
    for level in rng.uniform(0.1, 0.8, 400):
        locator.restore(calm)
        detections += locator.locate(rng.random(100) < level).detected
    assert detections <= 2


@pytest.mark.parametrize("motes", [200, 400])
def test_a_source_is_found_in_light_rain(motes):
    rng = np.random.default_rng(4)
    positions = Scene(motes).deploy(rng).positions
    locator = Locator(positions)
    calm = locator.state()
    for rain in rng.random((15, motes)) < 0.15:
        locator.restore(calm)
        (fix,) = locator.locate(rain | (np.hypot(*(positions - (30, 60)).T) < 20)).fixes
        assert np.hypot(fix.x - 30, fix.y - 60) < 8


def test_a_band_across_the_site_is_a_front():
    rng = np.random.default_rng(5)
    positions = Scene(300).deploy(rng).positions
    band = np.abs(positions @ (0.8, 0.6) - 70) < 15
    assert not Locator(positions).locate(band & (rng.random(300) < 0.6)).fixes


@pytest.mark.parametrize(("before", "within"), [(0, 8), (1, 24)], ids=["calm", "a gust"])
def test_a_lasting_source_is_found_on_a_small_site(before, within):
    positions = np.array([(x, y) for x in range(4) for y in range(4)], float)
    bits, locator = np.hypot(*(positions - (1.2, 1.3)).T) < 1.5, Locator(positions)
    for _ in range(2):
        assert locator.locate(np.full(16, before)).site_noise == before
    assert all([locator.locate(bits).detected for _ in range(40)][within:])


def test_detection_ends_with_the_sound():
    rng = np.random.default_rng(6)
    field = Scene(100, layout="grid", power=3e4, false_alarm_rate=0.001).deploy(rng)
    locator = Locator(field.positions, false_alarm_rate=0.001)
    for _ in range(8):
        bits, level_db = field.report(rng, field.received((40, 50)))
        result = locator.locate(bits, level_db=level_db)
    assert result.fixes
    assert not locator.locate(np.zeros(100)).detected
