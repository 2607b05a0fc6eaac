"""The fast paths against the model written out plainly in float64."""

import numpy as np
import pytest

from earbit import Locator
from earbit.inference.likelihood.area import NEAR_FIELD_SQUARED, Area
from earbit.inference.likelihood.grid import Grid, Places
from earbit.inference.likelihood.hearing import WRONG_BITS, Hearing, log_likelihood
from earbit.inference.likelihood.rows import RowSums
from earbit.inference.likelihood.search import Search
from earbit.scene import Scene


def one_round(motes, rate, source=(35, 60), dead=0.1):
    rng = np.random.default_rng(motes)
    field = Scene(motes, power=2000, false_alarm_rate=rate, dead=dead).deploy(rng)
    locator = Locator(field.positions, false_alarm_rate=rate)
    hearing = Hearing.untaught(Area(locator.layout), rate)
    return locator.layout, hearing, locator.observe(field.bits(rng, source))


def plain_log_likelihood(hearing, observation, hypotheses):
    x, y, log_range = hypotheses.astype(float)
    motes = hearing.area.motes.astype(float)[..., None]
    distance = np.sqrt((motes[0] - x) ** 2 + (motes[1] - y) ** 2 + NEAR_FIELD_SQUARED)
    ranges = distance / np.exp(log_range)
    odds = hearing.fringe / ranges**2 + (1 - hearing.fringe) / ranges**hearing.slope
    reached = odds / (1 + odds)
    rate, miss = observation.firing_rate[:, None] + WRONG_BITS, hearing.miss[:, None]
    chance = rate + (1 - miss - rate) * reached
    ratio = np.where(observation.fired[:, None], chance / rate, (1 - chance) / (1 - rate))
    return np.log(ratio)[observation.known].sum(axis=0)


@pytest.mark.parametrize(("motes", "rate"), [(7, 0.01), (90, 0.1), (700, 0.001)])
def test_the_likelihood_is_the_logistic_model(motes, rate):
    _, hearing, observation = one_round(motes, rate)
    hypotheses = np.random.default_rng(0).uniform(-1, 3, (3, 50)).astype(np.float32)
    fast = log_likelihood(
        hearing, hearing.evidence(observation, observation.firing_rate), hypotheses
    )
    assert fast == pytest.approx(plain_log_likelihood(hearing, observation, hypotheses), abs=0.02)


def test_kept_tables_agree_with_direct_evaluation():
    _, hearing, observation = one_round(120, 0.05)
    grid = Grid(Places(hearing.area), hearing, observation.firing_rate)
    kept = grid.weigh_plain(observation.fired, observation.known)
    direct = grid.weigh(hearing.evidence(observation, observation.firing_rate))
    assert (kept.x, kept.y, kept.variance) == pytest.approx(
        (direct.x, direct.y, direct.variance), abs=0.02
    )
    assert kept.log_evidence == pytest.approx(direct.log_evidence, abs=0.1)


@pytest.mark.parametrize("source", [(35, 60), (96, 50)])
@pytest.mark.parametrize("motes", [80, 600])
def test_the_search_agrees_with_a_fine_grid(motes, source):
    layout, hearing, observation = one_round(motes, 0.05, source)
    found = Search(layout).one_source(hearing, observation)
    x, y = hearing.area.from_metres(np.array([source], float))[:, 0]
    steps, log_ranges = np.arange(-3, 3, 0.25), found.log_range + np.arange(-0.6, 0.6, 0.06)
    fine = np.array(np.meshgrid(x + steps, y + steps, log_ranges), np.float32).reshape(3, -1)
    weights = np.exp(plain_log_likelihood(hearing, observation, fine) + hearing.log_prior(fine))
    mean = np.average(fine[:2], axis=1, weights=weights)
    variance = np.average(((fine[:2].T - mean) ** 2).sum(axis=1), weights=weights)
    assert np.hypot(found.x - mean[0], found.y - mean[1]) < 0.3 * np.sqrt(variance)
    assert found.variance == pytest.approx(variance, rel=0.4)
    assert found.log_evidence == pytest.approx(
        np.log(weights.sum() * 0.25**2 * 0.06), rel=0.01, abs=0.5
    )


def test_row_sums_cannot_overflow():
    table = np.random.default_rng(0).uniform(8, 9, (256, 10)).astype(np.float32)
    assert RowSums(table).total(np.ones(256, bool)) == pytest.approx(table.sum(axis=0), abs=1.5)
