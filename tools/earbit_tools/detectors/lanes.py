"""Runs the firmware's own detectors over recordings, thousands of blocks at a time.

No branch in a viper kernel depends on a sample. So where a mote has one integer, the host puts a
numpy row of 32-bit integers with one *lane* for each block, and the same source measures them all
at once. Each block's results then go to the detector in turn, as they do on a mote.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from earbit.audio import SAMPLE_RATE_HZ, Samples
from earbit_firmware.detectors.band import Band, filter_block
from earbit_firmware.detectors.energy import EnergyDetector
from earbit_firmware.detectors.kernels import survey_block

BLOCK_SAMPLES = 256  # as on the boards
_BATCH_SAMPLES = 8192 * BLOCK_SAMPLES
_FILTER_LANE_SAMPLES = 1024
_SETTLING_PERIODS = 3  # of the lowest edge; two poles have then fallen by 130 dB


def feed_rounds(detector: EnergyDetector, sound: Iterable[Samples]) -> Iterator[None]:
    """Feed the sound, and stop after each whole round for the caller to end it.

    A round's last block takes what is left over, so rounds are exact to the sample.
    """
    length = detector.round_ms * SAMPLE_RATE_HZ // 1000
    split = max(0, length // BLOCK_SAMPLES - 1) * BLOCK_SAMPLES
    band = _BandFilter(detector.band)
    names = [name for name in detector.WORDS if name != "work"]
    for batch in _whole_rounds(sound, length):
        rounds, in_band = batch.reshape(-1, length), band.apply(batch).reshape(-1, length)
        blocks = _measure(detector, names, rounds[:, :split], in_band[:, :split], BLOCK_SAMPLES)
        last = _measure(detector, names, rounds[:, split:], in_band[:, split:], length - split)
        attributes, absorb = vars(detector), detector.absorb
        for _ in range(len(rounds)):
            for _ in range(split // BLOCK_SAMPLES):
                attributes.update(zip(names, next(blocks)))  # noqa: B905 - strict costs a third
                absorb(BLOCK_SAMPLES)
            attributes.update(zip(names, next(last), strict=True))
            absorb(length - split)
            yield


def _whole_rounds(sound: Iterable[Samples], length: int) -> Iterator[Samples]:
    batch_samples = max(1, _BATCH_SAMPLES // length) * length
    pieces, held = [np.empty(0, np.int16)], 0
    for piece in sound:
        pieces.append(piece)
        held += len(piece)
        if held >= batch_samples:
            joined = np.concatenate(pieces)
            held %= batch_samples
            yield from joined[: len(joined) - held].reshape(-1, batch_samples)
            pieces = [joined[len(joined) - held :]]
    if held >= length:
        yield np.concatenate(pieces)[: held - held % length]


def _measure(
    detector: EnergyDetector, names: list[str], raw: Samples, in_band: Samples, count: int
) -> Iterator[tuple[list[int], ...]]:
    """For each block, the contents of the named arrays."""
    if not raw.size:
        return iter(())
    own = {name: getattr(detector, name) for name in detector.WORDS}
    lanes: dict[str, list[Any]] = {name: [None] * 256 * 2 for name in own}
    vars(detector).update(lanes)
    block = _as_lanes(raw.reshape(-1, count))
    survey_block(block, count, detector.survey)
    filtered = _as_lanes(in_band.reshape(-1, count)) if detector.band.stages else block
    detector.measure(block, filtered, count)
    vars(detector).update(own)
    written = ([row for row in lanes[name] if row is not None] for name in names)
    return zip(*(np.array(rows).T.tolist() for rows in written), strict=True)


def _as_lanes(blocks: Samples) -> list[Any]:
    """What `ptr16` would load: element i holds sample i of every block, unsigned."""
    lanes = np.empty(blocks.shape[::-1], np.int32)
    for first in range(0, len(blocks), 256):  # a transpose in tiles stays in the cache
        lanes[:, first : first + 256] = blocks[first : first + 256].view(np.uint16).T
    return list(lanes)


class _BandFilter:
    """The filter has a memory, so each lane starts early enough to have forgotten its start."""

    def __init__(self, band: Band) -> None:
        self._stages = band.stages
        self._lead = int(_SETTLING_PERIODS * SAMPLE_RATE_HZ / min(band.lowest_edge_hz, 1000))
        self._before: Samples | None = None

    def apply(self, sound: Samples) -> Samples:
        if not self._stages:
            return sound
        lead, step = self._lead, max(_FILTER_LANE_SAMPLES, self._lead)
        before = np.full(lead, sound[0]) if self._before is None else self._before
        joined = np.concatenate([before, sound, np.zeros(-len(sound) % step, np.int16)])
        self._before = joined[len(sound) : len(sound) + lead]
        lanes = _as_lanes(np.lib.stride_tricks.sliding_window_view(joined, lead + step)[::step])
        for stage in self._stages:
            filter_block(lanes, len(lanes), lanes, list(stage))
        return np.array(lanes[lead:], np.uint16).T.reshape(-1)[: len(sound)].view(np.int16)
