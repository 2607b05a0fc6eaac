"""The features of an engine's harmonics."""

import numpy as np
import pytest
from scipy.signal import lfilter

from earbit_firmware.detectors.features import SpectralDetector
from earbit_hil import sounds
from earbit_tools.training.examples import describe
from support.sound import feed, noise, samples, tone


def heard(wave, block_samples=256):
    detector = SpectralDetector({})
    feed(detector, wave, block_samples)
    return detector


def harmonics(seconds, hz, amplitude):
    return sum(tone(seconds, order * hz, amplitude) for order in range(1, int(2000 // hz)))


@pytest.mark.parametrize("rms", [30, 8000])
def test_the_ripple_matches_numpy(rms):
    wave = samples(noise(0.064, rms))
    pooled = wave.reshape(-1, 4).sum(axis=1) // 4
    spectrum = np.fft.rfft((pooled - pooled.mean().round()) * np.hanning(257)[:256])
    octaves = np.log2(np.abs(spectrum))
    expected = (octaves - np.convolve(octaves, np.ones(9) / 9, "same"))[5:121]
    assert (np.array(heard(wave).ripples[5:121]) - 4096) / 144 == pytest.approx(expected, abs=0.2)


@pytest.mark.parametrize("period", [15, 22, 31, 50])
def test_both_combs_find_the_pitch(period):
    ripples = heard(harmonics(0.064, 4000 / period, 100) + noise(0.064, 100)).ripples
    assert [word & 63 for word in ripples[:2]] == [period, period]


def test_a_faint_engine_holds_its_pitch_and_noise_of_no_colour_does():
    def glides(wave):
        return heard(wave).features()[-4]

    assert glides(harmonics(1, 160, 1) + noise(1, 3)) > 0.9
    for pole in (-0.5, 0, 0.9, 0.99):
        assert glides(lfilter([1], [1, -pole], noise(1, 30))) < 0.4


def test_a_round_owes_nothing_to_the_one_before():
    wave = 100 * sounds.engine(0, 1)
    detector = heard(wave[: 7 * 256])
    detector.start_round()
    feed(detector, wave)
    assert detector.features() == heard(wave).features()


def test_the_size_of_the_blocks_does_not_matter():
    wave = 100 * sounds.engine(0, 1)
    assert heard(wave, 1536).features() == heard(wave).features()


@pytest.mark.parametrize("round_ms", [100, 128, 250, 1000])
def test_the_host_finds_the_features_that_a_mote_does(round_ms):
    rounds = samples(100 * sounds.engine())[: 3 * 16 * round_ms].reshape(3, -1)
    assert describe([rounds], round_ms)[0].tolist() == [heard(wave).features() for wave in rounds]
