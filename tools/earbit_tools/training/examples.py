"""Labelled recordings, cut into rounds and described by the firmware's own features."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from earbit.errors import InputError
from earbit.files.audio import SAMPLE_RATE_HZ, Samples
from earbit.files.table import read_table
from earbit.model.readings import Floats
from earbit_firmware.detectors.features import FEATURES, SpectralDetector
from earbit_tools.listening.lanes import feed_rounds

_KEPT_POWER_RATIO = 100  # rounds more than 20 dB under a clip's loudest are pauses
_MOST_ROUNDS = 600  # of one recording, spread evenly over it
MAX_CLIPS = 100_000  # bounds memory: the features of all are held at once
MAX_LABELS = 100  # each takes some of a model's few prototypes


@dataclass(frozen=True)
class Clip:
    path: Path
    label: str | None  # None for a sound that is "none of these"
    fold: str | None


def read_index(path: Path) -> list[Clip]:
    """A table of `file,label` and perhaps `fold`. Files are relative to the table's folder."""
    required = {"file": ["file", "filename", "path"], "label": ["label", "category", "class"]}
    table = read_table(path, required, ["fold"])
    if len(table) > MAX_CLIPS:
        raise InputError(f"{path}: lists {len(table)} clips, and the limit is {MAX_CLIPS}")
    cells = {name: column.texts() for name, column in table.columns.items()}
    spellings: dict[str, str] = {}
    clips: dict[Path, Clip] = {}
    for row, name in enumerate(cells["file"]):
        for column, texts in cells.items():
            if not texts[row]:
                raise table[column].error(row, "is empty")
        file = (path.parent / name.replace("\\", "/")).resolve()
        if not file.is_file():
            raise table["file"].error(row, f"is not a file (looked for {file})")
        label = cells["label"][row]
        clip = Clip(file, label, cells["fold"][row] if "fold" in cells else None)
        if (first := spellings.setdefault(label.casefold(), label)) != label:
            raise table["label"].error(row, f"differs from {first!r} only in case")
        if clips.setdefault(file, clip) != clip:
            raise table["file"].error(row, "is listed earlier with another label or fold")
    labels = {clip.label for clip in clips.values()}
    if not 2 <= len(labels) <= MAX_LABELS:
        raise InputError(
            f"{path}: needs from 2 to {MAX_LABELS} different labels, and has {len(labels)}. "
            "Include the sounds that a mote should ignore"
        )
    return list(clips.values())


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
