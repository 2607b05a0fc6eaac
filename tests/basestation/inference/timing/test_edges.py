"""Lasting sounds, placed by the edges of their level."""

import math

import numpy as np
import pytest

from earbit.inference.likelihood.area import Area
from earbit.inference.onsets import Onsets
from earbit.inference.timing.lags import Agreement, Lags
from earbit.model.layout import Layout
from support.levels import GRID
from support.shots import Forest

START, SECONDS = np.array([330.0, 290.0]), 24


def last_fix(seed, revs, speed_m_s=0, **site):
    forest = Forest(seed, 5, 4, rounds=SECONDS + 4, **site)
    fixes, (incident,) = forest.saw(START, 3, revs, 118, (speed_m_s, 0)).run()
    assert not incident.bang
    end = START[0] + SECONDS * speed_m_s, START[1]
    return math.dist((fixes[-1].x, fixes[-1].y), end), fixes[-1].radius_m


@pytest.mark.parametrize("seed", range(2))
def test_revs_place_a_saw_far_better_than_levels(seed):
    error_m, radius_m = last_fix(seed, revs=0.7)
    assert error_m < 6 < radius_m < 40
    assert radius_m < last_fix(seed, revs=0.7, tells=("level_db", "sounds"))[1] / 2


@pytest.mark.parametrize("seed", range(2))
def test_a_steady_engine_is_placed_as_by_levels_alone(seed):
    without = last_fix(seed, revs=0, tells=("level_db", "sounds"))
    assert last_fix(seed, revs=0) == pytest.approx(without, rel=0.1)


@pytest.mark.parametrize("speed_m_s", [1, 2, 4])
def test_the_radius_holds_a_saw_that_is_carried_along(speed_m_s):
    error_m, radius_m = last_fix(0, revs=1, speed_m_s=speed_m_s)
    assert error_m < min(radius_m, 15 * speed_m_s)


def test_onsets_at_random_are_no_evidence_on_average():
    area, rng = Area(Layout(GRID)), np.random.default_rng(0)
    motes, rounds = np.tile(np.arange(4), 8), np.arange(8).repeat(4)
    place, ratios = area.motes[:, :4].mean(axis=1, keepdims=True), []
    for _ in range(300):
        times_s = rounds + rng.random(len(rounds))
        onsets = Onsets(motes, times_s, *np.zeros((3, len(motes))))
        lags = Lags(area, onsets, np.ones(len(motes)), place, 1, Agreement(0.3, 0.03))
        ratios.append(math.exp(lags.log_likelihood(place, np.zeros(1, np.float32))[0]))
    assert 0.3 < np.mean(ratios) < 1.2
