"""The default method: Red-S's region, and positions from the likelihood of all the bits."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from earbit.layout import Layout
from earbit.likelihood.hearing import Hearing
from earbit.likelihood.learning import Learner
from earbit.likelihood.posterior import Posterior
from earbit.likelihood.search import Search
from earbit.localizers.base import Localizer
from earbit.options import Options
from earbit.results import Cloud, Fix, Mask, Observation, Result

# The 95% radius over the root mean square error: 1.73 for a round Gaussian, 1.96 for a thin one.
_RADIUS_PER_RMS = 1.85


class Bayes(Localizer):
    """Each fix is the posterior mean over position, range and the slope of the hearing curve."""

    def __init__(self, layout: Layout, options: Options) -> None:
        super().__init__(layout, options)
        self._search = Search(layout)
        self._area = self._search.area
        self._learner = Learner(Hearing.untaught(self._area))

    def locate(self, observation: Observation) -> Result:
        hearing = self._learner.hearing
        sources = self._search.sources(hearing, observation, self.options.max_sources)
        if len(sources) == 1 and observation.offsets_db is None:
            self._learner.learn(observation, observation.firing_rate, sources[0])
        return Result(True, lambda: self._region(observation), [self._fix(s) for s in sources])

    def state(self) -> dict[str, Any]:
        return self._learner.state()

    def restore(self, state: dict[str, Any]) -> None:
        self._learner.restore(state)

    def _region(self, observation: Observation) -> Mask:
        return self._red_s.locate(observation).region

    @cached_property
    def _red_s(self) -> Localizer:
        from earbit.localizers.red_s import RedS

        return RedS(self.layout, self.options)

    def _fix(self, source: Posterior) -> Fix:
        unit_m, (x, y) = self._area.unit_m, self._area.origin.tolist()
        places = source.hypotheses[:2, : len(source.place_weights)]
        return Fix(
            x + source.x * unit_m,
            y + source.y * unit_m,
            _RADIUS_PER_RMS * math.sqrt(source.variance) * unit_m,
            source.log_evidence,
            source.outside > 0.5,
            Cloud(
                self._area.to_metres(places),
                source.place_weights.astype(np.float64),
                source.pitch * unit_m,
            ),
            math.exp(source.log_range) * unit_m,
        )
