"""The posterior around one peak, by adaptive importance sampling.

A fixed set of well-spread points is laid over a Gaussian guess and weighed, and the guess moves
to the weighted points, until enough of them carry weight. Nothing is random, and the cost does
not depend on how sharp the peak is.
"""

import math
from statistics import NormalDist

import numpy as np

from earbit.likelihood.area import Singles
from earbit.likelihood.hearing import Evidence, Hearing, log_ratios
from earbit.likelihood.posterior import Posterior
from earbit.results import Floats

_POINTS = 192
_MAX_PASSES = 12
_WIDENING = 1.35
_ENOUGH_POINTS = 24
_MIN_POINTS = 14
_LEAST_SPREAD = np.diag([0.03, 0.03, 0.003, 0.03]) ** 2


def _normal_points(count: int) -> Floats:
    """(4, count) points of a standard normal: an additive recurrence, and its mirror image."""
    steps = 1.1673039782614187 ** -np.arange(1.0, 5.0)  # the root of x^5 = x + 1
    uniform = (0.5 + np.outer(steps, np.arange(1, count // 2 + 1))) % 1
    half = np.vectorize(NormalDist().inv_cdf)(uniform)
    return np.hstack([half, -half])


_NORMAL = _normal_points(_POINTS)
_LOG_SHARE = 0.5 * (_NORMAL**2).sum(axis=0) + 2 * math.log(2 * math.pi) - math.log(_POINTS)


def refine(hearing: Hearing, evidence: Evidence, mean: Floats, covariance: Floats) -> Posterior:
    """The posterior near a guess: a (4,) hypothesis and its (4, 4) covariance."""
    for _ in range(_MAX_PASSES):
        root = _WIDENING * np.linalg.cholesky(covariance + _LEAST_SPREAD)
        hypotheses = (root @ _NORMAL + mean[:, None]).astype(np.float32)
        near = _within_reach(hearing, evidence, mean, covariance)
        odds = hearing.odds_of(near.motes, near.shift, hypotheses)
        log_weights = _LOG_SHARE + log_ratios(odds, near.contrast).sum(axis=0)
        log_weights += hearing.log_prior(hypotheses)
        peak = log_weights.max()
        weights, in_play = _tempered(log_weights - peak)
        mean = hypotheses @ weights
        away = hypotheses - mean[:, None]
        covariance = (away * weights) @ away.T
        if in_play >= _ENOUGH_POINTS:
            break
    variance = float(covariance[0, 0] + covariance[1, 1])
    singles = weights.astype(np.float32)
    return Posterior(
        hypotheses,
        singles,
        singles,
        0.5 * math.sqrt(variance),
        peak + math.log(np.exp(log_weights - peak).sum() * root.diagonal().prod()),
        float(mean[0]),
        float(mean[1]),
        variance * (1 + 1 / max(in_play, _MIN_POINTS)),
        float(weights @ (hearing.area.outside_by(hypotheses[:2]) > 0.5)),
        float(mean[2]),
    )


def guess(hearing: Hearing, x: float, y: float, log_range: float) -> tuple[Floats, Floats]:
    """A start for `refine` from a rough place and range."""
    spread = 0.25 * math.exp(log_range) + 0.25
    return (
        np.array([x, y, log_range, hearing.log_slope]),
        np.diag([spread, spread, 0.25, hearing.log_slope_sd]) ** 2,
    )


def guess_from(hearing: Hearing, rough: Posterior) -> tuple[Floats, Floats]:
    """A start for `refine` from a posterior that was too coarse, or that had other evidence."""
    mean = (rough.hypotheses @ rough.weights).astype(np.float64)
    away = rough.hypotheses - mean[:, None]
    blur = np.array([0.4 * rough.pitch, 0.4 * rough.pitch, 0.08, 0.7 * hearing.log_slope_sd])
    return mean, (away * rough.weights) @ away.T + np.diag(blur**2)


def _tempered(log_weights: Floats) -> tuple[Floats, float]:
    """Weights flattened until enough points count, and how many counted before that."""
    counts = []
    while True:
        weights = np.exp(log_weights)
        weights /= weights.sum()
        counts.append(1 / float(weights @ weights))
        if counts[-1] >= _MIN_POINTS:
            return weights, counts[0]
        log_weights = 0.6 * log_weights


def _within_reach(hearing: Hearing, evidence: Evidence, mean: Floats, spread: Floats) -> Evidence:
    """Leave out the motes that are too far away to hear any likely hypothesis."""
    if len(evidence.motes) < 128:
        return evidence
    log_reach = mean[2] + math.sqrt(spread[2, 2]) + 3.2 / math.exp(mean[3])
    reach = np.exp(np.minimum(log_reach + np.maximum(evidence.shift, 0), 30))
    reach += math.sqrt(spread[0, 0] + spread[1, 1])
    x, y = hearing.area.motes[:, evidence.motes]
    return evidence.take((x - mean[0]) ** 2 + (y - mean[1]) ** 2 < reach**2)
