"""Learning a site's `Hearing` from sources whose positions nobody gives.

This is online expectation-maximisation (Cappé and Moulines, 2009) with a Fisher scoring step:
each lesson moves the parameters along the gradient of the likelihood, averaged over the
round's posterior.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from earbit.likelihood.hearing import WRONG_BITS, Hearing
from earbit.likelihood.posterior import Posterior
from earbit.results import Floats, Observation

_DRAWS = 12
_GAIN_SD = 0.2
_GAIN_MEMORY = 0.998
_LEAST_RANGE_SD = 0.15
_EAGER_LESSONS = 128
_ROUNDS_PER_LESSON = 8
_LESSONS_PER_REVIEW = 64
_SLOPES = (math.log(1.2), math.log(12))


class Learner:
    """`hearing` is replaced now and then, so that tables built from it last many rounds."""

    def __init__(self, untaught: Hearing) -> None:
        self.hearing = self._untaught = untaught
        self._rounds = self._lessons = 0
        self._last_place = [1e30, 1e30]
        self._site = np.array(_site_parameters(untaught))
        self._gain = untaught.gain.copy()
        self._gain_information = np.zeros(len(self._gain))
        self._information = np.zeros(2)

    def learn(self, observation: Observation, rates: Floats, posterior: Posterior) -> None:
        """Take in a round that had one source."""
        self._rounds += 1
        if self._lessons >= _EAGER_LESSONS and self._rounds % _ROUNDS_PER_LESSON:
            return
        # A source that stands still teaches the same lesson every time, errors and all.
        if math.dist(self._last_place, (posterior.x, posterior.y)) ** 2 < posterior.variance:
            return
        self._last_place = [posterior.x, posterior.y]
        self._lessons += 1
        self._lesson(observation, rates, posterior)
        if self._lessons % _LESSONS_PER_REVIEW == 0 or self._lessons in (2, 4, 8, 16, 32):
            self.hearing = self._with(self._site.tolist(), self._gain.copy())

    def _lesson(self, observation: Observation, rates: Floats, posterior: Posterior) -> None:
        log_range, range_sd, log_slope, miss = self._site
        step = max((self._lessons + 3) ** -0.7, 0.01)
        hypotheses = posterior.draw(_DRAWS)
        hypotheses[3] = log_slope
        away = hypotheses[2] - log_range
        variance = range_sd**2 + step * (away.dot(away) / _DRAWS - range_sd**2)
        log_range += step * away.mean()

        motes = np.flatnonzero(observation.known)
        odds = self.hearing.odds_of(motes, self._gain[motes].astype(np.float32), hypotheses)
        reached = odds / (1 + odds)
        floor = np.minimum(rates[motes, None] + WRONG_BITS, 1 - miss)
        chance = floor + (1 - miss - floor) * reached
        weight = 1 / (chance * (1 - chance) * _DRAWS)
        surprise = (observation.fired[motes, None] - chance) * weight
        by_log_odds = (1 - miss - floor) * reached * (1 - reached)

        by_gain = by_log_odds * math.exp(log_slope)
        self._gain_information *= _GAIN_MEMORY
        self._gain_information[motes] += (by_gain**2 * weight).sum(axis=1)
        self._gain *= _GAIN_MEMORY**0.25
        precision = self._gain_information[motes] + _GAIN_SD**-2
        self._gain[motes] += (by_gain * surprise).sum(axis=1) / precision
        self._gain -= self._gain.mean()

        by_site = np.array([by_log_odds * np.log(odds), -reached * miss])
        self._information += step * ((by_site**2 * weight).sum(axis=(1, 2)) - self._information)
        moves = step * (by_site * surprise).sum(axis=(1, 2)) / (self._information + 0.5)
        moves = np.clip(moves, -0.2, 0.2)
        self._site[:] = (
            log_range,
            max(math.sqrt(variance), _LEAST_RANGE_SD),
            min(max(log_slope + moves[0], _SLOPES[0]), _SLOPES[1]),
            min(max(miss * math.exp(moves[1]), WRONG_BITS), 0.4),
        )

    def _with(self, site: list[float], gain: Floats) -> Hearing:
        log_range, range_sd, log_slope, miss = site
        return replace(
            self._untaught,
            log_range=log_range,
            log_range_sd=range_sd,
            log_slope=log_slope,
            miss=np.full(len(gain), miss),
            gain=gain,
        )

    def state(self) -> dict[str, Any]:
        return {
            "rounds": self._rounds,
            "lessons": self._lessons,
            "last_place": self._last_place,
            "site": self._site.tolist(),
            "gain": self._gain.tolist(),
            "gain_information": self._gain_information.tolist(),
            "information": self._information.tolist(),
            "site_in_use": _site_parameters(self.hearing),
            "gain_in_use": self.hearing.gain.tolist(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._rounds, self._lessons = state["rounds"], state["lessons"]
        self._last_place = state["last_place"]
        self._site = np.array(state["site"])
        self._gain = np.array(state["gain"])
        self._gain_information = np.array(state["gain_information"])
        self._information = np.array(state["information"])
        self.hearing = self._with(state["site_in_use"], np.array(state["gain_in_use"]))


def _site_parameters(hearing: Hearing) -> list[float]:
    return [hearing.log_range, hearing.log_range_sd, hearing.log_slope, float(hearing.miss[0])]
