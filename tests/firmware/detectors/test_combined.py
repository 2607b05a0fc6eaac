import numpy as np
import pytest

from earbit_firmware.detectors import make_detector
from earbit_hil import sounds
from earbit_protocol.model_file import suits_rounds
from earbit_protocol.records import FAULT_DETECTOR, SOUND_BANG, SOUND_OTHER, SOUND_WANTED
from earbit_tools.listening.lanes import feed_rounds
from support.sound import RATE, engine_model, noise, samples

QUIET = np.zeros(RATE)
ENGINE = 100 * sounds.engine(7, 2)[:RATE]
HISS = noise(1, ENGINE.std(), 9)
SHOT = np.pad(8 * ENGINE.std() * sounds.shot(), (8000, 5600))


@pytest.fixture
def hear(tmp_path):
    """Gives a function that yields the detector and its bit after each round of these seconds."""
    (tmp_path / "m").write_bytes(engine_model())

    def hear(*seconds, **settings):
        options = {"model": str(tmp_path / "m")}
        detector = make_detector(
            {"detector": "combined", "learning_ms": 2000, "margin_db": 1, "options": options}
            | settings
        )
        wave = np.concatenate([QUIET, QUIET, *seconds])
        for _ in feed_rounds(detector, [samples(wave + noise(len(wave) / RATE, 10))]):
            if (bit := detector.decide()) is not None:
                yield detector, bit

    return hear


def sounds_of(rounds):
    return [detector.told[2] if bit else None for detector, bit in rounds]


def test_it_classifies_only_loud_rounds_within_two_of_a_loud_one(hear):
    rounds = hear(QUIET, ENGINE, ENGINE, QUIET, ENGINE, QUIET, QUIET, ENGINE)
    bits, classified = zip(*((bit, d.probability is not None) for d, bit in rounds), strict=True)
    assert bits == (0, 1, 1, 0, 1, 0, 0, 1)
    assert np.flatnonzero(classified).tolist() == [2, 4]


def test_it_fires_on_any_loud_round_and_names_the_wanted_ones(hear):
    rounds = hear(ENGINE, ENGINE, HISS, ENGINE, QUIET)
    assert sounds_of(rounds) == [SOUND_BANG, SOUND_WANTED, SOUND_OTHER, SOUND_WANTED, None]


@pytest.mark.parametrize("name", ["combined", "classifier"])
def test_a_bang_is_told_even_in_a_round_that_sounds_wanted(hear, name):
    rounds = hear(ENGINE, ENGINE, ENGINE + SHOT, ENGINE, detector=name, min_probability=0)
    assert sounds_of(rounds)[1:] == [SOUND_WANTED, SOUND_BANG, SOUND_WANTED]


def test_the_classifier_fires_only_on_a_wanted_sound_or_a_bang(hear):
    rounds = hear(HISS, HISS, ENGINE, QUIET, SHOT, detector="classifier")
    assert sounds_of(rounds) == [SOUND_BANG, None, SOUND_WANTED, None, SOUND_BANG]


def test_a_model_suits_from_half_to_twice_its_round():
    suits = [suits_rounds({"round_ms": 1000}, round_ms) for round_ms in (499, 500, 2000, 2001)]
    assert suits == [False, True, True, False]


@pytest.mark.parametrize(("name", "faults"), [("combined", 0), ("classifier", FAULT_DETECTOR)])
def test_with_rounds_that_the_model_does_not_suit_it_fires_on_the_level(hear, name, faults):
    rounds = hear(ENGINE, HISS, detector=name, round_ms=250)
    states = [(bit, d.attention, d.probability, d.faults) for d, bit in rounds]
    assert states == [(1, 0, None, faults)] * 8
