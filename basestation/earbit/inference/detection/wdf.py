"""Weighted decision fusion: a count in which a mote weighs more the better it should hear."""

import numpy as np

from earbit.inference.detection.base import FusionRule, Judgement
from earbit.inference.detection.counting import Weights, count_threshold
from earbit.inference.likelihood.area import Area
from earbit.inference.likelihood.grid import Places
from earbit.inference.likelihood.hearing import LOG_RANGE_PER_DB, Hearing
from earbit.inference.observation import Observation
from earbit.inference.options import Options
from earbit.model.layout import Layout
from earbit.model.readings import Floats

# Whole-number weights let the threshold be exact.
_HEAVIEST = 8
_PLACES = 200


class Weighted(FusionRule):
    """The weights are Chair and Varshney's: ln of the odds of firing with a source over without.

    The signal that a mote can expect is averaged over sources anywhere on the site, and scaled
    by the threshold in its heartbeat. Its firing rate is the measured one.
    """

    uses_firing_rates = True

    def __init__(self, layout: Layout, options: Options) -> None:
        super().__init__(layout, options)
        area = Area(layout)
        hearing = Hearing.untaught(area, options.false_alarm_rate)
        places = Places(area).points
        places = places[:, area.outside_by(places) < 0.5]
        places = places[:, np.linspace(0, places.shape[1] - 1, _PLACES).astype(int)]
        sources = np.vstack([places, np.full(_PLACES, hearing.log_range)], dtype=np.float32)
        faintness = hearing.faintness(np.arange(area.count), np.zeros(area.count, "f4"), sources)
        self._earshot: Floats = (1 / (1 + faintness)).mean(axis=1, dtype=np.float64)

    def decide(self, observation: Observation) -> Judgement:
        known, weights = observation.known, self.weights(observation)
        site_rate = self.options.site_false_alarm_rate
        needed = count_threshold(observation.firing_rate[known], site_rate, weights[known])
        return Judgement.of(weights[observation.fired].sum() >= needed)

    def weights(self, observation: Observation) -> Weights:
        """(N,) from 1 for the least telling motes to 8 for the most."""
        odds = self._earshot / (1.001 - self._earshot)
        if observation.thresholds_db is not None:
            odds = odds * np.exp(-2 * LOG_RANGE_PER_DB * observation.thresholds_db)
        weights = np.log1p(odds / observation.firing_rate) + 1e-12
        return np.maximum(np.rint(_HEAVIEST * weights / weights.max()), 1).astype(np.intp)
