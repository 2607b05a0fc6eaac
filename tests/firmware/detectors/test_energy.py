import numpy as np
import pytest

from earbit_firmware.detectors import make_detector
from earbit_protocol import records
from earbit_protocol.detectors import DETECTOR_NAMES
from support.sound import bits, extreme_blocks, feed, noise, samples, tone


def dbfs(wave):
    return 10 * np.log10(np.var(wave) + 1e-3) - 20 * np.log10(32768)


def learnt(**settings):
    detector = make_detector({"round_ms": 2000} | settings)
    for seed in range(5):
        feed(detector, noise(0.2, seed=seed))
        assert detector.decide() is None
        assert detector.faults == records.FAULT_LEARNING
    return detector


def test_detectors_keep_their_numbers_on_the_air():
    assert DETECTOR_NAMES[:5] == ("energy", "segments", "classifier", "quarter-sphere", "combined")


@pytest.mark.parametrize("count", [256, 257, 1600])
def test_level_is_the_variance_whatever_the_offset(count):
    for block in extreme_blocks(count):
        detector = make_detector({})
        for _ in range(3):
            detector.feed(memoryview(bytearray(block)))
        detector.decide()
        assert detector.level_db == pytest.approx(dbfs(block), abs=0.01)


@pytest.mark.parametrize(
    ("wave", "fault"),
    [
        (np.zeros(4096), records.FAULT_SILENT),
        (np.full(4096, -3450), records.FAULT_SILENT),
        (np.full(4096, 32767), records.FAULT_SILENT),
        (-(noise(0.256) > 0).astype(int), records.FAULT_SILENT),
        (np.empty(0), records.FAULT_LOST_AUDIO),
    ],
)
@pytest.mark.parametrize("name", ["energy", "segments"])
def test_a_broken_microphone_is_a_fault_and_teaches_nothing(name, wave, fault):
    detector, untouched = learnt(detector=name), learnt(detector=name)
    feed(detector, wave)
    assert (detector.decide(), detector.faults) == (None, fault)
    for each in (detector, untouched):
        feed(each, noise(0.2, 1000))
        assert (each.decide(), each.faults) == (1, 0)
    assert detector.threshold.threshold_db == untouched.threshold.threshold_db


@pytest.mark.parametrize("wave", [noise(0.256, 40000), noise(0.256, 1000) + 32000])
@pytest.mark.parametrize("name", ["energy", "segments"])
def test_a_round_that_clips_fires_and_clipping_that_lasts_is_a_fault(name, wave):
    detector, quiet = learnt(detector=name), noise(0.256, 10)
    fired, fault = (1, 0), (None, records.FAULT_CLIPPING)
    rounds = [(wave, fired), (wave, fired), (wave, fault), (wave, fault)]
    for heard, expected in [*rounds, (quiet, (0, 0)), *rounds]:
        feed(detector, heard)
        assert (detector.decide(), detector.faults) == expected


def test_a_microphone_that_clips_from_the_start_is_a_fault_at_once():
    detector = make_detector({})
    feed(detector, noise(0.256, 40000))
    assert detector.decide() is None and detector.faults & records.FAULT_CLIPPING


def test_lost_audio_spoils_one_round():
    detector = learnt()
    detector.lose_audio()
    for expected in (None, 1):
        feed(detector, noise(0.2, 1000))
        assert detector.decide() == expected


def test_a_faint_microphone_and_a_briefly_clipping_shot_are_not_faults():
    wave = noise(12, 1)
    wave[176_000:176_400] = noise(0.025, 1e5)
    assert bits(wave)[10:].tolist() == [0, 1]


def test_the_margin_raises_the_threshold():
    for margin_db, expected in [(0, 1), (12, 1), (24, 0)]:
        detector = learnt(margin_db=margin_db)
        feed(detector, noise(0.2, 1000))
        assert detector.decide() == expected


@pytest.mark.parametrize("hz", [62.5, 250, 1000, 4000, 7000])
def test_the_band_follows_two_bilinear_poles_on_each_side(hz):
    detector = make_detector({"band_low_hz": 250, "band_high_hz": 4000})
    wave = tone(0.256, hz, 10_000)
    feed(detector, wave + 20_000)
    detector.decide()
    low, high = np.tan(np.pi * hz / 16000) / np.tan(np.pi * np.array([250, 4000]) / 16000)
    gain_db = 20 * np.log10(low**2 / (1 + low**2) / (1 + high**2))
    assert detector.level_db - dbfs(wave) == pytest.approx(gain_db, abs=0.2)


def test_a_band_sheds_wind_rumble():
    wave = noise(30) + tone(30, 45, 1500) * (1.2 + np.sin(np.arange(480_000) / 9000))
    wave[320_000:] += tone(10, 1000, 300)
    assert bits(wave)[20:].mean() < 0.3
    assert bits(wave, band_low_hz=400)[20:].all()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"detector": "sonar"}, "not installed"),
        ({"band_low_hz": 500, "band_high_hz": 400}, "below"),
        ({"band_low_hz": 5}, "20 to 7000"),
        ({"detector": "classifier", "options": {"model": "absent"}}, "no model"),
        ({"detector": "quarter-sphere", "options": {"sensors": "absent"}}, "sensors file"),
    ],
)
def test_unusable_settings_are_named(settings, cause):
    with pytest.raises(ValueError, match=cause):
        make_detector(settings)


def test_segments_catch_bangs_that_a_swelling_background_hides_from_energy():
    swell = 10 ** (0.2 * np.sin(np.arange(60 * 16000) / 7000))
    wave = (noise(60) * swell).reshape(60, -1)
    wave[20::2, 5000:5080] += noise(0.005, 500)
    caught = {name: bits(wave.ravel(), detector=name) for name in ("energy", "segments")}
    assert caught["segments"][20::2].mean() >= 0.9
    assert caught["energy"][20::2].mean() <= 0.2
    assert caught["segments"][21::2].mean() <= 0.1


def test_segments_also_fire_on_a_loud_steady_source():
    wave = noise(20)
    wave[-80_000:] += samples(tone(5, 500))
    assert bits(wave, detector="segments")[15:].all()
