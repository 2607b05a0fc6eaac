"""Labelled recordings, cut into rounds and described by the firmware's own features."""

from collections.abc import Iterable, Iterator

import numpy as np

from earbit.files.audio import SAMPLE_RATE_HZ, Samples
from earbit.model.readings import Floats
from earbit_firmware.detectors.features import FEATURES, SpectralDetector
from earbit_tools.listening.lanes import feed_rounds

_KEPT_POWER_RATIO = 100  # rounds more than 20 dB under a clip's loudest are pauses
_MOST_ROUNDS = 600  # of one recording, spread evenly over it


def loud_rounds(sound: Samples, round_ms: int, skip: int = 0) -> Samples:
    """(rounds, samples): those that hold the clip's sound. Empty if it is all silence."""
    length = round_ms * SAMPLE_RATE_HZ // 1000
    if len(sound) < length:
        sound = np.pad(sound, (0, length - len(sound)), constant_values=int(sound.mean()))
    last = len(sound) - length
    starts = list(range(min(skip, last), last + 1, length))
    if last - starts[-1] > length // 8:
        starts.append(last)
    powers = np.array([sound[start : start + length].var(dtype=np.float32) for start in starts])
    kept = np.array(starts)[(powers * _KEPT_POWER_RATIO >= powers.max()) & (powers > 0.25)]
    kept = kept[:: -(-len(kept) // _MOST_ROUNDS) or 1]
    return np.lib.stride_tricks.sliding_window_view(sound, length)[kept]


def describe(groups: Iterable[Samples], round_ms: int) -> list[Floats]:
    """For each group of rounds, its (rounds, FEATURES). All groups share the same lanes."""
    sizes: list[int] = []

    def sound() -> Iterator[Samples]:
        for rounds in groups:
            sizes.append(len(rounds))
            yield rounds.reshape(-1)

    detector = SpectralDetector({"round_ms": round_ms})
    features = []
    for _ in feed_rounds(detector, sound()):
        features.append(detector.features())
        detector.start_round()
    return np.split(np.reshape(features, (-1, FEATURES)), np.cumsum(sizes)[:-1])
