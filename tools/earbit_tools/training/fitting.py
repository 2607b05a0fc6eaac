"""Fits a model to labelled rounds: what all the methods share."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from earbit.errors import import_extra
from earbit_firmware.detectors.features import FEATURES
from earbit_firmware.detectors.model import FEATURE_STEPS, quantise_features
from earbit_tools.training.examples import Floats
from earbit_tools.training.methods import METHODS, Solution
from earbit_tools.training.prototypes import Problem

Fitted = tuple[dict[str, Any], bytes]  # a model file's header and tables

_LEAST_SCALE = 0.1  # or a feature that hardly varies in training would decide everything
# A smaller share turns away more strange sounds, and more of a label's own unseen recordings.
_REACHED_SHARE = 0.985
# A label with few rounds has a prototype on each. Those of ESC-10 all reach over 0.5 in this unit.
_LEAST_REACH = 0.4 * FEATURES * FEATURE_STEPS**2


def fit(
    method: str,
    features: Floats,
    labels: Sequence[str | None],
    weights: Floats,
    prototypes: int,
    none_weight: float = 1,
) -> Fitted:
    """`weights` are the rounds' shares of their class. Each label counts the same in all.

    Rounds whose label is None form a last class, which counts as `none_weight` labels.
    """
    exceptions = import_extra("sklearn.exceptions", "train")
    names = sorted({label for label in labels if label is not None})
    numbers = {name: number for number, name in enumerate([*names, None])}
    classes = np.array([numbers[label] for label in labels])
    weights = weights / np.bincount(classes, weights)[classes]
    weights[classes == len(names)] *= none_weight
    centres = np.average(features, axis=0, weights=weights)
    variances = np.average((features - centres) ** 2, axis=0, weights=weights)
    scales = np.maximum(np.sqrt(variances), _LEAST_SCALE)
    scaling = {"centres": centres.round(3).tolist(), "scales": scales.round(3).tolist()}
    points = [list(quantise_features(row, **scaling)) for row in features.tolist()]
    problem = Problem(np.array(points, float), classes, weights / weights.mean(), prototypes)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", exceptions.ConvergenceWarning)  # as from repeated rounds
        solution = METHODS[method](problem)
    header = {"method": method, "labels": names, "classes": int(classes.max()) + 1}
    header["prototypes"] = len(solution.rows)
    header["reaches"] = [_reach(problem, solution, label) for label in range(len(names))]
    tables = np.concatenate([solution.rows, solution.extra], axis=None).clip(0, 255)
    return header | scaling | solution.header, tables.astype(np.uint8).tobytes()


def _reach(problem: Problem, solution: Solution, label: int) -> list[int]:
    """Where the label's prototypes end, and the square distance within which its rounds lie."""
    mine, rows = problem.classes == label, np.flatnonzero(solution.owners == label)
    distances = cdist(problem.points[mine], solution.rows[rows], "sqeuclidean").min(axis=1)
    weights = problem.weights[mine]
    reach = np.quantile(distances, _REACHED_SHARE, weights=weights, method="inverted_cdf")
    return [int(rows[-1]) + 1, round(max(float(reach), _LEAST_REACH))]
