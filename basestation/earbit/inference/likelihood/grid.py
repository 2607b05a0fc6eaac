"""The whole posterior on a grid of place and range, for sites of up to a few hundred motes."""

import math
from functools import cached_property

import numpy as np

from earbit.inference.likelihood.area import Area, Singles
from earbit.inference.likelihood.cells import tile
from earbit.inference.likelihood.hearing import (
    LOG_RANGE_PER_DB,
    MIN_LOG_RANGE,
    OUTSIDE_WEIGHT,
    Evidence,
    Hearing,
    contrasts,
    log_likelihood,
    ratios,
)
from earbit.inference.likelihood.posterior import Posterior
from earbit.inference.likelihood.rows import RowSums
from earbit.model.fixes import Cloud
from earbit.model.readings import Floats, Mask

_MAX_PLACES = 1200  # bounds the cost of a round
_RANGE_STEP = 0.34  # in ln range: 3 dB of the source's level
_LOG_LOUDER = math.log(0.3)  # of sources outside, those that are louder than the usual ones
_STEEPEST = 5  # times the usual slope; more would overflow
_OUTSIDE_EXTENTS = 6  # from further out, bits cannot tell one place from another


class Places:
    """Square cells over the area, and coarser ones around it."""

    def __init__(self, area: Area) -> None:
        # Half a spacing resolves a typical posterior. A few motes can afford finer cells.
        cells = min(max(4 * area.size, 30_000 / area.count), _MAX_PLACES)
        span = area.high - area.low
        self.pitch = max(math.sqrt(area.size / cells), float(span.max()) / 200)
        inner = _lattice(area.low, area.high, self.pitch)
        inner = inner[:, area.outside_by(inner) < self.pitch]
        reach = min(area.far, _OUTSIDE_EXTENTS * area.extent)
        outer, sides = tile(2 * (area.extent + reach), lambda at: self._outer_side(area, at))
        beyond = area.outside_by(outer)
        kept = (beyond > self.pitch) & (beyond < reach)
        self.points: Singles = np.hstack([inner, outer[:, kept]])
        sides = np.concatenate([np.full(inner.shape[1], self.pitch), sides[kept]])
        self.log_sizes = 2 * np.log(sides, dtype=np.float32)
        self.gaps = np.maximum(area.outside_by(self.points), 0)
        self.beyond = area.is_outside(self.points)
        self.metres = area.to_metres(self.points)
        self.metres.flags.writeable = False
        x, y = self.points.astype(np.float64)
        self.moments = np.array([x, y, x * x + y * y])

    def _outer_side(self, area: Area, centres: Singles) -> Singles:
        return np.maximum(
            0.8 * np.abs(area.outside_by(centres)), max(2.5 * self.pitch, 0.13 * area.extent)
        )


class Grid:
    """Every place at every range, under one `Hearing`. It keeps what rounds have in common."""

    def __init__(self, places: Places, hearing: Hearing, rates: Floats, offset_db: float = 0):
        self.places = places
        self.hearing = hearing
        self.rates = rates
        shortest = max(MIN_LOG_RANGE, math.log(places.pitch))
        longest = math.log(0.8 * hearing.area.extent) + LOG_RANGE_PER_DB * offset_db
        # A source outside is heard only if its range reaches this far into the site.
        reaches = np.exp(np.arange(shortest, longest, _RANGE_STEP, dtype=np.float32))[:, None]
        ranges = reaches + places.gaps
        place_prior = hearing.area.log_prior(places.points, OUTSIDE_WEIGHT) + places.log_sizes
        usual = hearing.log_range_prior(np.log(ranges)) + np.log(reaches / ranges)
        louder = hearing.log_range_prior(np.log(reaches)) + np.where(
            places.beyond, _LOG_LOUDER, -99
        )
        range_prior = np.logaddexp(usual, louder, dtype=np.float32) + math.log(_RANGE_STEP)
        self._log_prior = (range_prior + place_prior).ravel()
        self._hypotheses = np.empty((4, len(self._log_prior)), dtype=np.float32)
        self._hypotheses[:2] = np.tile(places.points, len(reaches))
        self._hypotheses[2] = np.log(ranges).ravel()
        # Over open ground, a distant source's hearing ends about as sharply as a near one's.
        self._hypotheses[3] = np.where(
            places.beyond, np.minimum(ranges / reaches, _STEEPEST), 1
        ).ravel()
        self._ones = np.ones(len(self._log_prior), dtype=np.float32)
        self._each_range = self._ones[: len(reaches)]

    def weigh(self, evidence: Evidence) -> Posterior:
        """The posterior for any evidence."""
        log_weights = log_likelihood(self.hearing, evidence, self._hypotheses)
        return self._posterior(log_weights + self._log_prior)

    def weigh_plain(self, fired: Mask, known: Mask) -> Posterior:
        """The same for bits with no offsets, loss or thresholds: a sum of rows kept from before."""
        all_quiet, if_quiet, if_fired = self._tables
        log_weights = if_fired.total(fired)
        log_weights += all_quiet
        if np.count_nonzero(known) < len(known):
            log_weights -= if_quiet.total(~known)
        return self._posterior(log_weights)

    @cached_property
    def _tables(self) -> tuple[Singles, RowSums, RowSums]:
        """ln weights if all motes are quiet; each mote's part in that; the change if it fires."""
        quiet, fired = contrasts(self.rates, self.hearing.miss)
        gain = self.hearing.gain.astype(np.float32)
        faintness = self.hearing.faintness(np.arange(len(gain)), gain, self._hypotheses)
        if_quiet = np.log(ratios(faintness.copy(), quiet))
        if_fired = np.log(ratios(faintness, fired), out=faintness)
        if_fired -= if_quiet
        return if_quiet.sum(axis=0) + self._log_prior, RowSums(if_quiet), RowSums(if_fired)

    def _posterior(self, log_weights: Singles) -> Posterior:
        peak = log_weights[log_weights.argmax()]
        log_weights -= peak
        # The floor keeps the weights out of the denormal range, where arithmetic crawls.
        weights = np.exp(np.maximum(log_weights, -40, out=log_weights), out=log_weights)
        total = float(weights.dot(self._ones))
        weights *= 1 / total
        place_weights = self._each_range.dot(weights.reshape(len(self._each_range), -1))
        place_weights = place_weights.astype(np.float64)
        x, y, square = self.places.moments.dot(place_weights).tolist()
        pitch = self.places.pitch
        return Posterior(
            self._hypotheses[:3],
            weights,
            Cloud(self.places.metres, place_weights, pitch * self.hearing.area.unit_m),
            float(peak) + math.log(total),
            x,
            y,
            float(weights.dot(self._hypotheses[2])),
            max(square - x * x - y * y, 0) + pitch**2 / 6,
            self.places.beyond,
        )


def _lattice(low: Singles, high: Singles, pitch: float) -> Singles:
    """(2, P) centres of the square cells that cover a box."""
    counts = np.ceil((high - low) / pitch)
    axes = [
        middle + pitch * (np.arange(count) - (count - 1) / 2)
        for middle, count in zip((low + high) / 2, counts, strict=True)
    ]
    return np.array(np.meshgrid(*axes), dtype=np.float32).reshape(2, -1)
