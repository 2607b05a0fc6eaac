"""The filter behind one track: interacting multiple models (Blom and Bar-Shalom, 1988).

Nothing is known in advance about how fast a source moves, so Kalman filters for several kinds of
motion run side by side, and the fixes decide between them. Time is counted in rounds and the
process noise in units of the fixes' own variance, so neither the unit of length nor the
length of a round matters. A state is (x, y, vx, vy).
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from earbit.model.fixes import LIKELY_SIGMAS, RADIUS_SIGMAS, Fix
from earbit.model.readings import Floats

# One column per model. In standard deviations of a fix: the random step and the acceleration per
# round, and the speed at birth, which the site's size raises for the quickest models. The first
# three have no velocity: they stand still, stroll about and jump.
_WANDER = np.array([0.01, 0.3, 2.0, 0.0, 0.0, 0.0, 0.0])
_ACCELERATION = np.array([0.0, 0.0, 0.0, 0.002, 0.01, 0.05, 0.3])
_FIRST_SPEED = np.array([0.0, 0.0, 0.0, 0.1, 0.3, 1.0, 1.0])
_FIRST_SPEED_IN_EXTENTS = np.array([0.0, 0.0, 0.0, 0.0, 0.0, 0.03, 0.1])
_MODELS = len(_ACCELERATION)
_STATES_A_VELOCITY = _WANDER < 0.1  # standing still is a velocity; strolling is not
_SWITCH_CHANCE = 0.02  # for each round: a source keeps its way of moving for about 50
# The chance that a fix says nothing about where its source is.
_STRAY_CHANCE = 0.02
# A mote's gain or a gap in the layout shifts fix after fix alike, and averaging cannot remove it.
_LEAST_SHARED = 0.02
# The scatter, as a share of the stated variance, at which all is shared and at which none is.
_SHOWN_SHARES = (0.45, 0.95)
# Multiplying fixes that share their error runs to their mode. This share of the way is undone.
_OWN_PULL = 0.3
_MEMORY_FIXES = 20
_PLANE = np.eye(2)


class Correction(NamedTuple):
    """What a filter would become if it took a fix."""

    density: float  # of the fix, given the track, per unit of area
    weights: Floats
    means: Floats
    covariances: Floats


@dataclass
class Motion:
    weights: Floats  # (models,)
    means: Floats  # (models, 4)
    covariances: Floats  # (models, 4, 4)
    fix_variance: float  # per axis, as the recent fixes state it
    scatter: float  # per axis, as the recent fixes show it
    recent: list[tuple[int, float, float]]  # the last two fixes: round, x, y
    count: int = 1

    @classmethod
    def start(cls, number: int, fix: Fix, extent: float) -> "Motion":
        variance = _variance(fix)
        speed = np.maximum(_FIRST_SPEED * math.sqrt(variance), _FIRST_SPEED_IN_EXTENTS * extent)
        covariances = np.zeros((_MODELS, 4, 4))
        covariances[:, :2, :2] = variance * _PLANE
        covariances[:, 2:, 2:] = speed[:, None, None] ** 2 * _PLANE
        means = np.tile([fix.x, fix.y, 0.0, 0.0], (_MODELS, 1))
        weights = np.full(_MODELS, 1 / _MODELS)
        return cls(weights, means, covariances, variance, variance / 2, [(number, fix.x, fix.y)])

    def consider(self, number: int, fix: Fix, extent: float) -> Correction:
        """Predict to round `number` and weigh a fix, which is a mixture of Gaussians."""
        weights, means, covariances = self._predict(number - self.recent[-1][0])
        points, shares, blur = _mixture(fix)
        total = covariances[:, :2, :2] + blur
        inverse = np.linalg.inv(total)
        away = points - means[:, None, :2]
        joint = shares * np.exp(-0.5 * ((away @ inverse) * away).sum(axis=2))
        mass = joint.sum(axis=1) + 1e-300
        joint /= mass[:, None]
        pull = (joint[:, None] @ away)[:, 0]
        square = (away.transpose(0, 2, 1) * joint[:, None]) @ away

        fits = (1 - _STRAY_CHANCE) * mass / (2 * math.pi * np.sqrt(np.linalg.det(total)))
        density = fits + _STRAY_CHANCE / anywhere_m(fix, extent) ** 2
        trust = (fits / density)[:, None]
        pull *= trust
        change = trust[:, None] * (square - total) - pull[:, :, None] * pull[:, None]
        gain = covariances[:, :, :2] @ inverse
        means = means + (gain @ pull[:, :, None])[:, :, 0]
        covariances = covariances + gain @ change @ gain.transpose(0, 2, 1)
        overall = float(weights @ density)
        return Correction(overall, weights * density / overall, means, covariances)

    def accept(self, number: int, fix: Fix, update: Correction) -> None:
        self.weights, self.means = update.weights, update.means
        self.covariances = (update.covariances + update.covariances.transpose(0, 2, 1)) / 2
        self.count += 1
        rate = 1 / min(self.count, _MEMORY_FIXES)
        self.fix_variance += rate * (_variance(fix) - self.fix_variance)
        self.recent.append((number, fix.x, fix.y))
        if len(self.recent) == 3:
            kink = min(self._kink(), 4 * self.fix_variance)
            self.scatter += (kink - self.scatter) / min(self.count - 1, _MEMORY_FIXES)
            del self.recent[0]

    def estimate(self, fix: Fix) -> tuple[list[float], float]:
        """The state after this fix was accepted, and the 95% radius of its position.

        What the fixes state and their scatter does not show is an error that they all share.
        Averaging cannot remove it, so by that share the answer is the fix's own.
        """
        mean = self.weights @ self.means
        spread = ((self.means - mean)[:, :2] ** 2).sum(axis=1)
        variance = self.weights @ (self.covariances[:, 0, 0] + self.covariances[:, 1, 1] + spread)
        mean[2:] /= max(self.weights[_STATES_A_VELOCITY].sum(), 1e-9)
        shown = 0.0 if fix.repeats else self.scatter / self.fix_variance
        shared = float(np.interp(shown, _SHOWN_SHARES, (1, _LEAST_SHARED)))
        as_good = min(2 * self.fix_variance / _variance(fix), 1)  # a vaguer fix has no such say
        mean[:2] += _OWN_PULL * (as_good * shared) ** 3 * ((fix.x, fix.y) - mean[:2])
        own_m = fix.cloud.radii_m(*mean[:2])[0] if fix.cloud else fix.radius_m
        # The radius's long tail, towards places outside, goes first as fresh evidence comes.
        normal = RADIUS_SIGMAS**2 * (
            (1 - shared) * variance / 2 + (shared - shared**3) * self.fix_variance
        )
        return mean.tolist(), math.sqrt(normal + shared**3 * own_m**2)

    def state(self) -> dict[str, Any]:
        arrays = {
            name: getattr(self, name).tolist() for name in ("weights", "means", "covariances")
        }
        return vars(self) | arrays | {"recent": [list(entry) for entry in self.recent]}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Motion":
        arrays = {name: np.array(state[name]) for name in ("weights", "means", "covariances")}
        recent = [tuple(entry) for entry in state["recent"]]
        values: dict[str, Any] = {**state, **arrays, "recent": recent}
        return cls(**values)

    def _predict(self, rounds: int) -> tuple[Floats, Floats, Floats]:
        stay = (1 - _SWITCH_CHANCE) ** rounds
        mixing = (stay * np.eye(_MODELS) + (1 - stay) / _MODELS) * self.weights
        weights = mixing.sum(axis=1)
        mixing /= weights[:, None]
        means = mixing @ self.means
        away = self.means - means[:, None]
        covariances = np.tensordot(mixing, self.covariances, 1)
        covariances += (away.transpose(0, 2, 1) * mixing[:, None]) @ away

        move = np.tile(np.eye(4), (_MODELS, 1, 1))
        move[:, 0, 2] = move[:, 1, 3] = rounds
        move[_ACCELERATION == 0, :, 2:] = 0
        drift = np.kron([[rounds**3 / 3, rounds**2 / 2], [rounds**2 / 2, rounds]], _PLANE)
        noise = np.multiply.outer(_ACCELERATION**2, drift)
        noise[:, :2, :2] += np.multiply.outer(rounds * _WANDER**2, _PLANE)
        covariances = move @ covariances @ move.transpose(0, 2, 1) + self.fix_variance * noise
        return weights, (move @ means[:, :, None])[:, :, 0], covariances

    def _kink(self) -> float:
        """The variance per axis that the middle fix's distance from a straight path implies."""
        (t0, x0, y0), (t1, x1, y1), (t2, x2, y2) = self.recent
        late = (t1 - t0) / (t2 - t0)
        miss = (x1 - x0 - late * (x2 - x0)) ** 2 + (y1 - y0 - late * (y2 - y0)) ** 2
        return miss / 2 / (1 + late**2 + (1 - late) ** 2)


def anywhere_m(fix: Fix, extent: float) -> float:
    """The side of a square that holds any source: the site's, unless the fix reaches beyond it."""
    return max(extent, 4 * fix.radius_m)


def _variance(fix: Fix) -> float:
    """Per axis. A slight chance of a distant source would swamp the covariance, and the radius."""
    sd_m = fix.radius_m / RADIUS_SIGMAS
    if fix.likely_radius_m:
        sd_m = min(sd_m, fix.likely_radius_m / LIKELY_SIGMAS, math.sqrt(fix.covariance.trace() / 2))
    return sd_m**2 + 1e-12


def _mixture(fix: Fix) -> tuple[Floats, Floats, Floats]:
    """A fix as (M, 2) centres and (M,) weights of Gaussians that share a (2, 2) covariance."""
    if fix.cloud is None:
        return np.array([[fix.x, fix.y]]), np.ones(1), _PLANE * _variance(fix)
    points, weights, pitch, _ = fix.cloud
    return points, weights, _PLANE * (pitch / 2) ** 2
