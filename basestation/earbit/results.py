"""What goes into a localizer (`Observation`) and what comes out (`Result`, `Fix`)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from earbit_protocol.ladder import ladder_offset_db

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

# A circular Gaussian has 95% of its mass within this many standard deviations of its centre.
RADIUS_SIGMAS = math.sqrt(-2 * math.log(0.05))
_LADDER_STEP_DB = ladder_offset_db(2) - ladder_offset_db(1)


@dataclass(eq=False)
class Observation:
    """One round. Every array has one entry per mote. `Locator.observe` builds and checks it."""

    fired: Mask
    """The mote's bit was 1. False for an unknown mote."""
    known: Mask
    false_alarm_rate: Floats
    """The chance that the mote fires with no source, at its usual threshold."""
    firing_rate: Floats
    """The same as measured: higher for a mote that chatters."""
    offsets_db: Floats | None = None
    """How far the mote had raised its threshold. None if no mote had."""
    loss: Floats | None = None
    """The chance that the mote fired but its report was lost. None if no report can be."""
    thresholds_db: Floats | None = None
    """The mote's usual threshold, on any scale that all share. None if they are alike."""
    ceilings_db: Floats | None = None
    """The offset at which the mote was quiet a moment ago, or 0. Only given with `offsets_db`."""

    @property
    def heard(self) -> Mask:
        """The motes that hear something: a mote raises its threshold only while it does."""
        if self.offsets_db is None:
            return self.fired
        raised = self.known & (self.offsets_db > 0)
        usual = self.firing_rate.dot(self.known & ~raised)
        going_on = (self.fired & raised).any() or self.fired.sum() > 2 + usual + 3 * math.sqrt(
            usual
        )
        # Once the sound has ended, they are only on their way back down.
        return self.fired | raised if going_on else self.fired

    @property
    def saturated(self) -> bool:
        """Most motes hear something, and raised thresholds tell the louder ones apart."""
        if self.offsets_db is None:
            return False
        raised = self.heard & (self.offsets_db > 0)
        return bool(raised.any() and 3 * self.heard.sum() > 2 * self.known.sum())

    @property
    def bounds_db(self) -> tuple[Floats, Floats]:
        """Between which offsets each level seems to lie. Infinite where the ladder gives no bound.

        A mote that is quiet at a raised threshold got there by firing one step lower.
        """
        offsets_db = np.zeros(len(self.fired)) if self.offsets_db is None else self.offsets_db
        below_db = np.where(offsets_db > ladder_offset_db(1), offsets_db - _LADDER_STEP_DB, 0)
        above_db = np.zeros(len(self.fired)) if self.ceilings_db is None else self.ceilings_db
        return (
            np.where(self.fired, offsets_db, np.where(self.heard, below_db, -np.inf)),
            np.where(self.fired, np.where(above_db > offsets_db, above_db, np.inf), offsets_db),
        )

    @property
    def levels_db(self) -> Floats:
        """A guess at each level over the usual threshold."""
        low, high = self.bounds_db
        low = np.where(np.isfinite(low), low, -_LADDER_STEP_DB)
        return (low + np.where(np.isfinite(high), high, low + 2 * _LADDER_STEP_DB)) / 2

    @property
    def bits(self) -> Mask:
        """Plain bits, for methods that know nothing of offsets. False for an unknown mote.

        These are the motes that hear the source or, on a saturated site, the louder third or so.
        """
        if not self.saturated:
            return self.heard
        known_count = np.count_nonzero(self.known)
        levels = np.where(self.heard, self.levels_db, -np.inf)
        cut = np.sort(levels)[-max(1, int(known_count) // 3)]
        louder = levels > cut
        return louder if 8 * np.count_nonzero(louder) >= known_count else levels >= cut

    @classmethod
    def merge(cls, rounds: Sequence["Observation"]) -> "Observation":
        """Several rounds as one, in which a mote fired if it heard something in any of them."""
        known = np.array([one.known for one in rounds])
        chances = np.maximum(known.sum(axis=0), 1)
        last = rounds[-1]
        return cls(
            fired=np.logical_or.reduce([one.heard for one in rounds]),
            known=np.logical_or.reduce(known),
            false_alarm_rate=np.minimum(1 - (1 - last.false_alarm_rate) ** chances, 0.999),
            firing_rate=np.minimum(1 - (1 - last.firing_rate) ** chances, 0.999),
            loss=last.loss,
            thresholds_db=last.thresholds_db,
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
    range_m: float | None = None
    """How far away half of the motes hear the source, if the method can tell."""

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
