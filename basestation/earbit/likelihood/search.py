"""From a round's bits to the posterior of each source in it."""

import math

import numpy as np

from earbit.layout import Layout
from earbit.likelihood.grid import Grid, Places
from earbit.likelihood.hearing import LOG_RANGE_PER_DB, WRONG_BITS, Hearing
from earbit.likelihood.posterior import Posterior
from earbit.likelihood.sampler import guess, guess_from, refine
from earbit.likelihood.windows import log_total, windows_of
from earbit.results import Floats, Observation

MAX_GRID_MOTES = 256
# A grid posterior that rests on fewer hypotheses than this is sharper than the grid.
_RESOLVED_HYPOTHESES = 4
# ln likelihood ratios that a further source must reach: to be tried, and to be reported.
_WORTH_TRYING = 2.0
_WORTH_REPORTING = 5.0


class Search:
    def __init__(self, layout: Layout) -> None:
        self._windows = windows_of(layout)
        self.area = self._windows.area
        self._places = Places(self.area) if layout.count <= MAX_GRID_MOTES else None
        self._motes = np.array([1, 1j]) @ self.area.motes
        self._grid: Grid | None = None

    def sources(self, hearing: Hearing, observation: Observation, most: int) -> list[Posterior]:
        """Up to `most` sources, strongest first. Each must explain bits that the others do not."""
        found = [self.one_source(hearing, observation)]
        while len(found) < most and (more := self._one_more(hearing, observation, found)):
            found = more
        return sorted(found, key=lambda source: -source.log_evidence)

    def one_source(self, hearing: Hearing, observation: Observation) -> Posterior:
        rates = observation.firing_rate
        if self._places is None:
            start = self._strongest_window(hearing, observation)
        else:
            rough = self._on_grid(self._places, hearing, observation)
            if rough.weights.dot(rough.weights) < 1 / _RESOLVED_HYPOTHESES:
                return rough
            start = guess_from(hearing, rough)
        return refine(hearing, hearing.evidence(observation, rates), *start)

    def _on_grid(self, places: Places, hearing: Hearing, observation: Observation) -> Posterior:
        rates, offsets_db = observation.firing_rate, observation.offsets_db
        if offsets_db is not None:
            grid = Grid(places, hearing, rates, float(offsets_db.max()))
            return grid.weigh(hearing.evidence(observation, rates))
        if self._grid is None or self._grid.hearing is not hearing or self._grid.rates is not rates:
            self._grid = Grid(places, hearing, rates)
        if observation.loss is None and observation.thresholds_db is None:
            return self._grid.weigh_plain(observation.fired, observation.known)
        return self._grid.weigh(hearing.evidence(observation, rates))

    def _strongest_window(
        self, hearing: Hearing, observation: Observation
    ) -> tuple[Floats, Floats]:
        bits = observation.bits
        scores = self._windows.scores(bits, observation.known, observation.firing_rate + WRONG_BITS)
        x, y, log_range = self._windows.hypothesis(int(scores.argmax()))
        if observation.offsets_db is not None and observation.saturated:
            log_range += LOG_RANGE_PER_DB * float(observation.offsets_db[bits].min())
        return guess(hearing, x, y, log_range)

    def _one_more(
        self, hearing: Hearing, observation: Observation, found: list[Posterior]
    ) -> list[Posterior] | None:
        """The sources refitted along with a new one, if the bits call for it."""
        rates = self._rates_with(hearing, observation, found)
        unexplained = observation.fired & (rates < 0.8)
        if np.count_nonzero(unexplained) < 3:
            return None
        scores = self._windows.scores(unexplained, observation.known, rates + WRONG_BITS)
        best = int(scores.argmax())
        if scores[best] < _WORTH_TRYING:
            return None
        start = guess(hearing, *self._windows.hypothesis(best))
        new = refine(hearing, hearing.evidence(observation, rates), *start)
        if new.log_evidence < _WORTH_TRYING:
            return None
        sources = [*found, new]
        for turn in [*range(len(sources)), *range(len(sources))]:
            rates = self._rates_with(hearing, observation, sources[:turn] + sources[turn + 1 :])
            evidence = hearing.evidence(observation, rates)
            sources[turn] = refine(hearing, evidence, *guess_from(hearing, sources[turn]))
        if min(source.log_evidence for source in sources) < _WORTH_REPORTING:
            return None
        return sources if _distinct(sources) else None

    def _rates_with(
        self, hearing: Hearing, observation: Observation, sources: list[Posterior]
    ) -> Floats:
        """Each mote's chance of firing from its background and these sources."""
        quiet = 1 - observation.firing_rate
        for source in sources:
            reach = np.abs(self._motes - complex(source.x, source.y))
            reach *= hearing.deafness
            reach *= math.exp(-source.log_range)
            reach **= math.exp(hearing.log_slope)
            quiet *= reach / (reach + 1)
        return 1 - quiet


def _distinct(sources: list[Posterior]) -> bool:
    """Whether no source lies within another's range, where it could be an echo or a lobe."""
    return all(
        math.hypot(a.x - b.x, a.y - b.y) > math.exp(max(a.log_range, b.log_range))
        for index, a in enumerate(sources)
        for b in sources[:index]
    )
