"""The posterior around one peak, by adaptive importance sampling.

A fixed set of well-spread points is laid over a Gaussian guess and weighed, and the guess moves
to the weighted points, until enough of them carry weight. Nothing is random, and the cost does
not depend on how sharp the peak is.
"""

import math
from statistics import NormalDist

import numpy as np

from earbit.inference.likelihood.area import Singles
from earbit.inference.likelihood.hearing import (
    MAX_LOG_RANGE,
    MIN_LOG_RANGE,
    Evidence,
    Hearing,
    log_likelihood,
)
from earbit.inference.likelihood.posterior import Posterior
from earbit.model.fixes import Cloud
from earbit.model.readings import Floats

_POINTS = 128  # a round's cost is in proportion
_MAX_PASSES = 12  # about three are usual
_MAX_FLATTENINGS = 30  # enough to flatten any weights
_FAINT_RANGES = 3.0  # beyond this, a bit hardly bears on the position
_WIDENING = 1.35  # of the guess, so that the points cover the posterior's tails
_ENOUGH_POINTS = 30  # the mean is then within a fifth of a standard deviation
_MIN_POINTS = 10  # for a covariance in three dimensions
_LEAST_SPREAD = np.diag([0.03, 0.03, 0.003]) ** 2


def _normal_points(count: int) -> Floats:
    """(3, count) points of a standard normal: an additive recurrence, and its mirror image."""
    steps = 1.2207440846057596 ** -np.arange(1.0, 4.0)  # the root of x^4 = x + 1
    uniform = (0.5 + np.outer(steps, np.arange(1, count // 2 + 1))) % 1
    half = np.vectorize(NormalDist().inv_cdf)(uniform)
    return np.hstack([half, -half])


_NORMAL = _normal_points(_POINTS)
_LOG_SHARE = 0.5 * (_NORMAL**2).sum(axis=0) + 1.5 * math.log(2 * math.pi) - math.log(_POINTS)


def refine(
    hearing: Hearing,
    evidence: Evidence,
    mean: Floats,
    covariance: Floats,
) -> Posterior:
    """The posterior near a guess: a (3,) hypothesis and its (3, 3) covariance."""
    for _ in range(_MAX_PASSES):
        root = _WIDENING * np.linalg.cholesky(covariance + _LEAST_SPREAD)
        hypotheses = (root @ _NORMAL + mean[:, None]).astype(np.float32)
        hypotheses[2].clip(MIN_LOG_RANGE - 2, MAX_LOG_RANGE + 2, out=hypotheses[2])
        near = _within_reach(hearing, evidence, mean, covariance)
        log_weights = _LOG_SHARE + log_likelihood(hearing, near, hypotheses)
        log_weights += hearing.log_prior(hypotheses)
        peak = log_weights.max()
        weights, in_play = _tempered(log_weights - peak)
        mean, covariance = _moments(hypotheses, weights)
        if in_play >= _ENOUGH_POINTS:
            break
    variance = float(covariance[0, 0] + covariance[1, 1])
    area = hearing.area
    return Posterior(
        hypotheses,
        weights.astype(np.float32),
        Cloud(area.to_metres(hypotheses[:2]), weights, 0.5 * math.sqrt(variance) * area.unit_m),
        float(peak) + math.log(np.exp(log_weights - peak).sum() * root.diagonal().prod()),
        float(mean[0]),
        float(mean[1]),
        float(mean[2]),
        variance * (1 + 1 / max(in_play, _MIN_POINTS)),
        area.is_outside(hypotheses[:2]),
    )


def guess(x: float, y: float, log_range: float) -> tuple[Floats, Floats]:
    """A start for `refine` from the window that holds the source."""
    spread = 0.17 * math.exp(log_range) + 0.25
    return np.array([x, y, log_range]), np.diag([spread, spread, 0.18]) ** 2


def guess_from(rough: Posterior, pitch: float = 0.0) -> tuple[Floats, Floats]:
    """A start for `refine` from a posterior that had other evidence, or cells of this pitch."""
    return _moments(rough.hypotheses, rough.weights, pitch)


def _moments(
    hypotheses: Singles, weights: Floats | Singles, pitch: float = 0.0
) -> tuple[Floats, Floats]:
    mean = (hypotheses @ weights).astype(np.float64)
    away = hypotheses - mean[:, None]
    covariance = (away * weights) @ away.T
    if pitch:
        covariance += np.diag([0.4 * pitch, 0.4 * pitch, 0.1]) ** 2
    return mean, covariance


def _tempered(log_weights: Floats) -> tuple[Floats, float]:
    """Weights flattened until enough points count, and how many counted before that."""
    counts = []
    for flattening in 0.6 ** np.arange(_MAX_FLATTENINGS):
        weights = np.exp(flattening * log_weights)
        weights /= weights.sum()
        counts.append(1 / float(weights @ weights))
        if counts[-1] >= _MIN_POINTS:
            break
    return weights, counts[0]


def _within_reach(hearing: Hearing, evidence: Evidence, mean: Floats, spread: Floats) -> Evidence:
    """Leave out the motes that are too far away to hear any likely hypothesis."""
    if len(evidence.motes) < 128:
        return evidence
    x, y, log_range = mean.tolist()
    log_reach = log_range + math.sqrt(spread[2, 2]) + math.log(_FAINT_RANGES)
    reach = np.exp(np.maximum(evidence.shift, 0) + min(log_reach, MAX_LOG_RANGE))
    reach += math.sqrt(spread[0, 0] + spread[1, 1])
    away = hearing.area.motes.take(evidence.motes, axis=1) - np.array([[x], [y]], np.float32)
    away *= away
    return evidence.take((np.sqrt(away[0] + away[1]) < reach).nonzero()[0])
