"""Trains a sound model, and judges it on clips that it has not seen."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from earbit.audio import SAMPLE_RATE_HZ, Samples, read_audio
from earbit.errors import InputError
from earbit_firmware.detectors.model import SoundModel
from earbit_protocol.model_file import pack_model
from earbit_tools.detectors.classifying import clip_probabilities
from earbit_tools.detectors.examples import Clip, describe, from_afar, loud_rounds
from earbit_tools.detectors.fitting import Fitted, Floats, fit

_COPIES = 3  # each clip as it is, and twice from afar
_OWN_FOLDS = 4
_MOST_FOLDS = 10
_MOST_TRAINING_ROUNDS = 30_000


@dataclass(frozen=True)
class Example:
    clip: Clip
    own: Floats  # the features of its rounds
    copies: Floats  # those, and the features of its altered copies


@dataclass(frozen=True)
class Trained:
    model: bytes
    confusion: Counter[tuple[str, str]]
    """Held-out clips by (label, what they were taken for). Empty if none could be held out."""
    folds: int


def prepare(clips: Sequence[Clip], round_ms: int) -> tuple[list[Example], list[Clip]]:
    """The clips' features, and the clips that hold only silence."""
    rng = np.random.default_rng(0)

    def groups() -> Iterator[Samples]:
        for clip in clips:
            sound = read_audio(clip.path)
            yield loud_rounds(sound, round_ms)
            for skip in rng.integers(round_ms * SAMPLE_RATE_HZ // 1000, size=_COPIES - 1):
                rounds = loud_rounds(sound, round_ms, int(skip))
                yield from_afar(rounds, rng) if len(rounds) else rounds

    described = describe(groups(), round_ms)
    examples = [
        Example(clip, described[first], np.concatenate(described[first : first + _COPIES]))
        for clip, first in zip(clips, range(0, len(described), _COPIES), strict=True)
    ]
    return [e for e in examples if len(e.own)], [e.clip for e in examples if not len(e.own)]


def train(
    examples: list[Example], method: str, prototypes: int, round_ms: int, wanted: Sequence[str]
) -> Trained:
    """Each fold is judged by a model of the others. The model that is returned saw them all."""
    if len({example.clip.label for example in examples}) < 2:
        raise InputError("fewer than two labels have any sound")
    folds = _folds(examples)
    confusion: Counter[tuple[str, str]] = Counter()
    held_out: list[tuple[Floats, int]] = []
    judged = 0
    for fold in range(max(folds) + 1):
        seen = [example for example, mine in zip(examples, folds, strict=True) if mine != fold]
        if len({example.clip.label for example in seen}) < 2:
            continue
        judged += 1
        header, tables = _fit(seen, method, prototypes)
        model = SoundModel(pack_model(header, tables))
        for example in (e for e, mine in zip(examples, folds, strict=True) if mine == fold):
            rounds = np.array([model.probabilities(row) for row in example.own.tolist()])
            label = example.clip.label
            confusion[label, model.labels[clip_probabilities(rounds).argmax()]] += 1
            if label in model.labels:
                held_out.append((rounds, model.labels.index(label)))
    header, tables = _fit(examples, method, prototypes)
    if "gain" in header and held_out:
        header["gain"] = round(header["gain"] * _best_sharpening(held_out), 4)
    header |= {"round_ms": round_ms, "wanted": list(wanted)}
    return Trained(pack_model(header, tables), confusion, judged)


def _folds(examples: list[Example]) -> list[int]:
    """The given folds, merged if there are very many; or else each label's clips cut in four."""
    given = sorted({example.clip.fold for example in examples if example.clip.fold})
    if len(given) > 1:
        numbers = {name: index % _MOST_FOLDS for index, name in enumerate(given)}
        return [numbers[example.clip.fold or ""] for example in examples]
    sizes = Counter(example.clip.label for example in examples)
    dealt: Counter[str] = Counter()
    folds = []
    for example in examples:
        label = example.clip.label
        # Neighbours in the table are often cut from one recording, so they stay together.
        folds.append(dealt[label] * min(_OWN_FOLDS, sizes[label]) // sizes[label])
        dealt[label] += 1
    return folds


def _fit(examples: list[Example], method: str, prototypes: int) -> Fitted:
    share = min(1, _MOST_TRAINING_ROUNDS / sum(len(example.copies) for example in examples))
    parts = [
        e.copies[np.linspace(0, len(e.copies) - 1, max(2, int(share * len(e.copies)))).astype(int)]
        for e in examples
    ]
    sizes = np.array([len(part) for part in parts])
    labels = np.repeat([example.clip.label for example in examples], sizes).tolist()
    return fit(method, np.concatenate(parts), labels, np.repeat(1 / sizes, sizes), prototypes)


def _best_sharpening(held_out: list[tuple[Floats, int]]) -> float:
    """The power to raise probabilities to, for the least log loss on held-out rounds."""
    powers = np.geomspace(0.25, 2, 25)
    loss = np.zeros(len(powers))
    for rounds, truth in held_out:
        raised = (rounds + 1e-30) ** powers[:, None, None]
        loss -= np.log(raised[..., truth] / raised.sum(axis=2) + 1e-6).mean(axis=1)
    return float(powers[loss.argmin()])
