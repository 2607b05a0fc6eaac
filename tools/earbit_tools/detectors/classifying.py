"""Applies a trained model to whole recordings, with the code that a mote runs."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earbit.audio import read_audio
from earbit.errors import InputError
from earbit.files.limits import read_bytes
from earbit.provision.extras import MAX_MODEL_BYTES
from earbit_firmware.detectors.features import FEATURES
from earbit_firmware.detectors.model import SoundModel
from earbit_tools.detectors.examples import describe, loud_rounds

_FILES_AT_ONCE = 100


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


def clip_probabilities(rounds: NDArray[np.float64]) -> NDArray[np.float64]:
    """A recording's probability of each class, from (rounds, classes)."""
    return rounds.mean(axis=0)


def classify(model: SoundModel, paths: Sequence[Path]) -> Iterator[dict[str, Any]]:
    """A record for each file. One that holds only silence has no label."""
    round_ms = model.header["round_ms"]
    for first in range(0, len(paths), _FILES_AT_ONCE):
        some = paths[first : first + _FILES_AT_ONCE]
        described = describe((loud_rounds(read_audio(path), round_ms) for path in some), round_ms)
        for path, features in zip(some, described, strict=True):
            record: dict[str, Any] = {"file": str(path), "label": None, "probability": None}
            if len(features):
                rounds = np.array([model.probabilities(row) for row in features.tolist()])
                mean = clip_probabilities(rounds).round(4).tolist()
                best = mean.index(max(mean))
                record |= {"label": model.labels[best], "probability": mean[best]}
                record["probabilities"] = dict(zip(model.labels, mean, strict=True))
            yield record
