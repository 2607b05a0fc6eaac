"""The whole posterior on a grid of place and range, for sites of up to a few hundred motes."""

import math
from functools import cached_property

import numpy as np

from earbit.likelihood.area import Area, Singles
from earbit.likelihood.hearing import (
    LOG_RANGE_PER_DB,
    MIN_LOG_RANGE,
    Evidence,
    Hearing,
    contrasts,
    log_ratios,
)
from earbit.likelihood.posterior import Posterior
from earbit.results import Floats, Mask

_MAX_PLACES = 1200
_RANGE_STEP = 0.3


class Places:
    """Square cells over the area, and coarser ones around it."""

    def __init__(self, area: Area) -> None:
        # Half a spacing resolves a typical posterior. A few motes can afford finer cells.
        cells = min(max(4 * area.size, 30_000 / area.count), _MAX_PLACES)
        span = area.high - area.low
        self.pitch = max(math.sqrt(area.size / cells), float(span.max()) / 200)
        inner = _lattice(area.low, area.high, self.pitch)
        inner = inner[:, area.outside_by(inner) < self.pitch]
        coarse = 0.13 * area.extent
        outer = _lattice(area.low - 2 * coarse, area.high + 2 * coarse, coarse)
        beyond = area.outside_by(outer)
        outer = outer[:, (beyond > self.pitch) & (beyond < 2 * coarse)]
        self.points: Singles = np.hstack([inner, outer])
        self.log_sizes = 2 * np.log(
            np.repeat([self.pitch, coarse], [inner.shape[1], outer.shape[1]]), dtype=np.float32
        )
        x, y = self.points.astype(np.float64)
        outside = area.outside_by(self.points) > 0.5
        self.moments = np.array([x, y, x * x + y * y, outside])


class Grid:
    """Every place at every range, under one `Hearing`. It keeps what rounds have in common."""

    def __init__(self, places: Places, hearing: Hearing, rates: Floats, offset_db: float = 0):
        self.places = places
        self.hearing = hearing
        self.rates = rates
        shortest = max(MIN_LOG_RANGE, math.log(places.pitch))
        longest = math.log(0.9 * hearing.area.extent) + LOG_RANGE_PER_DB * offset_db
        self._log_ranges = np.arange(shortest, longest, _RANGE_STEP, dtype=np.float32)
        place_prior = hearing.log_place_prior(places.points) + places.log_sizes
        range_prior = hearing.log_range_prior(self._log_ranges) + math.log(_RANGE_STEP)
        self._log_prior = (range_prior[:, None] + place_prior).ravel()
        self._hypotheses = np.empty((4, len(self._log_prior)), dtype=np.float32)
        self._hypotheses[:2] = np.tile(places.points, len(self._log_ranges))
        self._hypotheses[2] = self._log_ranges.repeat(len(place_prior))
        self._hypotheses[3] = hearing.log_slope
        self._ones = np.ones(len(self._log_ranges), dtype=np.float32)

    def weigh(self, evidence: Evidence) -> Posterior:
        """The posterior for any evidence."""
        ratios = log_ratios(self._odds(evidence), evidence.contrast)
        return self._posterior(ratios.sum(axis=0) + self._log_prior)

    def weigh_plain(self, fired: Mask, known: Mask) -> Posterior:
        """The same for bits with no offsets, loss or thresholds: a sum of rows kept from before."""
        all_quiet, if_quiet, if_fired = self._tables
        log_weights = np.add.reduce(if_fired.compress(fired, axis=0))
        log_weights += all_quiet
        if np.count_nonzero(known) < len(known):
            log_weights -= np.add.reduce(if_quiet.compress(~known, axis=0))
        return self._posterior(log_weights)

    @cached_property
    def _tables(self) -> tuple[Singles, Singles, Singles]:
        """ln weights if all motes are quiet; each mote's part in that; the change if it fires."""
        quiet, fired = contrasts(self.rates, self.hearing.miss)
        motes = np.arange(len(quiet))
        odds = self._odds(Evidence(motes, quiet, self.hearing.gain.astype(np.float32)))
        if_quiet = log_ratios(odds, quiet)
        if_fired = log_ratios(odds, fired)
        if_fired -= if_quiet
        return if_quiet.sum(axis=0) + self._log_prior, if_quiet, if_fired

    def _odds(self, evidence: Evidence) -> Singles:
        closeness = self.hearing.closeness(evidence.motes, evidence.shift, self.places.points)
        margin = closeness[:, None, :] + self._log_ranges[:, None]
        margin = margin.reshape(len(closeness), len(self._log_prior))
        return self.hearing.odds(evidence.motes, margin, self.hearing.log_slope)

    def _posterior(self, log_weights: Singles) -> Posterior:
        peak = log_weights[log_weights.argmax()]
        log_weights -= peak
        # The floor keeps the weights out of the denormal range, where arithmetic crawls.
        weights = np.exp(np.maximum(log_weights, -40, out=log_weights), out=log_weights)
        table = weights.reshape(len(self._ones), -1)
        place_weights = self._ones.dot(table)
        total = float(np.add.reduce(place_weights))
        place_weights /= total
        weights *= 1 / total
        x, y, square, outside = self.places.moments.dot(place_weights).tolist()
        return Posterior(
            self._hypotheses,
            weights,
            place_weights,
            self.places.pitch,
            float(peak) + math.log(total),
            x,
            y,
            max(square - x * x - y * y, 0) + self.places.pitch**2 / 6,
            outside,
            float(weights.dot(self._hypotheses[2])),
        )


def _lattice(low: Singles, high: Singles, pitch: float) -> Singles:
    """(2, P) centres of the square cells that cover a box."""
    counts = np.ceil((high - low) / pitch)
    axes = [
        middle + pitch * (np.arange(count) - (count - 1) / 2)
        for middle, count in zip((low + high) / 2, counts, strict=True)
    ]
    return np.array(np.meshgrid(*axes), dtype=np.float32).reshape(2, -1)
