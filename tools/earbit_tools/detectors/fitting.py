"""Fits k-NN, Gaussian-mixture and SVM models with scikit-learn, in the form that a mote reads.

Each sees the features as the bytes that a mote computes, and keeps a bounded number of prototypes,
so that a model's size does not grow with the training set.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earbit.errors import import_extra
from earbit_firmware.detectors.features import FEATURES
from earbit_firmware.detectors.model import FEATURE_STEPS, quantise_features

Floats = NDArray[np.float64]
Fitted = tuple[dict[str, Any], bytes]  # a model file's header and tables

_SVM_GAMMA = 0.5 / (FEATURES * FEATURE_STEPS**2)
_SVM_PENALTY = 300  # C times the number of rounds
_SVM_RIDGE = 0.02  # keeps the weights small enough to be bytes
_NEIGHBOURS = 5
_POINTS_PER_GAUSSIAN = 80
_LEAST_DEVIATION = FEATURE_STEPS / 4


@dataclass(frozen=True)
class _Problem:
    points: Floats
    classes: NDArray[np.intp]
    weights: Floats
    prototypes: int

    def by_class(self, budget: int) -> list[tuple[Floats, Floats, int]]:
        """Each class's points and weights, and its part of the budget, by the root of its size."""
        roots = np.sqrt(np.bincount(self.classes))
        parts = np.maximum(1, budget * roots // roots.sum()).astype(int)
        members = [self.classes == index for index in range(len(roots))]
        return [
            (self.points[mine], self.weights[mine], min(int(part), int(mine.sum())))
            for mine, part in zip(members, parts, strict=True)
        ]


def fit(
    method: str, features: Floats, labels: list[str], weights: Floats, prototypes: int
) -> Fitted:
    """`weights` are the rounds' shares of their clips. Each class counts the same in all."""
    exceptions = import_extra("sklearn.exceptions", "train")
    names, classes = np.unique(labels, return_inverse=True)
    weights = weights / np.bincount(classes, weights)[classes] * len(classes) / len(names)
    centres = features.mean(axis=0).round(3).tolist()
    scales = np.maximum(features.std(axis=0), 0.1).round(3).tolist()
    points = [list(quantise_features(row, centres, scales)) for row in features.tolist()]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", exceptions.ConvergenceWarning)  # as from repeated rounds
        header, tables = METHODS[method](
            _Problem(np.array(points, float), classes, weights, prototypes)
        )
    shared = {"method": method, "labels": names.tolist(), "centres": centres, "scales": scales}
    return shared | header, tables


def _cluster(problem: _Problem) -> tuple[Floats, NDArray[np.intp]]:
    from sklearn.cluster import KMeans

    centres = [
        KMeans(count, n_init=1, random_state=0).fit(points, sample_weight=weights).cluster_centers_
        for points, weights, count in problem.by_class(problem.prototypes)
    ]
    owners = np.repeat(np.arange(len(centres)), [len(part) for part in centres])
    return np.concatenate(centres).round(), owners


def _fit_knn(problem: _Problem) -> Fitted:
    rows, owners = _cluster(problem)
    k = min(_NEIGHBOURS, int(np.bincount(owners).min()))
    return {"prototypes": len(rows), "k": k}, _bytes(rows) + _bytes(owners)


def _fit_svm(problem: _Problem) -> Fitted:
    """An RBF SVM for each class against the rest, confined to the span of the prototypes."""
    from sklearn.metrics.pairwise import rbf_kernel
    from sklearn.svm import LinearSVC

    rows, _ = _cluster(problem)
    values, vectors = np.linalg.eigh(rbf_kernel(rows, gamma=_SVM_GAMMA))
    basis = vectors / np.sqrt(values + _SVM_RIDGE)
    mapped = rbf_kernel(problem.points, rows, _SVM_GAMMA) @ basis
    machine = LinearSVC(C=_SVM_PENALTY / len(mapped), dual=False, tol=1e-3)
    machine.fit(mapped, problem.classes, problem.weights)
    alphas, biases = machine.coef_ @ basis.T, machine.intercept_
    if len(alphas) == 1:
        alphas, biases = np.concatenate([-alphas, alphas]), np.concatenate([-biases, biases])
    step = max(np.abs(alphas).max(), 1e-9) / 127
    stored = np.rint(alphas / step)
    # The rounding shifts each score by much the same amount for any sound; the bias takes it back.
    biases = biases + (alphas - stored * step) @ rbf_kernel(problem.points, rows, _SVM_GAMMA).mean(
        0
    )
    header = {"prototypes": len(rows), "gamma": _SVM_GAMMA, "step": step / 4096, "gain": 4.0}
    return header | {"biases": biases.round(4).tolist()}, _bytes(rows) + _bytes(stored + 128)


def _fit_gmm(problem: _Problem) -> Fitted:
    from sklearn.mixture import GaussianMixture

    means, variances, shares, owners = [], [], [], []
    for owner, (points, _, count) in enumerate(problem.by_class(problem.prototypes // 2)):
        count = min(count, 1 + len(points) // _POINTS_PER_GAUSSIAN)
        mixture = GaussianMixture(
            count, covariance_type="diag", reg_covar=_LEAST_DEVIATION**2, random_state=0
        ).fit(points)
        means.append(mixture.means_)
        variances.append(mixture.covariances_)
        shares.append(mixture.weights_)
        owners += [owner] * count
    # The kernel multiplies a gap by precision / 16, which is here 64 over the deviation.
    precisions = np.rint(1024 / np.sqrt(np.concatenate(variances)))
    biases = np.log(np.concatenate(shares)) + np.log(precisions / 64).sum(axis=1)
    header = {"prototypes": len(owners), "owners": owners, "gamma": 0.5 / 64**2, "gain": 0.25}
    tables = _bytes(np.concatenate(means).round()) + _bytes(precisions)
    return header | {"biases": biases.round(2).tolist()}, tables


def _bytes(values: NDArray[Any]) -> bytes:
    return values.clip(0, 255).astype(np.uint8).tobytes()


METHODS: dict[str, Callable[[_Problem], Fitted]] = {
    "svm": _fit_svm,
    "knn": _fit_knn,
    "gmm": _fit_gmm,
}
