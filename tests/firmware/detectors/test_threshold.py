import numpy as np
import pytest
from scipy.signal import lfilter

from earbit_firmware.detectors.threshold import Threshold

MINUTE = 240  # rounds
both_rounds = pytest.mark.parametrize("round_ms", [250, 1000])


def trace(levels_db, rate=0.05, round_ms=250):
    """The threshold that each round meets, and the floor. NaN while learning."""
    threshold, rows = Threshold(rate, round_ms, 0.1, 10_000), []
    for level_db in levels_db.tolist():
        state = threshold.threshold_db, threshold.floor_db
        rows.append((np.nan, np.nan) if threshold.learning else state)
        threshold.learn(level_db)
    return np.array(rows).T


def fired(levels_db, rate=0.05, round_ms=250):
    thresholds_db, _ = trace(levels_db, rate, round_ms)
    return np.where(np.isnan(thresholds_db), np.nan, levels_db > thresholds_db)


def background(rounds, spread_db=1.0, seed=0):
    return np.random.default_rng(seed).normal(-60, spread_db, rounds)


def wandering(rounds, spread_db, memory_rounds, seed=0):
    keep = np.exp(-1 / memory_rounds)
    steps = np.random.default_rng(seed).normal(0, spread_db * np.sqrt(1 - keep**2), rounds + 200)
    return lfilter([1], [1, -keep], steps)[200:] - 60


def cutting(rounds, round_ms):
    """4 s on, 4 s off."""
    return np.arange(rounds) * round_ms % 8000 < 4000


@pytest.mark.parametrize("round_ms", [100, 250, 1000, 3000])
def test_learning_takes_at_most_ten_seconds(round_ms):
    assert 8000 <= np.isnan(fired(background(200), round_ms=round_ms)).sum() * round_ms <= 10_000


@pytest.mark.parametrize("rate", [0.2, 0.05, 0.01])
@pytest.mark.parametrize("shape", ["white", "gaussian", "skewed"])
def test_the_requested_rate_is_met(rate, shape):
    levels = {
        "white": background(8000, 0.1),
        "gaussian": background(8000, 2),
        "skewed": np.random.default_rng(0).gumbel(-60, 1.2, 8000),
    }[shape]
    assert np.nanmean(fired(levels, rate)) == pytest.approx(rate, rel=0.3)


@pytest.mark.parametrize(("spread_db", "rise_db"), [(0.1, 10), (2, 10), (0.1, 3)])
def test_a_source_still_fires_in_its_fifth_minute_and_leaves_no_mark(spread_db, rise_db):
    levels = background(7 * MINUTE, spread_db)
    levels[MINUTE : 6 * MINUTE] += rise_db
    levels[6 * MINUTE + 40 :: 40] += rise_db
    bits = fired(levels)
    assert bits[5 * MINUTE : 6 * MINUTE].mean() > 0.95
    assert bits[6 * MINUTE + 40 :: 40].all()


@pytest.mark.parametrize("speed_m_s", [2, 5, 15])
def test_an_approaching_source_is_not_learnt(speed_m_s):
    distance_m = np.hypot(np.arange(-300, 300, speed_m_s), 20)
    ratio = np.append(np.zeros(12), 30 * (20 / distance_m) ** 2)
    levels = 10 * np.log10(10 ** (background(len(ratio), 0.7) / 10) + 1e-6 * ratio)
    assert fired(levels, 0.01, 1000)[ratio > 6].all()


@pytest.mark.parametrize("rise_db", [2, 10, 40])
@pytest.mark.parametrize("round_ms", [250, 5000])
def test_a_lasting_rise_is_absorbed_within_half_an_hour(rise_db, round_ms):
    minute = 60_000 // round_ms
    levels = background(40 * minute, 0.5)
    levels[minute:] += rise_db
    assert fired(levels, round_ms=round_ms)[31 * minute :].mean() < 0.12


def test_a_sound_that_keeps_coming_and_going_is_absorbed_too():
    levels = background(40 * MINUTE)
    levels[MINUTE:] += 15 * (np.arange(39 * MINUTE) // 60 % 2)
    bits = fired(levels)
    assert bits[5 * MINUTE : 10 * MINUTE].mean() > 0.45
    assert bits[31 * MINUTE :].mean() < 0.12


def test_a_passing_source_is_heard_as_far_ahead_as_behind():
    place_m = np.arange(-400, 400, 5)
    ratio = np.append(np.zeros(60), 30 * 400 / (place_m**2 + 400))
    ahead = behind = 0
    for seed in range(10):
        levels = 10 * np.log10(10 ** (background(len(ratio), 0.7, seed) / 10) + 1e-6 * ratio)
        bits = fired(levels, 0.01, 1000)[60:]
        ahead, behind = ahead + bits[place_m < 0].sum(), behind + bits[place_m > 0].sum()
    assert ahead == pytest.approx(behind, rel=0.1)


@pytest.mark.parametrize(
    ("rate", "round_ms", "most"),
    [(0.05, 250, 0.075), (0.05, 1000, 0.075), (0.01, 250, 0.015), (0.01, 1000, 0.035)],
)
def test_false_alarms_in_the_first_minute_of_a_wandering_background(rate, round_ms, most):
    """Ten rounds often hide the wander, so the last case misses the rate by more."""
    runs = [wandering(60_000 // round_ms, 1, 10_000 / round_ms, seed) for seed in range(100)]
    assert np.nanmean([fired(levels, rate, round_ms) for levels in runs]) <= most


@both_rounds
def test_a_swell_is_followed_but_a_jump_of_the_same_size_fires(round_ms):
    time_s = np.arange(0, 60, round_ms / 1000)
    levels = background(len(time_s), 0.1) + 0.4 * np.sin(time_s)
    swell, jump = np.interp(time_s, [15, 25], [0, 3]), 3 * (time_s >= 20)
    assert np.nanmean(fired(levels + swell, round_ms=round_ms)) < 0.1
    assert fired(levels + jump, round_ms=round_ms)[time_s >= 20].all()


@both_rounds
def test_a_source_that_pauses_is_not_learnt(round_ms):
    second = 1000 // round_ms
    on = np.append(np.zeros(20 * second, bool), cutting(600 * second, round_ms))
    assert fired(background(len(on)) + 10 * on, round_ms=round_ms)[on].all()


@both_rounds
@pytest.mark.parametrize("rise_db", [20, 50])
def test_a_source_that_pauses_during_learning_fires_from_the_start(rise_db, round_ms):
    on = cutting(120_000 // round_ms, round_ms)
    bits = fired(background(len(on), 0.5) + rise_db * on, 0.01, round_ms)
    learnt = ~np.isnan(bits)
    assert bits[learnt & on].all()
    assert bits[learnt & ~on].mean() < 0.05


def test_a_source_that_starts_during_learning_and_never_pauses_fires():
    levels = background(MINUTE)
    levels[16:] += 30
    assert fired(levels)[40:].all()


@both_rounds
def test_a_source_that_was_learnt_fires_after_its_first_pause(round_ms):
    second = 1000 // round_ms
    levels = background(240 * second) + 30
    levels[120 * second : 124 * second] -= 30
    assert fired(levels, round_ms=round_ms)[124 * second :].all()


@both_rounds
@pytest.mark.parametrize("rise_db", [10, 20, 50])
@pytest.mark.parametrize(
    ("start_s", "stop_s", "pauses"), [(0, 15, False), (0, 100, True), (60, 1800, False)]
)
def test_the_threshold_is_down_15_s_after_a_learnt_sound_stops(
    start_s, stop_s, pauses, rise_db, round_ms
):
    time_s = np.arange(0, stop_s + 20, round_ms / 1000)
    on = (start_s <= time_s) & (time_s < stop_s) & (cutting(len(time_s), round_ms) | (not pauses))
    quiet = background(len(time_s), 0.3)
    thresholds_db, floors_db = trace(quiet + rise_db * on, 0.01, round_ms)
    clean_db, _ = trace(quiet, 0.01, round_ms)
    after = time_s >= stop_s + 15
    assert thresholds_db[after] == pytest.approx(clean_db[after], abs=3)
    assert floors_db[after] == pytest.approx(-60, abs=0.5)


@both_rounds
@pytest.mark.parametrize(("depth_db", "lull_s", "most_s"), [(5, 30, 2), (10, 8, 2), (10, 20, 10)])
def test_a_restless_background_is_no_source_after_a_lull(depth_db, lull_s, most_s, round_ms):
    second = 1000 // round_ms
    levels = background(360 * second, 2)
    levels[(240 - lull_s) * second : 240 * second] -= depth_db
    assert fired(levels, 0.01, round_ms)[240 * second :].sum() <= (most_s + 2) * second


def test_a_saw_soon_after_a_lull_is_not_taken_for_the_background_coming_back():
    levels = background(6 * MINUTE, 0.2)
    levels[:MINUTE] += 12
    levels[MINUTE + 100 :] += 12
    assert fired(levels)[MINUTE + 100 :].all()


def test_a_short_dropout_changes_nothing():
    levels = background(2 * MINUTE)
    levels[60:64] -= 40
    assert np.nanmean(fired(levels)) < 0.1


@pytest.mark.parametrize("round_ms", [100, 1000, 60_000])
@pytest.mark.parametrize("rate", [1e-6, 0.01, 0.5])
def test_the_threshold_stays_within_20_db_of_the_floor_unless_a_source_is_accepted(rate, round_ms):
    rng = np.random.default_rng(0)
    lengths = rng.choice([1, 2, 5, 30, 300], 100)
    levels = np.repeat(rng.uniform(-120, 0, 100), lengths)
    levels += rng.normal(size=len(levels)) * np.repeat(rng.choice([0, 1, 10], 100), lengths)
    threshold, rows = Threshold(rate, round_ms, 0.1, 10_000), []
    for level_db in levels.tolist():
        threshold.learn(level_db)
        rows.append((threshold.threshold_db, threshold.floor_db, threshold._accepted))
    thresholds_db, floors_db, accepted = np.array(rows[100:]).T
    assert (thresholds_db - floors_db)[accepted == 0].max() <= 20.001
    assert accepted.mean() < 0.5
    assert levels.min() - 0.001 <= floors_db.min() <= floors_db.max() <= levels.max() + 0.001


@both_rounds
@pytest.mark.parametrize("on_s", [3, 7])
def test_an_accepted_sound_that_pauses_stays_accepted_until_it_ends(on_s, round_ms):
    """On for 3 s in 10 it is far over the floor. On for 7, its pauses are far under it."""
    time_s = np.arange(0, 32 * 60, round_ms / 1000)
    on = (time_s >= 60) & (time_s < 30 * 60) & (time_s % 10 < on_s)
    levels = background(len(on), 0.5) + 40 * on
    thresholds_db, _ = trace(levels, 0.01, round_ms)
    bits = levels > thresholds_db
    assert bits[on & (time_s < 20 * 60)].all()
    assert bits[on & (time_s > 24 * 60)].mean() < 0.1
    assert thresholds_db[time_s > 30 * 60 + 15].max() < -55
