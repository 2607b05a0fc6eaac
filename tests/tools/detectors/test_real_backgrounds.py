"""The learnt threshold on public recordings. `pytest -rP` prints the figures."""

from collections import defaultdict

import numpy as np
import pytest

from earbit.files.audio import read_audio
from earbit_tools.listening.rounds import listen
from support.sound import RATE, bits, noise, samples

both_rounds = pytest.mark.parametrize("round_ms", [250, 1000])


def unit(wave):
    return (wave / wave.std()).astype(np.float32)


@pytest.fixture(scope="module")
def ambient(shared_data):
    """These were in view when the threshold's constants were chosen."""
    return [unit(read_audio(path)) for path in sorted(shared_data.glob("ambient/*.wav"))]


def held_out(shared_data, *labels):
    """ESC-10's folds 3 and 4, which were not. The clips of one recording are joined."""
    clips = defaultdict(list)
    for label in labels:
        for path in sorted(shared_data.glob(f"esc10/{label}/[34]-*.flac")):
            clips[path.stem[:-2]].append(np.trim_zeros(read_audio(path)))
    return [unit(np.concatenate(parts)) for parts in clips.values()]


def altered(wave, seconds, rng):
    """Looped from a random start, and perhaps reversed."""
    wave = np.roll(wave[:: rng.choice([1, -1])], rng.integers(len(wave)))
    return np.resize(wave, seconds * RATE)


def saw_between(saw, over_db, start_s, stop_s, seconds, pauses=False):
    time_s = np.arange(seconds * RATE) / RATE
    on = (start_s <= time_s) & (time_s < stop_s)
    if pauses:
        on &= (time_s - start_s) % 8 < 4
    return on * np.resize(saw, len(on)) * 10 ** (over_db / 20)


def thresholds_db(wave, **settings):
    return np.array([record["threshold_db"] for record in listen([samples(wave)], settings)], float)


@both_rounds
@pytest.mark.parametrize("rate", [0.05, 0.01])
@pytest.mark.parametrize("material", ["ambient", "held out"])
def test_false_alarms_in_the_first_minute(shared_data, ambient, material, rate, round_ms):
    rng = np.random.default_rng(0)
    if material == "ambient":
        waves = ambient * 10
    else:
        waves = held_out(shared_data, "rain", "sea_waves", "fire_crackling")
    settings = {"round_ms": round_ms, "false_alarm_rate": rate}
    shares = [np.nanmean(bits(200 * altered(wave, 40, rng), **settings)) for wave in waves]
    print(f"mean {np.mean(shares):.4f}, worst {max(shares):.3f}")
    assert np.mean(shares) <= 1.5 * rate


@both_rounds
def test_the_rate_is_neither_passed_nor_wasted_over_five_minutes(ambient, round_ms):
    rng, settings = np.random.default_rng(0), {"round_ms": round_ms, "false_alarm_rate": 0.05}
    share = np.nanmean([bits(200 * altered(wave, 300, rng), **settings) for wave in ambient])
    print(f"mean {share:.4f}")
    assert 0.025 <= share <= 0.075


@pytest.mark.parametrize(("start_s", "pauses", "least"), [(30, False, 0.99), (20, True, 0.9)])
def test_a_chainsaw_10_db_up_still_fires_in_its_fifth_minute(
    shared_data, ambient, start_s, pauses, least
):
    clip = unit(read_audio(shared_data / "esc10/chainsaw/1-47250-A.flac"))
    saw = saw_between(clip, 10, start_s, np.inf, start_s + 300, pauses)
    on = saw.reshape(-1, RATE // 4).any(axis=1)[-240:]
    shares = []
    for wave in ambient:
        heard = bits(200 * (np.resize(wave, len(saw)) + saw), round_ms=250, false_alarm_rate=0.05)
        shares.append(np.mean(heard[-240:][on] == 1))
    print(np.round(shares, 2))
    assert np.mean(shares) >= least


@both_rounds
@pytest.mark.parametrize("over_db", [10, 30, 50])
@pytest.mark.parametrize("pauses", [False, True])
def test_a_mote_that_boots_beside_a_saw_is_keen_15_s_after_it_stops(
    shared_data, ambient, pauses, over_db, round_ms
):
    rng, excess_db = np.random.default_rng(0), []
    for wave, clip in zip(ambient, held_out(shared_data, "chainsaw"), strict=False):
        quiet = altered(wave, 44, rng)
        loud = quiet + saw_between(clip, over_db, 0, 28, 44, pauses)
        with_saw, clean = (thresholds_db(15 * each, round_ms=round_ms) for each in (loud, quiet))
        excess_db.append(with_saw[-1] - clean[-1])
    print(f"over a clean boot: median {np.median(excess_db):.1f} dB, worst {max(excess_db):.1f} dB")
    assert abs(np.median(excess_db)) <= 3


@both_rounds
def test_a_pausing_saw_that_runs_through_learning_fires(shared_data, round_ms):
    shares = []
    for clip in held_out(shared_data, "chainsaw"):
        saw = saw_between(clip, 30, 0, 60, 60, pauses=True)
        on = saw.reshape(-1, round_ms * RATE // 1000).any(axis=1)
        shares.append(np.nanmean(bits(noise(60, 30) + 30 * saw, round_ms=round_ms)[on]))
    print(f"mean {np.mean(shares):.2f}, worst {min(shares):.2f}")
    assert np.mean(shares) >= 0.9
