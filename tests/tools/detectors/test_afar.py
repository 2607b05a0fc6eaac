import numpy as np
import pytest

from earbit_tools.training.afar import Forest
from earbit_tools.training.strangers import STRANGERS
from support.sound import RATE, samples, tone


def spectra(forest, sound, copies=100):
    rounds = np.concatenate([forest.replay(samples(sound)) for _ in range(copies)])
    return np.abs(np.fft.rfft(rounds, norm="forward")) ** 2


def test_copies_are_mostly_faint_and_at_other_pitches():
    powers = spectra(Forest([], 1000), tone(3, 1000, 20_000))
    levels = np.sqrt(2 * powers.sum(axis=1))
    assert np.median(levels) < 30 < 500 < levels.max()
    pitches = powers[levels > 100].argmax(axis=1)
    assert 780 < pitches.min() < 900 < 1100 < pitches.max() < 1280


def test_a_background_lies_under_some_of_the_copies():
    powers = spectra(Forest([samples(tone(0.5, 6000))], 1000), tone(3, 300))
    assert 0.4 < np.mean(powers[:, 5000:].argmax(axis=1) == 1000) < 0.8


def test_silence_has_no_copies():
    assert Forest([], 1000).replay(np.zeros(RATE, np.int16)).shape == (0, RATE)


@pytest.mark.parametrize("make", STRANGERS)
@pytest.mark.parametrize("length", [RATE // 10, 3 * RATE])
def test_a_made_up_sound_fills_a_round_of_any_length(make, length):
    rng = np.random.default_rng(0)
    for wave in (make(length, rng) for _ in range(10)):
        assert wave.shape == (length,)
        assert 0.5 < wave.std() < 3
