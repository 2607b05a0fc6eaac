"""The posterior of one short sound, from who heard it, how loudly, and when."""

import math

import numpy as np

from earbit.inference.likelihood.area import Area, Singles, singles
from earbit.inference.likelihood.cells import weigh_cells
from earbit.inference.likelihood.hearing import Hearing, log_likelihood
from earbit.inference.likelihood.levels import BANG, Levels
from earbit.inference.observation import Observation
from earbit.inference.timing.arrivals import Arrivals
from earbit.model.fixes import Fix
from earbit.model.readings import Floats
from earbit.physics.ground import SPEED_OF_SOUND_M_S

_MOST_BITS = 256  # bounds the cost on a large site
_RANGE_STEP = 0.35  # in ln range: 3 dB of the bang's level


class BangFit:
    """`times_s` and `widths_s` are as for `Arrivals`, for the fired motes in order."""

    def __init__(
        self, area: Area, heard: Observation, times_s: Floats, widths_s: Floats, window_s: float
    ) -> None:
        self._area = area
        arrivals = Arrivals(area, np.flatnonzero(heard.fired), times_s, widths_s, window_s)
        ears = _Bits(area, heard) if heard.level_db is None else Levels(area, heard, BANG)

        def joint(places: Singles, sides: Singles) -> Singles:
            return ears.log_likelihood(places) + arrivals.log_likelihood(places, sides)

        self._cells = cells = weigh_cells(area, ears.centre, joint)
        self.log_evidence = cells.log_evidence
        untimed = weigh_cells(area, ears.centre, lambda places, _: ears.log_likelihood(places))
        self.log_in_order = cells.log_evidence - untimed.log_evidence
        """The times of arrival from one place, against times at random."""
        self.log_at_once, self.coarseness = arrivals.log_at_once(), arrivals.coarseness
        self.far_chance = cells.far_chance(area)
        self.fitting, start_s = arrivals.fitting(cells.best)
        furthest_m = float(area.distances(*cells.best[:, 0]).max()) * area.unit_m
        self.passed_s = start_s + furthest_m / SPEED_OF_SOUND_M_S
        """When it had passed every mote."""

    def fix(self) -> Fix:
        return self._cells.fix(self._area, None)


class _Bits:
    """Without levels: the likelihood of the bits, over any range."""

    def __init__(self, area: Area, heard: Observation) -> None:
        self.centre = area.motes[:, heard.fired].mean(axis=1, keepdims=True)
        self._area = area
        self._hearing = Hearing.untaught(area, float(heard.firing_rate.mean()))
        evidence = self._hearing.evidence(heard, heard.firing_rate)
        nearest = area.distances(*self.centre[:, 0])[evidence.motes].argsort(kind="stable")
        wanted = nearest[: 3 * np.count_nonzero(heard.fired) + _MOST_BITS // 4]
        self._evidence = evidence.take(wanted[:: math.ceil(len(wanted) / _MOST_BITS)])
        self._reaches = singles(np.exp(np.arange(0, math.log(6 * area.extent), _RANGE_STEP)))

    def log_likelihood(self, places: Singles) -> Singles:
        ranges = self._reaches[:, None] + np.maximum(self._area.outside_by(places), 0)
        hypotheses = np.vstack([np.tile(places, len(ranges)), np.log(ranges).ravel()])
        by_range = log_likelihood(self._hearing, self._evidence, hypotheses).reshape(ranges.shape)
        by_range += np.log(self._reaches[:, None] / ranges / len(ranges))
        return np.logaddexp.reduce(by_range, axis=0)
