"""Shots from their onsets, through the pipeline, and against an independent solver."""

import json
import math

import numpy as np
import pytest
from scipy.optimize import least_squares

from earbit import Locator
from earbit.inference.tracking import bang_finder
from earbit.physics.ground import SPEED_OF_SOUND_M_S
from earbit.pipeline import Pipeline
from earbit.scene import distances
from earbit_protocol.records import SOUND_BANG
from support.levels import GRID, RING, levels_at
from support.shots import Forest

WITHOUT_SOUNDS, ONSETS_ALONE = ("level_db", "onset_s"), ("onset_s",)


def gap(placed, place):
    return math.dist((placed.x, placed.y), place)


def test_one_round_agrees_with_least_squares():
    rng, source = np.random.default_rng(0), (80, 150)
    times_s = 0.2 + distances(GRID, source)[:, 0] / 335 + rng.normal(0, 0.006, len(GRID))
    best = least_squares(
        lambda p: p[2] + distances(GRID, p[:2])[:, 0] / p[3] - times_s, (100, 100, 0, 343)
    )
    level_db = levels_at(GRID, source, 130) + rng.normal(0, 4, len(GRID))
    (fix,) = Locator(GRID).locate(np.ones(len(GRID)), level_db=level_db, onset_s=times_s).fixes
    assert gap(fix, best.x[:2]) < 1
    assert gap(fix, source) < fix.radius_m < 8


def test_onsets_alone_show_a_source_in_a_round_that_fires_every_mote():
    source, ones = RING.mean(axis=0) + np.array([40, -25]), np.ones(len(RING))
    times_s = distances(RING, source)[:, 0] / SPEED_OF_SOUND_M_S
    (fix,) = Locator(RING).locate(ones, onset_s=times_s).fixes
    assert gap(fix, source) < 2
    assert not Locator(RING).locate(ones, onset_s=np.random.default_rng(0).random(len(RING))).fixes


@pytest.mark.parametrize(
    ("site", "within_m"),
    [
        ({}, 3),
        ({"tells": WITHOUT_SOUNDS}, 3),
        ({"tells": ONSETS_ALONE}, 3),
        ({"speed_m_s": 328, "wind_m_s": (5, -4)}, 4),
        ({"misplaced_m": 15}, 12),
        ({"columns": 3, "rows": 3, "spacing_m": 80}, 6),
        ({"columns": 30, "rows": 30}, 3),
    ],
    ids=["plain", "no sounds", "no levels", "cold wind", "misplaced motes", "small", "large"],
)
@pytest.mark.parametrize(("shots", "gap_s"), [(1, 0), (6, 0.5)], ids=["one", "volley"])
def test_shots_are_one_incident_that_counts_them(site, within_m, shots, gap_s):
    forest = Forest(1, rounds=30, **site)
    place = forest.somewhere()
    fixes, (incident,) = forest.shoot(place, *(6.4 + gap_s * np.arange(shots))).run()
    assert (incident.bang, incident.shots) == (True, shots)
    assert gap(incident, place) < min(within_m, incident.radius_m)
    assert sum(fix.bang for fix in fixes) == shots


@pytest.mark.parametrize(("shots", "gap_s"), [(20, 0.5), (4, 2.3)], ids=["long", "slow"])
def test_no_shot_of_a_long_volley_is_lost_or_counted_twice(shots, gap_s):
    forest = Forest(2)
    _, (incident,) = forest.shoot(forest.somewhere(), *(5.2 + gap_s * np.arange(shots))).run()
    assert incident.shots == shots


@pytest.mark.parametrize("seed", range(3))
def test_echoes_are_neither_shots_nor_shooters(seed):
    forest = Forest(seed)
    place = forest.somewhere()
    _, incidents = forest.shoot(place, 6.3, 9.1, echoes=0.7, cliff_x=place[0] + 150).run()
    assert [(one.shots, gap(one, place) < 3) for one in incidents] == [(2, True)]


@pytest.mark.parametrize("seed", range(3))
def test_two_shooters_at_once_are_two_incidents(seed):
    west, east = np.array([500, 400]), np.array([1100, 650])
    _, incidents = Forest(seed).shoot(west, 6.3, 7.0).shoot(east, 6.45).run()
    first, second = sorted(incidents, key=lambda one: one.x)
    assert max(gap(first, west), gap(second, east)) < 4
    assert (first.shots, second.shots) == (2, 1)


def test_wrong_clocks_are_outvoted():
    forest = Forest(3)
    forest.clocks_s[::4] += forest.rng.normal(0, 0.3, 15)
    place = forest.somewhere()
    _, (incident,) = forest.shoot(place, 6.4).run()
    assert (incident.shots, gap(incident, place) < 3) == (1, True)


def test_a_mote_that_doubts_its_clock_has_less_say():
    source = (80, 150)
    times_s = distances(GRID, source)[:, 0] / SPEED_OF_SOUND_M_S + 0.03 * (GRID[:, 0] > 100)
    doubts_s = np.where(GRID[:, 0] > 100, 0.128, 0.002)

    def error_m(**details):
        locator = Locator(GRID, assume_source=True)
        return gap(locator.locate(np.ones(16), onset_s=times_s, **details).fixes[0], source)

    assert error_m(clock_sd_s=doubts_s) < error_m() / 3


def test_a_shot_while_a_saw_runs_is_an_incident_of_its_own():
    saw, shot = np.array([600, 500]), np.array([850, 600])
    _, incidents = Forest(4).saw(saw, 3, revs=0.7, level_db=115).shoot(shot, 14.4).run()
    lasting, bang = sorted(incidents, key=lambda one: one.bang)
    assert (lasting.shots, bang.shots) == (0, 1)
    assert gap(bang, shot) < 4
    assert gap(lasting, saw) < 15


def test_the_radius_holds_among_six_motes():
    held = []
    for seed in range(30):
        forest = Forest(seed, 3, 2, 150, clock_sd_s=0.01, rounds=14, speed_m_s=330 + seed)
        place = forest.somewhere()
        _, (incident,) = forest.shoot(place, 6.5, echoes=0.3).run()
        held.append(gap(incident, place) < incident.radius_m < 60)
    assert sum(held) >= 27


def test_a_long_tail_does_not_draw_a_fix_off_its_peak():
    """Among four motes, one may be a stray, and the shot may then be far from where all agree."""
    errors_m = []
    for seed in range(12):
        forest = Forest(seed, 2, 2, rounds=12)
        place = forest.somewhere()
        errors_m += [gap(fix, place) for fix in forest.shoot(place, 6.4).run()[0]]
    assert len(errors_m) >= 10
    assert max(errors_m) < 4


@pytest.mark.parametrize("seed", range(2))
def test_three_motes_are_enough_for_a_loud_shot(seed):
    forest = Forest(seed, 3, 1, rounds=12)
    forest.true[1, 1] += 200
    forest.positions, place = forest.true, forest.true.mean(axis=0) + 30 * seed
    _, (incident,) = forest.shoot(place, 6.3).run()
    assert (incident.shots, gap(incident, place) < 10) == (1, True)


def test_a_volley_shows_itself_by_how_each_motes_lateness_repeats():
    counted = 0
    for seed in range(12):
        forest = Forest(seed, 3, 2, clock_sd_s=0.04, rounds=14, tells=ONSETS_ALONE)
        _, incidents = forest.shoot(forest.somewhere(), 5.2, 5.75, 6.5).run()
        counted += [one.shots for one in incidents] == [3]
    assert counted >= 11


@pytest.mark.parametrize("motes", [(3, 1), (2, 2)])
def test_a_volley_shows_order_among_too_few_motes_for_one_shot_to(motes):
    forest = Forest(0, *motes, rounds=14)
    _, (incident,) = forest.shoot(forest.somewhere(), 5.2, 6.3, 7.65).run()
    assert incident.shots == 3


def test_the_faint_fringe_of_slow_shots_is_no_lasting_sound():
    forest = Forest(1, rounds=85, tells=WITHOUT_SOUNDS)
    place = forest.somewhere()
    forest.shoot(place, *(6.2 + 2 * np.arange(30) + forest.rng.normal(0, 0.05, 30)))
    assert [one.shots for one in forest.run()[1]] == [30]


def test_drips_that_no_one_sound_could_have_made_are_seldom_fitted(monkeypatch):
    forest, fits, fit = Forest(1, rounds=60), [], bang_finder.BangFit
    drips = forest.rng.random(forest.level_db.shape) < 0.05
    forest.level_db[drips], forest.sounds[drips] = (
        forest.rng.exponential(8, drips.sum()),
        SOUND_BANG,
    )
    monkeypatch.setattr(bang_finder, "BangFit", lambda *given: fits.append(1) or fit(*given))
    assert not forest.run()[1]
    assert len(fits) < 20


@pytest.mark.parametrize("motes", [(4, 2), (4, 3), (10, 6)])
def test_a_chorus_of_sharp_sounds_is_no_shot(motes):
    forest = Forest(5, *motes, spacing_m=70, rounds=60)
    shape = forest.level_db[10:].shape
    forest.level_db[10:] = forest.rng.normal(17, 1.5, shape)
    forest.sounds[10:][forest.rng.random(shape) < 0.6] = SOUND_BANG
    assert not any(one.bang for one in forest.run()[1])


def test_restoring_before_every_round_changes_nothing():
    forest = Forest(6, 5, 4, rounds=20).saw(np.array([300, 300]), 8, revs=0.7)
    forest.shoot(np.array([700, 400]), 3.3, 3.8, 7.5, echoes=0.5)
    whole = Pipeline(Locator(forest.positions))
    state, fixes = whole.state(), []
    for number, readings in forest.readings():
        pipeline = Pipeline(Locator(forest.positions))
        pipeline.restore(json.loads(json.dumps(state, allow_nan=False)))
        result, expected = pipeline.step(number, readings), whole.step(number, readings)
        assert (result.fixes, result.events) == (expected.fixes, expected.events)
        state, fixes = pipeline.state(), fixes + result.fixes
    assert {fix.bang for fix in fixes} == {True, False}


@pytest.mark.parametrize("motes", [(3, 1), (2, 2)])
@pytest.mark.parametrize("gap_s", [2, 3])
def test_slow_shots_among_few_motes_are_all_counted(motes, gap_s):
    forest = Forest(0, *motes, spacing_m=90, rounds=28)
    times_s = 6.4 + gap_s * np.arange(4)
    _, (incident,) = forest.shoot(forest.somewhere(), *times_s, level_db=150).run()
    assert incident.shots == 4
