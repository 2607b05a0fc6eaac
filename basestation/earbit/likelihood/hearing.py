"""How a mote answers a source.

A source of range R reaches mote i at distance d with odds

    o = exp(slope * (ln R + gain_i - ln d))

and the mote fires with chance (rate_i + (1 - miss_i) o) / (1 + o). So the chance is a half at
about R, the mote's own firing rate far away, and never 1. Raising a threshold by 6 dB halves
the range. Against no source, either bit then has the likelihood ratio (1 + c o) / (1 + o),
where the contrast c is (1 - miss) / rate for a 1, and miss / (1 - rate) for a 0.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from earbit.likelihood.area import Area, Singles, squared_distances
from earbit.results import Floats, Observation

if TYPE_CHECKING:
    from earbit.likelihood.shading import Shading

LOG_RANGE_PER_DB = math.log(10) / 20
MIN_LOG_RANGE = math.log(0.3)
# No mote is trusted further than this, whatever its false-alarm rate.
WRONG_BITS = 0.01
_SURPRISING_RANGES = 0.05
_MAX_LOG_ODDS = 30.0


class Evidence(NamedTuple):
    """The bits of a round, one row for each."""

    motes: NDArray[np.intp]
    contrast: Singles
    shift: Singles
    """Added to ln R: the mote's gain, less its threshold."""

    def take(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> "Evidence":
        return Evidence(self.motes[rows], self.contrast[rows], self.shift[rows])


@dataclass(frozen=True, eq=False)
class Hearing:
    """What is believed about a site. The range and the slope have log-normal priors."""

    area: Area
    log_range: float
    log_range_sd: float
    log_slope: float
    log_slope_sd: float
    miss: Floats
    gain: Floats
    steepness: Singles | None = None
    """Each mote's slope over the site's, if they differ."""
    shading: "Shading | None" = None

    @classmethod
    def untaught(cls, area: Area) -> "Hearing":
        """Ranges are expected between those too short and too long for the layout to place."""
        span = math.log(max(0.35 * area.extent, 1.0))
        return cls(
            area,
            log_range=span / 2,
            log_range_sd=max(0.45, 0.35 * span),
            log_slope=math.log(3.8),
            log_slope_sd=0.3,
            miss=np.full(area.count, 0.015),
            gain=np.zeros(area.count),
        )

    @cached_property
    def deafness(self) -> Floats:
        """The factor by which each mote's gain seems to stretch distances."""
        return np.exp(-self.gain)

    def log_range_prior(self, log_range: Singles) -> Singles:
        """ln of the prior density, with a flat floor for a source unlike those before it."""
        usual = np.exp(-0.5 * ((log_range - self.log_range) / self.log_range_sd) ** 2)
        usual *= (1 - _SURPRISING_RANGES) / (self.log_range_sd * math.sqrt(2 * math.pi))
        return np.log(usual + _SURPRISING_RANGES / 5)

    def log_place_prior(self, points: Singles) -> Singles:
        flat = self.area.log_prior(points)
        return flat if self.shading is None else self.shading.log_prior(points, flat)

    def log_prior(self, hypotheses: Singles) -> Singles:
        """ln of the prior density of (4, M) hypotheses."""
        slope = (hypotheses[3] - self.log_slope) / self.log_slope_sd
        return (
            self.log_place_prior(hypotheses[:2])
            + self.log_range_prior(hypotheses[2])
            - 0.5 * slope**2
            - math.log(self.log_slope_sd * math.sqrt(2 * math.pi))
        )

    def evidence(self, observation: Observation, rates: Floats) -> Evidence:
        """The rows of the known motes, which without this source would fire at `rates`."""
        motes = np.flatnonzero(observation.known)
        miss, shift = self.miss, self.gain
        if observation.loss is not None:
            miss = miss + (1 - miss) * np.minimum(observation.loss, 0.9)
        if observation.thresholds_db is not None and self.shading is None:
            shift = shift - LOG_RANGE_PER_DB * observation.thresholds_db
        if_quiet, if_fired = contrasts(rates, miss)
        contrast = np.where(observation.fired, if_fired, if_quiet)[motes]
        if observation.offsets_db is None:
            return Evidence(motes, contrast, shift[motes].astype(np.float32))
        # A mote that is quiet at a raised threshold still says that it hears at its usual one.
        capped = np.flatnonzero(observation.heard & ~observation.fired)
        raised = shift - LOG_RANGE_PER_DB * observation.offsets_db
        return Evidence(
            np.concatenate([motes, capped]),
            np.concatenate([contrast, np.sqrt(if_fired[capped])]),
            np.concatenate([raised[motes], shift[capped]], dtype=np.float32),
        )

    def closeness(self, motes: NDArray[np.intp], shift: Singles, points: Singles) -> Singles:
        """(motes, M): gain - ln d, for sources at (2, M) points."""
        closeness = np.log(squared_distances(self.area.motes[:, motes], points))
        closeness *= -0.5
        closeness += shift[:, None]
        if self.shading is not None:
            closeness += self.shading.gain(motes, points)
        return closeness

    def odds(self, motes: NDArray[np.intp], margin: Singles, log_slope: Singles | float) -> Singles:
        """Turn (motes, M) margins, ln R + gain - ln d, into odds. This overwrites them."""
        margin *= np.exp(log_slope, dtype=np.float32)
        if self.steepness is not None:
            margin *= self.steepness[motes, None]
        np.clip(margin, -_MAX_LOG_ODDS, _MAX_LOG_ODDS, out=margin)
        return np.exp(margin, out=margin)

    def odds_of(self, motes: NDArray[np.intp], shift: Singles, hypotheses: Singles) -> Singles:
        """(motes, M) odds under (4, M) hypotheses."""
        margin = self.closeness(motes, shift, hypotheses[:2])
        margin += hypotheses[2]
        return self.odds(motes, margin, hypotheses[3])


def contrasts(rates: Floats, miss: Floats) -> tuple[Singles, Singles]:
    """Each mote's contrast when it is quiet, and when it fires."""
    rates = np.minimum(rates + WRONG_BITS, 1 - miss)
    return (miss / (1 - rates)).astype(np.float32), ((1 - miss) / rates).astype(np.float32)


def log_ratios(odds: Singles, contrast: Singles) -> Singles:
    """(rows, M): each bit's ln likelihood ratio against no source."""
    ratios = odds * contrast[:, None]
    ratios += 1
    ratios /= odds + 1
    return np.log(ratios, out=ratios)
