import numpy as np
import pytest

from earbit_firmware.detectors import make_detector
from earbit_firmware.detectors.onset import Onset
from earbit_hil import sounds
from earbit_protocol.records import SOUND_BANG, SOUND_OTHER
from support.sound import RATE, feed, noise, told


def heard(wave):
    """The details of a round of this sound, over a background of 30 counts."""
    detector = make_detector({"learning_ms": 2000})
    for seed in range(2):
        feed(detector, noise(1, 30, seed))
        detector.decide()
        assert detector.details == b""
    feed(detector, noise(1, 30, 2) + wave)
    assert detector.decide() == 1
    level_db, onset, sound = told(detector)
    assert level_db == pytest.approx(detector.level_db - detector.threshold_db, abs=0.25)
    return onset, sound


@pytest.mark.parametrize("start", [0, 3000, 7777, 13_500])
@pytest.mark.parametrize("peak", [400, 8000])
def test_a_shot_is_a_bang_and_is_timed_to_a_block(start, peak):
    shot = peak * sounds.shot()
    onset, sound = heard(np.pad(shot, (start, RATE - start - len(shot))))
    assert sound == SOUND_BANG
    assert onset * RATE == pytest.approx(start, abs=256)


def test_a_swell_of_40_db_is_no_bang():
    assert heard(noise(1, 30, 3) * np.logspace(0, 2, RATE))[1] == SOUND_OTHER


def test_a_small_step_is_timed_but_is_no_bang():
    onset, sound = heard(noise(1, 50, 3) * (np.arange(RATE) >= 8192))
    assert (onset, sound) == (pytest.approx(0.52, abs=0.02), SOUND_OTHER)


def test_each_round_has_its_own_onset_and_silence_has_none():
    onset = Onset()
    for first, energy in enumerate([0, 0, 2**38, 0]):
        onset.add(energy >> 16, 0, 256 * first, 256)
    assert (onset.is_bang(), onset.sample) == (True, 640)
    onset.start_round()
    for first in range(100):
        onset.add(0, 0, 256 * first, 256)
    assert not onset.is_bang()
