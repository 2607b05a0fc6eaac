"""Runs the firmware's own detectors over recordings, thousands of blocks at a time.

No branch in a viper kernel depends on a sample. So where a mote has one integer, the host puts a
numpy row of 32-bit integers with one *lane* for each block, and the same source measures them all
at once. Each block's results then go to the detector in turn, as they do on a mote.

Where `measure` gathers several blocks, as a detector's `STRIDE_BLOCKS` says, a lane holds them all.
"""

from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import Any

import numpy as np

from earbit.files.audio import SAMPLE_RATE_HZ, Samples
from earbit_firmware.detectors.band import Band, filter_block
from earbit_firmware.detectors.energy import EnergyDetector
from earbit_firmware.detectors.kernels import survey_block

BLOCK_SAMPLES = 256  # as on the boards
_BATCH_SAMPLES = 8192 * BLOCK_SAMPLES  # more lanes spread Python's overhead, and take more memory
_FILTER_LANE_SAMPLES = 1024  # a longer lane spends less on settling, and takes more steps in Python
_SETTLING_PERIODS = 3  # of the lowest edge; two poles have then fallen by 130 dB
_MOST_WORDS = 512  # in any of a detector's arrays
_SCRATCH_WORDS = ("work", "pooled")  # only `measure` reads these

_Results = Iterator[tuple[list[int], ...]]  # for each lane, the contents of a detector's arrays


def feed_rounds(detector: EnergyDetector, sound: Iterable[Samples]) -> Iterator[None]:
    """Feed the sound, and stop after each whole round for the caller to end it.

    A round's last block takes what is left over, so rounds are exact to the sample.
    """
    length = detector.round_ms * SAMPLE_RATE_HZ // 1000
    whole_blocks = max(0, length // BLOCK_SAMPLES - 1)
    stride = [BLOCK_SAMPLES] * getattr(detector, "STRIDE_BLOCKS", 1)
    strides, spare_blocks = divmod(whole_blocks, len(stride))
    ending = [BLOCK_SAMPLES] * spare_blocks + [length - whole_blocks * BLOCK_SAMPLES]
    split = strides * sum(stride)
    band = _BandFilter(detector.band)
    names = [name for name in detector.WORDS if name not in _SCRATCH_WORDS]
    for batch in _whole_rounds(sound, length, _BATCH_SAMPLES * len(stride)):
        rounds, in_band = batch.reshape(-1, length), band.apply(batch).reshape(-1, length)
        body = _measure(detector, names, rounds[:, :split], in_band[:, :split], stride)
        end = _measure(detector, names, rounds[:, split:], in_band[:, split:], ending)
        blocks = body * strides + end
        attributes, absorb = vars(detector), detector.absorb
        for _ in range(len(rounds)):
            for count, results in blocks:
                attributes.update(zip(names, next(results)))  # noqa: B905 - strict costs a third
                absorb(count)
            yield


def _whole_rounds(sound: Iterable[Samples], length: int, most_samples: int) -> Iterator[Samples]:
    batch_samples = max(1, most_samples // length) * length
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
    detector: EnergyDetector, names: list[str], raw: Samples, in_band: Samples, counts: list[int]
) -> list[tuple[int, _Results]]:
    """A lane holds blocks of these sizes in a row. For each: its size, and every lane's results."""
    if not raw.size:
        return []
    own = {name: getattr(detector, name) for name in detector.WORDS}
    samples = _as_lanes(raw.reshape(-1, sum(counts)))
    filtered = _as_lanes(in_band.reshape(-1, sum(counts))) if detector.band.stages else samples
    vars(detector).update({name: [None] * _MOST_WORDS for name in own})
    measured: list[tuple[int, _Results]] = []
    for count in counts:
        survey_block(samples, count, detector.survey)
        detector.measure(samples, filtered, count)
        results = zip(*(_by_lane(getattr(detector, name)) for name in names), strict=False)
        measured.append((count, results))
        vars(detector).update({name: [None] * _MOST_WORDS for name in names})
        samples, filtered = samples[count:], filtered[count:]
    vars(detector).update(own)
    return measured


def _by_lane(rows: list[Any]) -> Iterable[list[int]]:
    """Each lane's words, of those that a kernel has written."""
    written = [row for row in rows if row is not None]
    return np.array(written).T.tolist() if written else repeat([])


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
