"""Applies a trained model to whole recordings, with the code that a mote runs."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from earbit.errors import InputError
from earbit.files.audio import Samples, read_audio, tell_nobody
from earbit.files.audio.decoders import Tell
from earbit.files.limits import read_bytes
from earbit.provision.extras import MAX_MODEL_BYTES
from earbit_firmware.detectors.features import FEATURES
from earbit_firmware.detectors.model import SoundModel
from earbit_tools.training.examples import Floats, describe, loud_rounds

_FILES_AT_ONCE = 100  # more fill the lanes better, and delay the first result


def read_model(path: Path) -> SoundModel:
    data = read_bytes(path, MAX_MODEL_BYTES)
    try:
        model = SoundModel(data)
        model.probabilities([0.0] * FEATURES)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error
    except (LookupError, TypeError, ArithmeticError) as error:
        raise InputError(f"{path}: the model's header is not valid ({error!r})") from error
    return model


def round_probabilities(model: SoundModel, features: Floats) -> Floats:
    """(rounds, labels + 1), from (rounds, FEATURES). The last column is "none of these"."""
    labelled = np.array([model.probabilities(row) for row in features.tolist()])
    return np.column_stack([labelled, (1 - labelled.sum(axis=1)).clip(0)])


def likeliest_label(model: SoundModel, rounds: Floats) -> str | None:
    """A recording's, from its `round_probabilities`. None if it is more likely none of these."""
    *means, rest = rounds.mean(axis=0)
    return None if rest > 0.5 else model.labels[np.argmax(means)]


def classify(
    model: SoundModel, paths: Sequence[Path], channel: int | None = None, tell: Tell = tell_nobody
) -> Iterator[dict[str, Any]]:
    """A record for each file. Silence has no label, nor has a sound that is none of the model's.

    A file that cannot be read has an `error`.
    """
    round_ms = model.header["round_ms"]
    errors: dict[Path, dict[str, str]] = {}

    def rounds_of(path: Path) -> Samples:
        try:
            return loud_rounds(read_audio(path, channel, tell), round_ms)
        except (InputError, OSError) as error:
            errors[path] = {"error": str(error)}
            return np.empty(0, np.int16)

    for first in range(0, len(paths), _FILES_AT_ONCE):
        some = paths[first : first + _FILES_AT_ONCE]
        for path, features in zip(some, describe(map(rounds_of, some), round_ms), strict=True):
            record = {"file": str(path), "label": None, "probability": None, "none_of_these": None}
            yield record | (_verdict(model, features) if len(features) else errors.get(path, {}))


def _verdict(model: SoundModel, features: Floats) -> dict[str, Any]:
    rounds = round_probabilities(model, features)
    *means, rest = rounds.mean(axis=0).round(4).tolist()
    label, by_label = likeliest_label(model, rounds), dict(zip(model.labels, means, strict=True))
    verdict = {"label": label, "probability": by_label.get(label), "none_of_these": rest}
    return verdict | {"probabilities": by_label}
