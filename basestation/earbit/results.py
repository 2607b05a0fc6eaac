"""What goes into a localizer (`Observation`) and what comes out (`Result`, `Fix`)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

# A circular Gaussian has 95% of its mass within this many standard deviations of its centre.
RADIUS_SIGMAS = math.sqrt(-2 * math.log(0.05))


@dataclass(frozen=True, eq=False)
class Observation:
    """One round. Every array has one entry per mote. `Locator.observe` builds and checks it."""

    fired: Mask
    """The mote's bit was 1. False for an unknown mote."""
    known: Mask
    false_alarm_rate: Floats
    """The chance that the mote fires with no source, at its usual threshold."""
    offsets_db: Floats | None = None
    """How far the mote had raised its threshold. None if no mote had."""
    loss: Floats | None = None
    """The chance that the mote fired but its report was lost. None if no report can be."""
    thresholds_db: Floats | None = None
    """The mote's usual threshold, on any scale that all share. None if they are alike."""

    @cached_property
    def heard(self) -> Mask:
        """The motes that hear something: a mote raises its threshold only while it does."""
        if self.offsets_db is None:
            return self.fired
        return self.fired | (self.known & (self.offsets_db > 0))

    @cached_property
    def bits(self) -> Mask:
        """Plain bits, for methods that know nothing of offsets. False for an unknown mote.

        These are the motes that hear the source or, if most do, the louder third or so.
        """
        known_count = np.count_nonzero(self.known)
        if self.offsets_db is None or 2 * np.count_nonzero(self.heard) <= known_count:
            return self.heard
        # The level lies above the threshold of a mote that fired, and below that of a quiet one.
        level = np.where(self.heard, self.offsets_db + np.where(self.fired, 3.0, -3.0), -np.inf)
        cut = np.sort(level)[-max(1, known_count // 3)]
        louder = level > cut
        return louder if 8 * np.count_nonzero(louder) >= known_count else level >= cut

    @classmethod
    def merge(cls, rounds: Sequence["Observation"]) -> "Observation":
        """Several rounds as one, in which a mote fired if it heard something in any of them."""
        quiet_chance = np.prod([1 - one.false_alarm_rate * one.known for one in rounds], axis=0)
        return cls(
            fired=np.logical_or.reduce([one.heard for one in rounds]),
            known=np.logical_or.reduce([one.known for one in rounds]),
            false_alarm_rate=np.clip(1 - quiet_chance, rounds[-1].false_alarm_rate, 1 - 1e-9),
            loss=rounds[-1].loss,
            thresholds_db=rounds[-1].thresholds_db,
        )


class Cloud(NamedTuple):
    """A fix's whole posterior, which a tracker can multiply by its prediction."""

    points: Floats
    """(M, 2) positions."""
    weights: Floats
    """(M,) probabilities that add up to 1."""
    pitch_m: float
    """Each point stands for a square of this side."""


@dataclass(frozen=True)
class Fix:
    """A position in the layout's frame, and the radius that holds the source 95 times in 100."""

    x: float
    y: float
    radius_m: float
    strength: float = 0.0
    """Orders the fixes of a round. For `bayes`, the log likelihood ratio against no source."""
    outside: bool = False
    """The source seems to lie beyond the motes: trust the direction more than the distance."""
    cloud: Cloud | None = field(default=None, repr=False, compare=False)

    @property
    def covariance(self) -> Floats:
        """The (2, 2) covariance of the position, in square metres."""
        if self.cloud is None:
            return np.eye(2) * (self.radius_m / RADIUS_SIGMAS) ** 2
        points, weights, pitch_m = self.cloud
        away = points - (self.x, self.y)
        return (away.T * weights) @ away + np.eye(2) * pitch_m**2 / 12


class Result:
    """The answer for one round. It may have a detection and no fix.

    `region` can be given as a function, which is called when the region is first read.
    """

    def __init__(
        self,
        detected: bool,
        region: Mask | Callable[[], Mask],
        fixes: Sequence[Fix] = (),
        site_noise: bool = False,
    ) -> None:
        self.detected = detected
        self.fixes = list(fixes)
        self.site_noise = site_noise
        self._region = region

    @property
    def region(self) -> Mask:
        """(N,) True for the motes judged to be near a source."""
        if callable(self._region):
            self._region = self._region()
        return self._region

    def __repr__(self) -> str:
        return f"Result(detected={self.detected}, fixes={self.fixes}, site_noise={self.site_noise})"
