"""Sounds to place in the field. Each is float32 at 16 kHz; its level is set where it is used."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from earbit.errors import InputError
from earbit.files.audio import read_audio
from earbit_hil.chip.wire import SAMPLE_RATE

Wave = NDArray[np.float32]


def engine(seed: int = 0, seconds: int = 4) -> Wave:
    """A two-stroke engine: the harmonics of a wavering 110 Hz, and exhaust noise. It loops."""
    rng = np.random.default_rng(seed)
    time_s = np.arange(seconds * SAMPLE_RATE) / SAMPLE_RATE
    phase = 2 * np.pi * 110 * time_s + 12 * np.sin(2 * np.pi * time_s / seconds)
    harmonics = sum(np.sin(k * phase + rng.uniform(0, 2 * np.pi)) / k**0.6 for k in range(1, 30))
    exhaust = rng.standard_normal(len(time_s)) * (1 + np.cos(phase)) * 0.4
    return np.asarray(harmonics + exhaust, dtype=np.float32)


def breeze(seed: int = 0, seconds: int = 60) -> Wave:
    """An outdoor background: noise whose level drifts by a decibel or so. It loops."""
    rng = np.random.default_rng(seed)
    count = seconds * SAMPLE_RATE
    knots = np.arange(0, count, SAMPLE_RATE // 2)
    level_db = np.interp(np.arange(count), knots, rng.standard_normal(len(knots)), period=count)
    return (rng.standard_normal(count) * 10 ** (level_db / 20)).astype(np.float32)


def shot(seed: int = 0, seconds: float = 0.15) -> Wave:
    """A bang: noise that dies away by 30 dB."""
    count = round(seconds * SAMPLE_RATE)
    noise = np.random.default_rng(seed).standard_normal(count)
    return (noise * np.logspace(0, -1.5, count)).astype(np.float32)


def tone(frequency_hz: int) -> Wave:
    """One second of a sine wave. It loops."""
    return np.sin(2 * np.pi * frequency_hz / SAMPLE_RATE * np.arange(SAMPLE_RATE), dtype=np.float32)


def recording(path: str | Path) -> Wave:
    """An audio file, without the digital silence that pads its ends."""
    samples = np.trim_zeros(read_audio(path)).astype(np.float32)
    if not len(samples) or not np.ptp(samples):
        raise InputError(f"{path}: holds only silence")
    return samples - samples.mean()
