"""Any common audio file as a mote would hear it: 16 kHz, mono, 16-bit."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from earbit.errors import InputError
from earbit.files.audio.decoders import Frames, Tell, decode

SAMPLE_RATE_HZ = 16_000  # a mote's
_LOWEST_RATE_HZ = 1000  # bounds what resampling can make of a damaged header: 16 times the samples

Samples = NDArray[np.int16]


class Piece(NamedTuple):
    first: int
    """The place of its first sample. Pieces follow on, except where the recorder kept nothing."""
    samples: Samples


def tell_nobody(_: str) -> None:
    """The default for `tell`, which is given a sentence about each flaw that is got round."""


def read_audio(path: str | Path, channel: int | None = None, tell: Tell = tell_nobody) -> Samples:
    """The whole recording, with zeros where the recorder kept nothing."""
    pieces = list(stream_audio(path, channel, tell))
    sound = np.zeros(max(first + len(samples) for first, samples in pieces), np.int16)
    for first, samples in pieces:
        sound[first : first + len(samples)] = samples
    return sound


def stream_audio(
    path: str | Path, channel: int | None = None, tell: Tell = tell_nobody
) -> Iterator[Piece]:
    """The recording in pieces of a few seconds, so that its length does not matter.

    Channels count from 1, and are averaged unless one is chosen. The gain is unchanged.
    """
    path = Path(path)
    mono = _mixed(decode(path, tell), path, channel, tell)
    for (start, rate_hz), stretch in groupby(mono, lambda frames: (frames.start, frames.rate_hz)):
        if rate_hz < _LOWEST_RATE_HZ:
            raise InputError(f"{path}: a sample rate of {rate_hz} Hz is too low to be sound")
        first = round(start * SAMPLE_RATE_HZ / rate_hz)
        for sound in _resampled((frames.values for frames in stretch), rate_hz):
            yield Piece(first, np.rint(sound * 32768).clip(-32768, 32767).astype(np.int16))
            first += len(sound)


def count_channels(path: Path) -> int:
    return int(next(decode(path, tell_nobody)).values.shape[1])


def _mixed(
    sound: Iterable[Frames], path: Path, channel: int | None, tell: Tell
) -> Iterator[Frames]:
    alive: set[int] = set()
    count = 0
    for frames in sound:
        values, count = frames.values, frames.values.shape[1]
        if channel and channel > count:
            raise InputError(f"{path}: has no channel {channel}, only {count}")
        mono = values[:, channel - 1] if channel else values @ np.full(count, 1 / count, np.float32)
        if not np.isfinite(mono).all():
            raise InputError(f"{path}: holds samples that are not numbers")
        alive |= {i for i in range(count) if i not in alive and np.ptp(values[:, i])}
        yield frames._replace(values=mono)
    if not channel and 0 < len(alive) < count:
        tell(
            f"{path}: channel {min(set(range(count)) - alive) + 1} is dead, which lowers the "
            f"average of the channels. Choose channel {min(alive) + 1} alone."
        )


def _resampled(sound: Iterable[NDArray[np.float32]], rate_hz: int) -> Iterator[NDArray[np.float32]]:
    """soxr takes out its filter's delay, so nothing moves in time."""
    if rate_hz == SAMPLE_RATE_HZ:
        yield from sound
        return
    import soxr

    resampler = soxr.ResampleStream(rate_hz, SAMPLE_RATE_HZ, 1)
    yield from map(resampler.resample_chunk, sound)
    yield resampler.resample_chunk(np.empty(0, np.float32), last=True)
