"""Made-up sounds that a model learns as "none of these".

A few labelled clips leave most of what can be heard outdoors unclaimed, and a classifier shares it
out among its labels. These are spread thinly over that ground, so a real class still wins its own.
Each function gives one round, with a power of about 1.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.interpolate import CubicSpline
from scipy.signal import lfilter
from scipy.special import expit

from earbit.files.audio import SAMPLE_RATE_HZ
from earbit_tools.training.afar import Wave, coloured_noise, normalised

_CYCLE_POINTS = 4096  # of a waveform's table: enough for the harmonics of 10 Hz
_HIGHEST_HZ = 7500  # under half the sample rate, so that no harmonic aliases


def gust(length: int, rng: Generator) -> Wave:
    """Noise that swells and flutters by some decibels: wind, rain, leaves, water."""
    level_db = rng.uniform(0, 5) * _wander(length, _between(0.5, 16, rng), rng)
    return normalised(coloured_noise(length, rng) * 10 ** (level_db / 20))


def howl(length: int, rng: Generator) -> Wave:
    """A gust with up to three narrow, unrelated bands of noise: wind round a branch or a wire."""
    whistles = np.zeros(length)
    for _ in range(rng.integers(1, 4)):
        hz = _between(150, 2000, rng) * 2 ** (rng.uniform(0, 0.15) * _wander(length, 1.5, rng))
        width_hz = _between(4, 90, rng)
        envelope = _wander(length, width_hz, rng) + 1j * _wander(length, width_hz, rng)
        whistles += (envelope * np.exp(2j * np.pi * np.cumsum(hz) / SAMPLE_RATE_HZ)).real
    return normalised(whistles) + gust(length, rng) * _between(0.1, 2, rng)


def call(length: int, rng: Generator) -> Wave:
    """A gliding voice that comes and goes, pitched above any engine: a bird, a frog, a monkey."""
    octaves = rng.uniform(0, 0.15) * _wander(length, _between(1, 16, rng), rng)
    voice = _harmonics(_between(340, 5000, rng) * 2**octaves, rng.uniform(0.3, 3), rng)
    voiced = _wander(length, _between(1, 32, rng), rng) + rng.uniform(-1, 2)
    return normalised(voice * expit(4 * voiced))


def throb(length: int, rng: Generator) -> Wave:
    """A rumble that beats far slower than a saw fires: a rotor, a diesel, thunder."""
    pole = np.exp(-2 * np.pi * _between(60, 1000, rng) / SAMPLE_RATE_HZ)
    beats = np.cos(2 * np.pi * _between(4, 40, rng) * np.arange(length) / SAMPLE_RATE_HZ)
    level_db = rng.uniform(0, 8) * beats
    return normalised(lfilter([1], [1, -pole], gust(length, rng) * 10 ** (level_db / 20)))


STRANGERS: tuple[Callable[[int, Generator], Wave], ...] = (gust, howl, call, throb)


def _between(low: float, high: float, rng: Generator) -> float:
    """Every octave of the range is as likely."""
    return float(low * (high / low) ** rng.random())


def _wander(length: int, rate_hz: float, rng: Generator) -> NDArray[np.float64]:
    """A smooth curve through `rate_hz` standard normal values a second."""
    steps = np.arange(length) * rate_hz / SAMPLE_RATE_HZ + rng.random()
    knots = np.arange(int(steps[-1]) + 3)
    return np.asarray(CubicSpline(knots, rng.standard_normal(len(knots)))(steps))


def _harmonics(hz: NDArray[np.float64], fall: float, rng: Generator) -> Wave:
    """A tone of that pitch at each sample. Harmonic k has about k ** -fall of the amplitude."""
    orders = np.arange(1, max(1, _HIGHEST_HZ // hz.max()) + 1)
    amplitudes = (rng.normal(size=len(orders)) + 1j * rng.normal(size=len(orders))) * orders**-fall
    cycle = np.fft.irfft([0, *amplitudes], _CYCLE_POINTS)
    points = np.cumsum(hz) * _CYCLE_POINTS / SAMPLE_RATE_HZ % _CYCLE_POINTS
    return normalised(np.interp(points, np.arange(_CYCLE_POINTS), cycle))
