"""Turns clips and backgrounds into the features that a model is trained on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import ceil
from pathlib import Path

import numpy as np

from earbit.errors import InputError
from earbit.files.audio import SAMPLE_RATE_HZ, Samples, read_audio, tell_nobody
from earbit.files.audio.decoders import Tell
from earbit_tools.training.afar import Forest
from earbit_tools.training.examples import Floats, describe, loud_rounds
from earbit_tools.training.index import Clip
from earbit_tools.training.strangers import STRANGERS

_STRANGERS_SHARE = 0.08  # the rounds of each kind, to those of the clips' copies
_STRANGERS_S = (60, 5000)  # the least and most of each kind
_OVERHANG_S = 1  # a span may pass the end of its file by this, as times rounded to seconds do


@dataclass(frozen=True)
class Example:
    clip: Clip
    own: Floats  # the features of its rounds
    copies: Floats  # those, and the features of its altered copies


def prepare(
    clips: Sequence[Clip],
    round_ms: int,
    backgrounds: Sequence[Path] = (),
    copies: int = 4,
    tell: Tell = tell_nobody,
) -> tuple[list[Example], list[Clip]]:
    """The examples, and the clips that hold only silence.

    The backgrounds and some made-up sounds are among the examples, with no label and no fold.
    """
    forest = Forest([_read_background(path, round_ms) for path in backgrounds], round_ms)
    sources = [*clips, *(Clip(path, None, None) for path in backgrounds)]

    read = lru_cache(1)(read_audio)  # a recording's spans mostly come in a row

    def groups() -> Iterator[Samples]:
        for source in sources:
            sound = _cut(read(source.path, source.channel, tell), source, round_ms)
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


def _cut(sound: Samples, clip: Clip, round_ms: int) -> Samples:
    """The clip's span. A label at one point stands for the round about it."""
    if clip.span_s is None:
        return sound
    start_s, end_s = clip.span_s
    margin_s = round_ms / 2000 if (end_s - start_s) * SAMPLE_RATE_HZ < 1 else 0
    length_s = len(sound) / SAMPLE_RATE_HZ
    if start_s >= length_s or end_s > length_s + _OVERHANG_S:
        raise InputError(
            f"{clip.path}: has {length_s:.1f} s, but a clip is listed from {start_s:g} to "
            f"{end_s:g} s. Times count from the start of each file; in Raven, add the measurement "
            "File Offset. If the files are already cut, remove the columns of times"
        )
    first, last = max(0, start_s - margin_s), end_s + margin_s
    return sound[int(first * SAMPLE_RATE_HZ) : ceil(last * SAMPLE_RATE_HZ)]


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
