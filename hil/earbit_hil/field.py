"""The sound field: what each microphone hears of the sources and of its own background.

Sound spreads spherically, is absorbed by the air and travels at 343 m/s. There are no echoes.
Levels are in dB SPL. A microphone gives -26 dBFS at 94 dB SPL, as an INMP441 does.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from earbit.errors import InputError
from earbit_hil.air import Position
from earbit_hil.chip.wire import SAMPLE_RATE
from earbit_hil.sounds import Wave

SPEED_M_PER_S = 343.0
ABSORPTION_DB_PER_M = 0.005
MICROPHONE_FAULTS = ("dead", "stuck", "clipping")
_FULL_SCALE = 32767
_SELF_NOISE_DB = 33.0
_STUCK_VALUE = -3450


def rms_counts(level_db: float) -> float:
    """The r.m.s. of a microphone's 16-bit samples at this sound level."""
    return _FULL_SCALE / math.sqrt(2) * 10 ** ((level_db - 94 - 26) / 20)


def loss_db(distance_m: float) -> float:
    """How much quieter a source is at this distance than at 1 m."""
    return 20 * math.log10(max(1.0, distance_m)) + ABSORPTION_DB_PER_M * distance_m


def _normalised(wave: Wave) -> Wave:
    rms = math.sqrt(np.mean(np.square(wave, dtype=np.float64))) if len(wave) else 0
    if not rms > 0:
        raise InputError("a sound must not be empty or silent")
    return (wave / rms).astype(np.float32)


@dataclass(eq=False)
class Source:
    wave: Wave
    position: Position | Callable[[float], Position]  # or where it is at each world time
    level_db: float  # r.m.s. over the whole wave, at 1 m
    start_s: float = 0.0
    stop_s: float = math.inf
    loop: bool = True

    def __post_init__(self) -> None:
        self.wave = _normalised(self.wave)
        if not self.loop:
            self.stop_s = min(self.stop_s, self.start_s + len(self.wave) / SAMPLE_RATE)

    def position_at(self, time_s: float) -> Position:
        return self.position(time_s) if callable(self.position) else self.position

    def heard(self, place: Position, first: int, count: int) -> Wave | None:
        """Samples `first` onwards at `place`, or None for silence.

        Delay and gain are exact at the two ends, and linear between them.
        """
        begin_s, begin_gain = self._emission(place, first / SAMPLE_RATE)
        end_s, end_gain = self._emission(place, (first + count) / SAMPLE_RATE)
        if end_s <= self.start_s or begin_s >= self.stop_s:
            return None
        begin, end = (begin_s - self.start_s) * SAMPLE_RATE, (end_s - self.start_s) * SAMPLE_RATE
        ramp = np.arange(count, dtype=np.float32) / np.float32(count)
        base = math.floor(begin)
        index = (ramp * np.float32(end - begin) + np.float32(begin - base + 0.5)).astype(np.intp)
        samples = self.wave.take(index + base % len(self.wave), mode="wrap")
        samples *= ramp * np.float32(end_gain - begin_gain) + np.float32(begin_gain)
        if begin < 0 or end_s > self.stop_s:
            index += base
            samples[(index < 0) | (index >= (self.stop_s - self.start_s) * SAMPLE_RATE)] = 0
        return samples

    def _emission(self, place: Position, time_s: float) -> tuple[float, float]:
        """When the sound that arrives at `time_s` left the source, and its gain on the way."""
        distance_m = math.dist(self.position_at(time_s), place)
        if callable(self.position):
            distance_m = math.dist(self.position(time_s - distance_m / SPEED_M_PER_S), place)
        return time_s - distance_m / SPEED_M_PER_S, rms_counts(self.level_db - loss_db(distance_m))


class SoundField:
    def __init__(self) -> None:
        self.sources: list[Source] = []
        self.background_db = 45.0
        self.background: Wave | None = None

    def add(self, source: Source) -> Source:
        self.sources.append(source)
        return source

    def set_background(self, wave: Wave | None, level_db: float = 45.0) -> None:
        """Loop a recording, from a different point at each microphone. None is white noise."""
        self.background = None if wave is None else _normalised(wave)
        self.background_db = level_db


class Microphone:
    def __init__(self, field: SoundField, rng: np.random.Generator) -> None:
        self.gain_db = 0.0
        self.extra_background_db = 0.0
        self.dc_offset = 0  # in counts
        self.fault: str | None = None  # one of MICROPHONE_FAULTS
        self._field = field
        self._rng = rng
        self._background_start = int(rng.integers(1 << 40))

    def record(self, place: Position, first: int, count: int) -> bytes:
        """Samples `first` onwards, as little-endian 16-bit integers."""
        if self.fault is not None and self.fault not in MICROPHONE_FAULTS:
            raise InputError(f"a microphone's fault is one of {', '.join(MICROPHONE_FAULTS)}")
        if self.fault in ("dead", "stuck"):
            return np.full(count, _STUCK_VALUE if self.fault == "stuck" else 0, "<i2").tobytes()
        samples = self._background(first, count)
        for source in self._field.sources:
            heard = source.heard(place, first, count)
            if heard is not None:
                samples += heard
        gain_db = self.gain_db + (100 if self.fault == "clipping" else 0)
        if gain_db or self.dc_offset:
            samples = samples * np.float32(10 ** (gain_db / 20)) + np.float32(self.dc_offset)
        np.minimum(samples, _FULL_SCALE, out=samples)
        np.maximum(samples, -_FULL_SCALE - 1, out=samples)
        return np.rint(samples, out=samples).astype("<i2").tobytes()

    def _background(self, first: int, count: int) -> Wave:
        field = self._field
        samples = self._rng.standard_normal(count, dtype=np.float32)
        level = rms_counts(field.background_db + self.extra_background_db)
        if field.background is None:
            samples *= np.float32(math.hypot(level, rms_counts(_SELF_NOISE_DB)))
            return samples
        start = (self._background_start + first) % len(field.background)
        samples *= np.float32(rms_counts(_SELF_NOISE_DB))
        samples += np.float32(level) * field.background.take(
            np.arange(start, start + count), mode="wrap"
        )
        return samples
