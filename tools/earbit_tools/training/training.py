"""Trains a sound model, and judges it on clips that it has not seen.

`prepare` is the slow step. To leave clips out, filter its examples by their `clip`, and `train`.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from earbit.errors import InputError
from earbit_firmware.detectors.model import SoundModel
from earbit_protocol.model_file import pack_model
from earbit_tools.listening.classifying import likeliest_label, round_probabilities
from earbit_tools.training.examples import Floats
from earbit_tools.training.fitting import Fitted, fit
from earbit_tools.training.index import Clip
from earbit_tools.training.preparing import Example, prepare

__all__ = ["Example", "Trained", "prepare", "train"]

_OWN_FOLDS = 4  # when the index gives none; each costs a fit
_MOST_FOLDS = 10  # given folds are merged down to this, which bounds the fits
_MOST_TRAINING_ROUNDS = 80_000  # bounds a fit's time and memory; beyond it each clip is thinned
# A clip as recorded counts as this many copies, or a model does worse on recordings like it.
_OWN_WEIGHT = 24
# None of these counts as this many labels when it stands for all the unwanted ones. On held-out
# folds of ESC-10, nine chainsaws in ten are then heard from afar.
_POOLED_WEIGHT = 2


@dataclass(frozen=True)
class Trained:
    model: bytes
    confusion: Counter[tuple[str, str | None]]
    """Held-out clips by (label, what they were taken for). Empty if none could be held out."""
    folds: int
    answers: dict[str, str | None]
    """The right answer for each label: itself, or None if it was learnt as none of these."""

    def right(self, label: str) -> int:
        return self.confusion[label, self.answers[label]]


def train(
    examples: list[Example],
    method: str,
    prototypes: int,
    round_ms: int,
    wanted: Sequence[str],
    only_wanted: bool = False,
) -> Trained:
    """Each fold is judged by a model of the others. The model that is returned saw them all.

    With `only_wanted`, the other labels are learnt as none of these.
    """
    labels = _labels(examples)
    if len(labels) < 2:
        raise InputError("fewer than two labels have any sound")
    answers = {label: label if label in wanted or not only_wanted else None for label in labels}
    folds = _folds([example.clip for example in examples])
    confusion: Counter[tuple[str, str | None]] = Counter()
    held_out: list[tuple[Floats, int]] = []
    judged = 0
    for fold in sorted({fold for fold in folds if fold is not None}):
        seen = [example for example, mine in zip(examples, folds, strict=True) if mine != fold]
        if len({answers[label] for label in _labels(seen)}) < 2:
            continue
        judged += 1
        model = SoundModel(pack_model(*_fit(seen, answers, method, prototypes)))
        outcomes = [*model.labels, None]
        for example in (e for e, mine in zip(examples, folds, strict=True) if mine == fold):
            rounds, label = round_probabilities(model, example.own), str(example.clip.label)
            confusion[label, likeliest_label(model, rounds)] += 1
            if answers[label] in outcomes:
                held_out.append((rounds, outcomes.index(answers[label])))
    header, tables = _fit(examples, answers, method, prototypes)
    if "gain" in header and held_out:
        header["gain"] = round(header["gain"] * _best_sharpening(held_out), 4)
    header |= {"round_ms": round_ms, "wanted": list(wanted)}
    return Trained(pack_model(header, tables), confusion, judged, answers)


def _labels(examples: list[Example]) -> set[str]:
    return {example.clip.label for example in examples if example.clip.label}


def _folds(clips: list[Clip]) -> list[int | None]:
    """The given folds, merged if there are very many; or else each label's clips cut in four.

    A clip with no label is in no fold, so every model sees it.
    """
    given = sorted({clip.fold for clip in clips if clip.fold})
    if len(given) > 1:
        numbers = {name: index % _MOST_FOLDS for index, name in enumerate(given)}
        return [numbers[clip.fold] if clip.fold else None for clip in clips]
    sizes = Counter(clip.label for clip in clips)
    dealt: Counter[str | None] = Counter()
    folds = []
    for label in (clip.label for clip in clips):
        # Neighbours in the table are often cut from one recording, so they stay together.
        fold = dealt[label] * min(_OWN_FOLDS, sizes[label]) // sizes[label]
        folds.append(fold if label else None)
        dealt[label] += 1
    return folds


def _fit(
    examples: list[Example], answers: dict[str, str | None], method: str, prototypes: int
) -> Fitted:
    """A label's clips count alike. What is none of these counts by how long it lasts."""
    share = min(1, _MOST_TRAINING_ROUNDS / sum(len(example.copies) for example in examples))
    is_pooled = None in answers.values()
    # Were only the wanted clips stressed as recorded, a clean recording would pass for wanted.
    own_weight = 1 if is_pooled else _OWN_WEIGHT
    parts, labels, weights = [], [], []
    for example in examples:
        count = max(2, int(share * len(example.copies)))
        picks = np.linspace(0, len(example.copies) - 1, count).astype(int)
        stress = np.where(picks < len(example.own), own_weight, 1)
        answer = answers[example.clip.label] if example.clip.label else None
        parts.append(example.copies[picks])
        labels += [answer] * count
        weights.append(stress / stress.sum() if answer else np.ones(count))
    none_weight = _POOLED_WEIGHT if is_pooled else 1
    return fit(method, np.concatenate(parts), labels, np.hstack(weights), prototypes, none_weight)


def _best_sharpening(held_out: list[tuple[Floats, int]]) -> float:
    """The power to raise probabilities to, for the least log loss on held-out rounds."""
    powers = np.geomspace(0.25, 2, 25)
    loss = np.zeros(len(powers))
    for rounds, truth in held_out:
        raised = (rounds + 1e-30) ** powers[:, None, None]
        loss -= np.log(raised[..., truth] / raised.sum(axis=2) + 1e-6).mean(axis=1)
    return float(powers[loss.argmin()])
