"""Turns clips and backgrounds into the features that a model is trained on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from earbit.errors import InputError
from earbit.files.audio import SAMPLE_RATE_HZ, Samples, read_audio
from earbit_tools.training.afar import Forest
from earbit_tools.training.examples import Clip, Floats, describe, loud_rounds
from earbit_tools.training.strangers import STRANGERS

_STRANGERS_SHARE = 0.08  # the rounds of each kind, to those of the clips' copies
_STRANGERS_S = (60, 5000)  # the least and most of each kind


@dataclass(frozen=True)
class Example:
    clip: Clip
    own: Floats  # the features of its rounds
    copies: Floats  # those, and the features of its altered copies


def prepare(
    clips: Sequence[Clip], round_ms: int, backgrounds: Sequence[Path] = (), copies: int = 4
) -> tuple[list[Example], list[Clip]]:
    """The examples, and the clips that hold only silence.

    The backgrounds and some made-up sounds are among the examples, with no label and no fold.
    """
    forest = Forest([_read_background(path, round_ms) for path in backgrounds], round_ms)
    sources = [*clips, *(Clip(path, None, None) for path in backgrounds)]

    def groups() -> Iterator[Samples]:
        for source in sources:
            sound = read_audio(source.path)
            yield loud_rounds(sound, round_ms)
            yield from (forest.replay(sound) for _ in range(copies))

    described, step = describe(groups(), round_ms), 1 + copies
    examples = [
        Example(source, described[first], np.concatenate(described[first : first + step]))
        for source, first in zip(sources, range(0, len(described), step), strict=True)
    ]
    heard = [example for example in examples if len(example.own)]
    clip_rounds = sum(len(example.copies) for example in examples[: len(clips)])
    silent = [example.clip for example in examples if not len(example.own)]
    return heard + list(_strangers(forest, round_ms, clip_rounds)), silent


def _read_background(path: Path, round_ms: int) -> Samples:
    sound = read_audio(path)
    if not len(loud_rounds(sound, round_ms)):
        raise InputError(f"{path}: holds only silence, which is no background")
    return sound


def _strangers(forest: Forest, round_ms: int, clip_rounds: int) -> Iterator[Example]:
    rng, length = np.random.default_rng(1), round_ms * SAMPLE_RATE_HZ // 1000
    least, most = (seconds * 1000 // round_ms for seconds in _STRANGERS_S)
    count = min(max(least, round(_STRANGERS_SHARE * clip_rounds)), most)
    for make in STRANGERS:
        rounds = (forest.hear(make(length, rng)[None]) for _ in range(count))
        features = np.concatenate(describe(rounds, round_ms))
        yield Example(Clip(Path(make.__name__), None, None), features, features)
