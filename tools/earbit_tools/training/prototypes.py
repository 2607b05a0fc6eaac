"""Chooses the few typical rounds that stand for a training set in a mote's memory."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import softmax

from earbit_firmware.detectors.model import FEATURE_STEPS
from earbit_tools.training.examples import Floats

Classes = NDArray[np.intp]

# These three were chosen on held-out folds of ESC-10.
_REFINING_STEPS = 30
_TETHER = 1  # in rounds' worth of loss, for moving a prototype by one standard deviation
_HOPELESS = 0.01  # a round whose own class is less likely than this stops pulling


@dataclass(frozen=True)
class Problem:
    points: Floats  # (rounds, features), as the bytes that a mote computes
    classes: Classes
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


def cluster(problem: Problem) -> tuple[Floats, Classes]:
    """The k-means centres of each class in turn, and the class of each."""
    from sklearn.cluster import KMeans

    centres = [
        KMeans(count, n_init=1, random_state=0).fit(points, sample_weight=weights).cluster_centers_
        for points, weights, count in problem.by_class(problem.prototypes)
    ]
    owners = np.repeat(np.arange(len(centres)), [len(part) for part in centres])
    return np.concatenate(centres).round(), owners


def refine(
    problem: Problem, rows: Floats, owners: Classes, precisions: Floats, biases: Floats
) -> Floats:
    """Move the prototypes so that they tell the classes apart, and do not only resemble them.

    Prototype r claims point x by the softmax of biases[r] - sum(precisions[r] * (x - r)**2) / 2.
    This raises the logarithm of what a point's own class claims, as soft learning vector
    quantisation does.
    """
    points, weights = problem.points, problem.weights / problem.weights.sum()
    tether = _TETHER / len(points)
    is_own = owners == problem.classes[:, None]
    fixed = biases - points**2 @ precisions.T / 2

    def loss(moves: Floats) -> tuple[float, Floats]:
        moved = rows + FEATURE_STEPS * moves.reshape(rows.shape)
        scaled = moved * precisions
        claims = softmax(fixed + points @ scaled.T - (moved * scaled).sum(axis=1) / 2, axis=1)
        own = (claims * is_own).sum(axis=1)
        pulls = claims * (is_own - own[:, None]) * (weights / (own + _HOPELESS))[:, None]
        slopes = precisions * (pulls.sum(axis=0)[:, None] * moved - pulls.T @ points)
        value = tether * moves @ moves - weights @ np.log(own + _HOPELESS)
        return value, 2 * tether * moves + FEATURE_STEPS * slopes.ravel()

    options = {"maxiter": _REFINING_STEPS}
    best = minimize(loss, np.zeros(rows.size), jac=True, method="L-BFGS-B", options=options)
    return np.rint(rows + FEATURE_STEPS * best.x.reshape(rows.shape)).clip(0, 255)
