"""The default detection: a source is a cluster of fired motes that weather does not explain."""

import math
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from earbit.fusion.base import FusionRule, Verdict
from earbit.fusion.clusters import LOG_TAIL_SHARES, Explanations
from earbit.fusion.falloff import falloff_score
from earbit.fusion.history import History
from earbit.fusion.streaks import Streaks
from earbit.fusion.weather import Weather
from earbit.layout import Layout
from earbit.likelihood.windows import windows_of
from earbit.options import Options
from earbit.results import Observation

# The shares of rounds with uniform weather and with a front, before any weather has been seen.
_UNIFORM_SHARE = 0.002
_FRONT_SHARE = 1e-7
_FRONTS_PER_NOISE = 0.03
# However stormy the site, a source need beat a front by no more than this ln ratio.
_MOST_FRONT_MARGIN = 5.0
# The ln odds with which weather must explain a round to be reported.
_NOISE_MARGIN = 3.0
# The share of recent rounds with a source above which it is no longer taken for a front.
_BUSY = 0.6

# These apply only if the site's rate counts incidents. A false detection during a real incident
# raises no new alarm, and a stray one amid site-wide noise opens none.
_RATE_WHILE_BUSY = 0.02
_MOST_WEATHER_SHARE = 0.02
_MOST_SUSPICION = 5.0
_SUSPICIOUS_WHEN_CALM = 6.0


class Scan(FusionRule):
    uses_firing_rates = True

    def __init__(self, layout: Layout, options: Options) -> None:
        super().__init__(layout, options)
        self._windows = windows_of(layout)
        self._weather = Weather(self._windows.area)
        self._streaks = Streaks(self._windows)
        self._history = History()
        self._usual_rarity = -math.log(options.site_false_alarm_rate)

    def decide(self, observation: Observation) -> Verdict:
        verdict = self._verdict(observation)
        if self.options.rate_is_per_incident:
            self._streaks.learn(observation)
            if verdict is not Verdict.SOURCE and self._streaks.show_a_source(observation):
                verdict = Verdict.SOURCE
        self._history.learn(verdict)
        return verdict

    def state(self) -> dict[str, Any]:
        return {"history": asdict(self._history), "streaks": self._streaks.rounds.tolist()}

    def restore(self, state: dict[str, Any]) -> None:
        self._history = History(**state["history"])
        self._streaks.rounds = np.array(state["streaks"])

    def _verdict(self, observation: Observation) -> Verdict:
        rarity, self._history.suspicion = self._rarity(), 0.0
        busy = self._history.busy > _BUSY
        if observation.offsets_db is None:
            if not busy and self._too_few_fired(observation, rarity):
                return Verdict.QUIET
        elif self._ladder_shows_a_source(observation, rarity):
            return Verdict.SOURCE
        odds = self._explain(observation)
        if busy and odds.best_window() - odds.no_source >= rarity:
            return Verdict.SOURCE
        source = odds.source()
        if not odds.is_rare(source - odds.no_source, rarity):
            return self._without_source(observation, source, odds)
        if busy or observation.saturated:
            return Verdict.SOURCE
        lead = source - self._weather.front(observation)
        if lead >= self._front_margin():
            return Verdict.SOURCE
        return Verdict.SITE_NOISE if lead < -_NOISE_MARGIN else Verdict.QUIET

    def _explain(self, observation: Observation) -> Explanations:
        return Explanations(self._windows, self._weather, observation, self._weather_share())

    def _too_few_fired(self, observation: Observation, rarity: float) -> bool:
        """No explanation can do better than to call each firing certain."""
        most = -np.add.reduce(np.log(observation.firing_rate[observation.fired]))
        return most < min(rarity + LOG_TAIL_SHARES[0], _NOISE_MARGIN)

    def _ladder_shows_a_source(self, observation: Observation, rarity: float) -> bool:
        """Whether levels fall off from one place, or those above a raised threshold cluster."""
        if observation.saturated:
            # So few rounds are saturated that the rate among them may be higher.
            falloff = falloff_score(self._windows.area, observation)
            return falloff >= rarity + math.log(self._weather_share())
        loud = observation.bounds_db[0] > 0
        if np.count_nonzero(loud) < 3:
            return False
        odds = self._explain(replace(observation, fired=loud, offsets_db=None))
        return odds.is_rare(odds.best_window() - odds.no_source, rarity)

    def _without_source(
        self, observation: Observation, source: float, odds: Explanations
    ) -> Verdict:
        lead, many_fired = source - odds.no_source, odds.weather > _NOISE_MARGIN
        if self.options.rate_is_per_incident and lead > (
            1 if many_fired else _SUSPICIOUS_WHEN_CALM
        ):
            self._history.suspicion = min(lead - 1, _MOST_SUSPICION)
        most_fired = 2 * np.count_nonzero(observation.heard) > np.count_nonzero(observation.known)
        noisy = observation.saturated or (many_fired and (most_fired or lead < _NOISE_MARGIN))
        return Verdict.SITE_NOISE if noisy else Verdict.QUIET

    def _rarity(self) -> float:
        """-ln of the false-alarm rate that this round must meet."""
        if not self.options.rate_is_per_incident:
            return self._usual_rarity
        relief = min(max((self._history.busy - 0.1) / 0.5, 0), 1)
        slack = max(self._usual_rarity + math.log(_RATE_WHILE_BUSY), 0)
        return self._usual_rarity - min(relief * slack + self._history.suspicion, slack)

    def _weather_share(self) -> float:
        """The chance of weather in this round."""
        # The lower cap keeps a source that fires much of a small site from being locked out by
        # the noise that it first passed for.
        most = _MOST_WEATHER_SHARE if self.options.rate_is_per_incident else 0.5
        return min(_UNIFORM_SHARE + self._history.stormy + self._history.climate, most)

    def _front_margin(self) -> float:
        """The ln ratio by which a source must beat a front: more where weather is common."""
        share = _FRONT_SHARE + _FRONTS_PER_NOISE * self._history.climate
        # Among few motes, some front fits any source almost as well as the source does.
        most = min((self.layout.count - 45) / 10, _MOST_FRONT_MARGIN)
        return min(self._usual_rarity + math.log(share), most)
