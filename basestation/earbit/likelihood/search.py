"""From a round's bits to the posterior of each source in it."""

import math

import numpy as np

from earbit.layout import Layout
from earbit.likelihood.arrivals import Arrivals
from earbit.likelihood.grid import Grid, Places
from earbit.likelihood.hearing import LOG_RANGE_PER_DB, WRONG_BITS, Hearing
from earbit.likelihood.posterior import Posterior
from earbit.likelihood.sampler import guess, guess_from, guess_from_weights, refine
from earbit.likelihood.windows import windows_of
from earbit.results import Floats, Mask, Observation

MAX_GRID_MOTES = 256
# A grid posterior that rests on fewer hypotheses than this is sharper than the grid.
_RESOLVED_HYPOTHESES = 4
# ln likelihood ratios that a further source must reach: to be tried, and to be reported.
_WORTH_TRYING = 3.0
_WORTH_REPORTING = 5.0
_EXPLAINED = 0.6
_BANG_HEADROOM_DB = 18
_BANG_DRAWS = 512
_FAR_RANGES = 2.2
_LEAST_BACKGROUND = 7
_BACKGROUND_SIGMAS = 3.5


class Search:
    def __init__(self, layout: Layout) -> None:
        self._windows = windows_of(layout)
        self.area = self._windows.area
        self._places = Places(self.area) if layout.count <= MAX_GRID_MOTES else None
        self._motes = np.array([1, 1j]) @ self.area.motes
        self._grid: Grid | None = None

    def sources(self, hearing: Hearing, observation: Observation, most: int) -> list[Posterior]:
        """Up to `most` sources, strongest first. Each must explain bits that the others do not."""
        if observation.saturated:
            hearing = hearing.for_any_range()
        found = [self.one_source(hearing, observation)]
        while len(found) < most and (more := self._one_more(hearing, observation, found)):
            found = more
        return found if len(found) == 1 else sorted(found, key=lambda source: -source.log_evidence)

    def one_source(self, hearing: Hearing, observation: Observation) -> Posterior:
        if self._places is None:
            start = self._strongest_window(observation)
            rates = self._background(observation, self._far_from(*start[0].tolist()))
            return refine(hearing, hearing.evidence(observation, rates), *start)
        grid, rates = self._grid_for(self._places, hearing, observation), observation.firing_rate
        if observation.offsets_db is observation.loss is observation.thresholds_db is None:
            rough = grid.weigh_plain(observation.fired, observation.known)
        else:
            rough = grid.weigh(hearing.evidence(observation, rates))
        rates = self._background(observation, self._far_from(rough.x, rough.y, rough.log_range))
        resolved = rough.weights.dot(rough.weights) < 1 / _RESOLVED_HYPOTHESES
        if resolved and rates is observation.firing_rate:
            return rough
        start = guess_from(rough, self._places.pitch)
        return refine(hearing, hearing.evidence(observation, rates), *start)

    def bang(self, hearing: Hearing, merged: Observation, arrivals: Arrivals) -> Posterior:
        """One short sound, from the motes that it reached and the order in which it did."""
        hearing = hearing.for_any_range()
        evidence = hearing.evidence(merged, merged.firing_rate)
        if self._places is None:
            rough = refine(hearing, evidence, *self._strongest_window(merged))
        else:
            grid = Grid(self._places, hearing, merged.firing_rate, _BANG_HEADROOM_DB)
            rough = grid.weigh(evidence)
        hypotheses = rough.draw(_BANG_DRAWS)
        pitch = rough.cloud.pitch_m / self.area.unit_m
        log_weights = arrivals.log_likelihood(hypotheses[:2], blur=pitch)
        start = guess_from_weights(hypotheses, log_weights, pitch)
        return refine(hearing, evidence, *start, also=arrivals.log_likelihood)

    def _far_from(self, x: float, y: float, log_range: float) -> Mask:
        return np.abs(self._motes - complex(x, y)) > _FAR_RANGES * math.exp(log_range)

    def _background(self, observation: Observation, far: Mask) -> Floats:
        """The firing rates, raised if the motes `far` from any source clearly fire more now.

        Otherwise rain, or stuck motes not yet learnt, would pass for a source of great range.
        """
        rates, fired = observation.firing_rate, np.count_nonzero(far & observation.fired)
        if fired < _LEAST_BACKGROUND:
            return rates
        far = far & observation.known
        usual = rates.dot(far) + WRONG_BITS * np.count_nonzero(far)
        if fired < usual + _BACKGROUND_SIGMAS * math.sqrt(usual):
            return rates
        return rates + (1 - rates) * (fired - usual) / (np.count_nonzero(far) - usual + 1)

    def _grid_for(self, places: Places, hearing: Hearing, observation: Observation) -> Grid:
        rates = observation.firing_rate
        if observation.offsets_db is not None:
            return Grid(places, hearing, rates, float(observation.offsets_db.max()))
        if self._grid is None or self._grid.hearing is not hearing or self._grid.rates is not rates:
            self._grid = Grid(places, hearing, rates)
        return self._grid

    def _strongest_window(self, observation: Observation) -> tuple[Floats, Floats]:
        scores = self._windows.scores_of(observation)
        x, y, log_range = self._windows.hypothesis(int(scores.argmax()))
        if observation.offsets_db is not None and observation.saturated:
            log_range += LOG_RANGE_PER_DB * float(observation.offsets_db[observation.bits].min())
        return guess(x, y, log_range)

    def _one_more(
        self, hearing: Hearing, observation: Observation, found: list[Posterior]
    ) -> list[Posterior] | None:
        """The sources refitted along with a new one, if the bits call for it."""
        scores = self._windows.scores_of(observation)
        for source in found:
            scores = scores * self._windows.apart_from(source.x, source.y, source.log_range)
        if scores[scores.argmax()] < _WORTH_TRYING:
            return None
        rates = self._rates_with(hearing, observation.firing_rate, found)
        unexplained = observation.fired & (rates < _EXPLAINED)
        scores = self._windows.scores(unexplained, observation.known, rates + WRONG_BITS)
        best = int(scores.argmax())
        if scores[best] < _WORTH_TRYING:
            return None
        start = guess(*self._windows.hypothesis(best))
        new = refine(hearing, hearing.evidence(observation, rates), *start)
        if new.log_evidence < _WORTH_TRYING:
            return None
        return self._refitted(hearing, observation, [*found, new])

    def _refitted(
        self, hearing: Hearing, observation: Observation, sources: list[Posterior]
    ) -> list[Posterior] | None:
        """Fit each source in turn given the others. None if one of them is then not needed."""
        far = np.logical_and.reduce([self._far_from(s.x, s.y, s.log_range) for s in sources])
        background = self._background(observation, far)
        for turn in [*range(len(sources)), *range(len(sources))]:
            rates = self._rates_with(hearing, background, sources[:turn] + sources[turn + 1 :])
            evidence = hearing.evidence(observation, rates)
            sources[turn] = refine(hearing, evidence, *guess_from(sources[turn]))
        if min(source.log_evidence for source in sources) < _WORTH_REPORTING:
            return None
        return sources if _distinct(sources) else None

    def _rates_with(self, hearing: Hearing, background: Floats, sources: list[Posterior]) -> Floats:
        """Each mote's chance of firing from its background and these sources."""
        quiet = 1 - background
        for source in sources:
            reach = np.abs(self._motes - complex(source.x, source.y))
            reach *= hearing.deafness
            reach *= math.exp(-source.log_range)
            reach **= hearing.slope
            quiet *= reach / (reach + 1)
        return 1 - quiet


def _distinct(sources: list[Posterior]) -> bool:
    """Whether no source lies within another's range, where it could be an echo or a lobe."""
    return all(
        math.hypot(a.x - b.x, a.y - b.y) > math.exp(max(a.log_range, b.log_range))
        for index, a in enumerate(sources)
        for b in sources[:index]
    )
