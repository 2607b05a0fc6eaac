"""The counting rule, LVDF and WDF against SciPy, enumeration and simulation."""

import itertools

import numpy as np
import pytest
from scipy import stats

from earbit import Layout, Locator
from earbit.inference.detection.counting import count_threshold
from earbit.inference.detection.wdf import Weighted
from earbit.scene import Scene


@pytest.mark.parametrize("motes", [1, 10, 100, 10_000])
@pytest.mark.parametrize("rate", [0.001, 0.05, 0.4])
@pytest.mark.parametrize("site_rate", [0.03, 1e-6])
def test_equal_rates_give_the_binomial_threshold(motes, rate, site_rate):
    expected = stats.binom.isf(site_rate, motes, rate) + 1
    assert count_threshold(np.full(motes, rate), site_rate) == expected


@pytest.mark.parametrize("heaviest", [1, 8])
def test_unequal_rates_and_weights_agree_with_enumeration(heaviest):
    rng = np.random.default_rng(0)
    rates, weights = rng.uniform(0.01, 0.3, 12), rng.integers(1, heaviest + 1, 12)
    patterns = np.array(list(itertools.product([0, 1], repeat=12)))
    chances, totals = np.where(patterns, rates, 1 - rates).prod(axis=1), patterns @ weights
    for site_rate in (0.2, 1e-3, 1e-7):
        needed = count_threshold(rates, site_rate, weights)
        assert chances[totals >= needed].sum() <= site_rate < chances[totals >= needed - 1].sum()


def test_counting_leaves_out_unknown_motes():
    positions = Scene(100).deploy(np.random.default_rng(0)).positions
    locator = Locator(positions, "centroid", fusion="counting", site_false_alarm_rate=1e-3)
    bits = (np.arange(100) < 4).astype(float)
    assert not locator.locate(bits).detected
    bits[20:] = np.nan
    assert locator.locate(bits).detected


@pytest.mark.parametrize("fusion", ["counting", "lvdf", "wdf", "scan"])
@pytest.mark.parametrize(("motes", "rate"), [(25, 0.1), (150, 0.05)])
def test_the_site_rate_is_held_and_not_wasted(fusion, motes, rate):
    rng = np.random.default_rng(2)
    positions = Scene(motes).deploy(rng).positions
    locator = Locator(
        positions, "centroid", fusion=fusion, false_alarm_rate=rate, site_false_alarm_rate=0.02
    )
    false_alarms = sum(locator.locate(bits).detected for bits in rng.random((2000, motes)) < rate)
    assert 4 <= false_alarms <= stats.binom.isf(0.005, 2000, 0.02)


def test_lvdf_ignores_motes_that_fire_alone():
    positions = np.array([(x, y) for x in range(12) for y in range(12)], float)
    scattered = (positions % 3 == 1).all(axis=1)
    assert Locator(positions, fusion="counting").locate(scattered).detected
    assert not Locator(positions, fusion="lvdf").locate(scattered).detected


def test_wdf_weighs_a_mote_by_the_threshold_in_its_heartbeat():
    layout = Layout([(x, y) for x in range(7) for y in range(7)])
    locator, thresholds_db = Locator(layout), np.full(49, -60.0)
    thresholds_db[[23, 25]] = -70, -45
    observation = locator.observe(np.zeros(49), thresholds_db=thresholds_db)
    weights = Weighted(layout, locator.options).weights(observation)
    assert weights[23] > weights[24] > weights[25]
