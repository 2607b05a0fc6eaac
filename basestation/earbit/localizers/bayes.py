"""The default method: Red-S's region, and positions from the likelihood of all the bits."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from earbit.layout import Layout
from earbit.likelihood.arrivals import Arrivals
from earbit.likelihood.hearing import Hearing
from earbit.likelihood.learning import Learner
from earbit.likelihood.posterior import Posterior
from earbit.likelihood.search import Search
from earbit.localizers.base import Localizer
from earbit.options import Options
from earbit.results import Fix, Mask, Observation, Result

if TYPE_CHECKING:
    from earbit.localizers.red_s import RedS

# The 95% radius over the posterior's root mean square error. For a round Gaussian it is 1.73, but
# the model allows for more wrong bits than most sites have.
_RADIUS_PER_RMS = 1.62
# The prior is so much against a source outside that this chance is already good evidence.
_OUTSIDE_CHANCE = 0.02
# The hedge is whole up to the first number of known motes, and gone at the second.
_FEW_MOTES = (30, 45)
_HEDGE = 0.5


class Bayes(Localizer):
    """Each fix is the posterior mean over position, range and the slope of the hearing curve."""

    uses_firing_rates = True

    def __init__(self, layout: Layout, options: Options) -> None:
        super().__init__(layout, options)
        self._search = Search(layout)
        self._area = self._search.area
        hearing = Hearing.untaught(self._area, options.false_alarm_rate)
        if options.calibration is not None:
            hearing = options.calibration.apply(hearing, layout)
        self._learner = Learner(hearing)

    def locate(self, observation: Observation) -> Result:
        hearing = self._learner.hearing
        sources = self._search.sources(hearing, observation, self.options.max_sources)
        if len(sources) == 1 and observation.offsets_db is None:
            self._learner.learn(observation, sources[0])
            if self.options.calibration is None:
                sources = [self._hedged(sources[0], observation)]
        return Result(True, lambda: self._region(observation), [self._fix(s) for s in sources])

    def locate_event(self, observations: Sequence[Observation]) -> Result:
        merged = Observation.merge(observations)
        if not merged.fired.any():
            return Result(False, merged.fired)
        arrivals = Arrivals(self._area, observations, self.options.round_s)
        source = self._search.bang(self._learner.hearing, merged, arrivals)
        return Result(True, lambda: self._region(merged), [self._fix(source)])

    def state(self) -> dict[str, Any]:
        return self._learner.state()

    def restore(self, state: dict[str, Any]) -> None:
        self._learner.restore(state)

    def _hedged(self, source: Posterior, observation: Observation) -> Posterior:
        """Among few motes, move the fix part of the way to the centroid of those that heard it.

        So few bits cannot show where the model is wrong, and on real ground it always is. The two
        estimates err differently, and their mean beats both.
        """
        few, many = _FEW_MOTES
        doubt = min((many - np.count_nonzero(observation.known)) / (many - few), 1)
        if doubt <= 0:
            return source
        motes = self._area.motes[:, observation.fired]
        near = np.hypot(motes[0] - source.x, motes[1] - source.y) < 3 * math.exp(source.log_range)
        if not near.any():
            return source
        x, y = motes[:, near].mean(axis=1).tolist()
        return source._replace(
            x=source.x + doubt * _HEDGE * (x - source.x),
            y=source.y + doubt * _HEDGE * (y - source.y),
            variance=source.variance * (1 + doubt * _HEDGE),
        )

    def _region(self, observation: Observation) -> Mask:
        return self._red_s.region(observation)

    @cached_property
    def _red_s(self) -> "RedS":
        from earbit.localizers.red_s import RedS

        return RedS(self.layout, self.options)

    def _fix(self, source: Posterior) -> Fix:
        unit_m, (x, y) = self._area.unit_m, self._area.origin.tolist()
        outside, log_range = source.outside > _OUTSIDE_CHANCE, source.log_range
        radius = _RADIUS_PER_RMS * math.sqrt(source.variance)
        if outside:
            # A louder source further out fires much the same motes.
            radius += 0.6 * min(math.exp(log_range), self._area.extent)
        return Fix(
            x + source.x * unit_m,
            y + source.y * unit_m,
            radius * unit_m,
            source.log_evidence,
            outside,
            source.cloud,
            math.exp(log_range) * unit_m,
        )
