"""From a round's bits to the posterior of each source in it."""

import math

import numpy as np

from earbit.inference.likelihood.background import (
    LOG_COST_OF_RAIN,
    background,
    far_from,
    log_evidence,
)
from earbit.inference.likelihood.grid import Grid, Places
from earbit.inference.likelihood.hearing import Hearing
from earbit.inference.likelihood.posterior import Posterior
from earbit.inference.likelihood.sampler import guess, guess_from, refine
from earbit.inference.likelihood.several import one_more
from earbit.inference.likelihood.windows import windows_of
from earbit.inference.observation import Observation
from earbit.model.layout import Layout

MAX_GRID_MOTES = 256  # beyond this, the grid's tables cost more than sampling
# In spacings. Patches of motes far apart would get cells wider than a source's range.
_COARSEST_PITCH = 0.75
# A grid posterior that rests on fewer hypotheses than this is sharper than the grid.
_RESOLVED_HYPOTHESES = 4
# A range beyond this share of the site's diagonal may really be rain.
_VAST = 0.35
_LOUD_HEADROOM_DB = 12


class Search:
    """Uses a grid where the site is small enough, and the sampler where it is not."""

    def __init__(self, layout: Layout) -> None:
        self._windows = windows_of(layout)
        self.area = self._windows.area
        places = Places(self.area) if layout.count <= MAX_GRID_MOTES else None
        self._places = places if places and places.pitch <= _COARSEST_PITCH else None
        self._grid: Grid | None = None

    def sources(self, hearing: Hearing, observation: Observation, most: int) -> list[Posterior]:
        """Up to `most` sources, strongest first."""
        found = [self.one_source(hearing, observation)]
        while len(found) < most and (more := one_more(self._windows, hearing, observation, found)):
            found = more
        return found

    def one_source(self, hearing: Hearing, observation: Observation) -> Posterior:
        found = self._best_fit(hearing, observation)
        vast = found.log_range > math.log(_VAST * self.area.extent) or found.outside > 0.5
        if vast:
            return self._in_rain(hearing, observation, found) or found
        return found

    def _in_rain(
        self, hearing: Hearing, observation: Observation, vast: Posterior
    ) -> Posterior | None:
        """A smaller source in rain, if that explains the bits better than a vast one's fringe."""
        fired, known, usual = observation.fired, observation.known, observation.firing_rate
        wet = np.maximum(usual, 0.8 * np.count_nonzero(fired) / np.count_nonzero(known))
        window = self._windows.hypothesis(int(self._windows.scores(fired, known, wet).argmax()))
        wet = background(observation, far_from(self.area, *window))
        if wet is usual:
            return None
        small = refine(hearing, hearing.evidence(observation, wet), *guess(*window))
        rain = log_evidence(observation, wet) - LOG_COST_OF_RAIN
        return small if small.log_evidence + rain > vast.log_evidence else None

    def _best_fit(self, hearing: Hearing, observation: Observation) -> Posterior:
        if self._places is None:
            start = guess(
                *self._windows.hypothesis(int(self._windows.scores_of(observation).argmax()))
            )
            rates = background(observation, far_from(self.area, *start[0].tolist()))
            return refine(hearing, hearing.evidence(observation, rates), *start)
        rough = self._on_grid(self._places, hearing, observation)
        rates = background(observation, far_from(self.area, rough.x, rough.y, rough.log_range))
        resolved = rough.weights.dot(rough.weights) < 1 / _RESOLVED_HYPOTHESES
        if resolved and rates is observation.firing_rate:
            return rough
        start = guess_from(rough, self._places.pitch)
        return refine(hearing, hearing.evidence(observation, rates), *start)

    def _on_grid(self, places: Places, hearing: Hearing, observation: Observation) -> Posterior:
        """The usual grid is kept. A loud source needs one that goes on to longer ranges."""
        rates = observation.firing_rate
        if 2 * np.count_nonzero(observation.fired) > np.count_nonzero(observation.known):
            grid = Grid(places, hearing, rates, _LOUD_HEADROOM_DB)
            return grid.weigh(hearing.evidence(observation, rates))
        if self._grid is None or self._grid.hearing is not hearing or self._grid.rates is not rates:
            self._grid = Grid(places, hearing, rates)
        if observation.loss is observation.thresholds_db is None:
            return self._grid.weigh_plain(observation.fired, observation.known)
        return self._grid.weigh(hearing.evidence(observation, rates))
