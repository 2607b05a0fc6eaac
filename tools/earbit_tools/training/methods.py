"""Fits k-NN, Gaussian-mixture and SVM models with scikit-learn, in the form that a mote reads.

Each keeps a bounded number of prototypes, so that a model's size does not grow with the training
set. Widths and penalties were chosen on held-out folds of ESC-10.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earbit_firmware.detectors.features import FEATURES
from earbit_firmware.detectors.model import FEATURE_STEPS
from earbit_tools.training.examples import Floats
from earbit_tools.training.prototypes import Classes, Problem, cluster, refine

# A kernel as wide as one standard deviation in every feature.
_SVM_GAMMA = 0.5 / (FEATURES * FEATURE_STEPS**2)
_SVM_PENALTY = 3000  # C times the number of rounds
_SVM_RIDGE = 0.02  # keeps the weights small enough to be bytes
_NEIGHBOURS = 5  # more smooth the vote, and blur a label that has few prototypes
_NEIGHBOURHOOD = 2 * FEATURE_STEPS  # the width of the smooth vote that `refine` improves
_POINTS_PER_GAUSSIAN = 40  # so that each has enough rounds to estimate its variances
_LEAST_DEVIATION = FEATURE_STEPS / 2
_GMM_TEMPER = 0.15  # features are far from independent, so a likelihood overstates its case


@dataclass(frozen=True)
class Solution:
    header: dict[str, Any]
    rows: Floats  # the prototypes, class by class
    owners: Classes
    extra: NDArray[Any]  # the method's own table


def _telling_centres(problem: Problem) -> tuple[Floats, Classes]:
    rows, owners = cluster(problem)
    precisions = np.full(rows.shape, _NEIGHBOURHOOD**-2)
    return refine(problem, rows, owners, precisions, np.zeros(len(rows))), owners


def _fit_knn(problem: Problem) -> Solution:
    rows, owners = _telling_centres(problem)
    return Solution({"k": min(_NEIGHBOURS, int(np.bincount(owners).min()))}, rows, owners, owners)


def _fit_svm(problem: Problem) -> Solution:
    """An RBF SVM for each class against the rest, confined to the span of the prototypes."""
    rows, owners = _telling_centres(problem)
    alphas, biases = _solve_svm(problem, rows)
    step = max(np.abs(alphas).max(), 1e-9) / 127
    stored = np.rint(alphas / step)
    # The rounding shifts each score by much the same amount for any sound; the bias takes it back.
    biases += (alphas - stored * step) @ _kernel(problem.points, rows).mean(axis=0)
    header = {"gamma": _SVM_GAMMA, "step": step / 4096, "gain": 4.0}
    return Solution(header | {"biases": biases.round(4).tolist()}, rows, owners, stored + 128)


def _kernel(points: Floats, rows: Floats) -> Floats:
    from sklearn.metrics.pairwise import rbf_kernel

    return rbf_kernel(points, rows, _SVM_GAMMA)


def _solve_svm(problem: Problem, rows: Floats) -> tuple[Floats, Floats]:
    """The weights, (classes, rows), and each class's bias."""
    from sklearn.svm import LinearSVC

    values, vectors = np.linalg.eigh(_kernel(rows, rows))
    basis = vectors / np.sqrt(values + _SVM_RIDGE)
    machine = LinearSVC(C=_SVM_PENALTY / len(problem.points), dual=False, tol=1e-3)
    machine.fit(_kernel(problem.points, rows) @ basis, problem.classes, problem.weights)
    alphas, biases = machine.coef_ @ basis.T, machine.intercept_
    if len(alphas) == 1:
        return np.concatenate([-alphas, alphas]), np.concatenate([-biases, biases])
    return alphas, biases


def _fit_gmm(problem: Problem) -> Solution:
    mixtures = [_mixture(*part) for part in problem.by_class(problem.prototypes // 2)]
    means, variances, shares = (np.concatenate(parts) for parts in zip(*mixtures, strict=True))
    owners = np.repeat(np.arange(len(mixtures)), [len(parts[0]) for parts in mixtures])
    # The kernel multiplies a gap by a table's byte / 16, which is here 64 over the deviation.
    table = np.rint(1024 / np.sqrt(variances))
    biases = np.log(shares) + np.log(table / 64).sum(axis=1)
    rows = refine(problem, means, owners, _GMM_TEMPER / variances, _GMM_TEMPER * biases)
    header = {"owners": owners.tolist(), "gamma": 0.5 / 64**2, "gain": 0.25}
    return Solution(header | {"biases": biases.round(2).tolist()}, rows, owners, table)


def _mixture(points: Floats, weights: Floats, most: int) -> tuple[Floats, Floats, Floats]:
    """Means, variances and shares. Points are repeated, because the fit takes no weights."""
    from sklearn.mixture import GaussianMixture

    count = min(most, 1 + len(points) // _POINTS_PER_GAUSSIAN)
    ends = np.cumsum(weights) / weights.sum()
    picks = np.searchsorted(ends, (np.arange(2 * len(points)) + 0.5) / (2 * len(points)))
    mixture = GaussianMixture(
        count, covariance_type="diag", reg_covar=_LEAST_DEVIATION**2, random_state=0
    ).fit(points[picks])
    return mixture.means_, mixture.covariances_, mixture.weights_


METHODS: dict[str, Callable[[Problem], Solution]] = {
    "svm": _fit_svm,
    "knn": _fit_knn,
    "gmm": _fit_gmm,
}
