import numpy as np
import pytest

from earbit_firmware.detectors.threshold import Threshold

MINUTE = 240  # rounds


def fired(levels_db, rate=0.05, round_ms=250):
    threshold, bits = Threshold(rate, round_ms, 0.1, 10_000), []
    for level_db in levels_db.tolist():
        bits.append(np.nan if threshold.learning else level_db > threshold.threshold_db)
        threshold.learn(level_db)
    return np.array(bits, dtype=float)


def background(rounds, spread_db=1.0, seed=0):
    return np.random.default_rng(seed).normal(-60, spread_db, rounds)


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


def test_the_threshold_comes_down_after_a_noisy_start():
    levels = background(4 * MINUTE)
    levels[:60] += 20
    levels[-20:] += 10
    assert fired(levels)[-20:].all()
