"""The default detection: a source is what neither chance, nor weather, nor a far sound explains.

One round may show that much by its shape alone, and then has a fix. Only the last minute as a whole
makes the site *sure* of a source, which is what an incident takes. `rivals` weighs that evidence.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earbit.fusion.base import FusionRule, Judgement, Verdict
from earbit.fusion.course import Course, course_of
from earbit.fusion.recent import Recent
from earbit.fusion.rivals import Risks, lasting_risks, tolerated_risk
from earbit.fusion.shapes import LOG_TAIL_SHARES, Shape, Shapes
from earbit.layout import Layout
from earbit.observation import Observation
from earbit.options import MAX_SOURCES, Options
from earbit.physics.ground import SPEED_OF_SOUND_M_S
from earbit.readings import Mask

# The share of rounds with even weather before any has been seen, and of those, the share of fronts.
_WEATHER_SHARE = 0.002
_FRONTS_PER_WEATHER = (5e-5, 0.03)
_CLIMATE_ROUNDS = 500  # about a shower
# The ln odds with which weather must explain a round to be reported.
_NOISE_MARGIN = 3.0
_WITNESSES = 8  # the neighbours of a mote in a grid
_LEAST_MOTES = 3  # fewer have no shape, so they must name the sound
_REVIEW_S = 4  # how often a source that the site is sure of is weighed again
# A rival would have to take over from such a source, in its place and before it had ended.
_LOG_TAKEOVER_SHARE = -7.0
# A ln likelihood ratio. Such a sound is followed at one mote, and never learnt as background.
_CLEARLY_NAMED = 1.5
_STILL_HEARD_SIGMAS = 3.5  # chance passes this in well under a hundredth of rounds
_THUNDER_RISE_S = 3
_CLEAR_LOOK = 6.0  # no one look counts for more, as a ln likelihood ratio
_QUIET_VOTE = -0.4  # a faint source rouses about a third of the motes in its reach
_NEVER = 2**30


class Scan(FusionRule):
    uses_firing_rates = True
    weighs_time = True

    def __init__(self, layout: Layout, options: Options) -> None:
        super().__init__(layout, options)
        self._shapes = Shapes(layout)
        self._area = self._shapes.area
        self._recent = Recent(layout.count, options.round_s, options.false_alarm_rate)
        self._rarity = -math.log(options.site_false_alarm_rate)
        self._allowed = tolerated_risk(options)
        # Neighbours hear a change within one beat of each other.
        beat_s = max(1.0, layout.spacing / SPEED_OF_SOUND_M_S)
        self._beat = max(min(round(beat_s / options.round_s), self._recent.lately // 4), 1)
        self._review_rounds = max(round(_REVIEW_S / options.round_s), 1)
        self._round = 0
        self._found_in = -_NEVER  # the last round with a source
        self._vouched = np.full(layout.count, -_NEVER)  # when each mote last heard a sure source
        self._far_looks: list[list[float]] = []  # [round, what it showed]
        self._climate = 0.0  # the share of rounds with site-wide noise

    def decide(self, observation: Observation) -> Judgement:
        self._round += 1
        now = self._recent.add(observation)
        rival = self._weigh_lately(now) if self._recent.roused.any() else None
        judgement = self._judge(now)
        if judgement.verdict is Verdict.QUIET and now is not observation:
            judgement = Judgement(self._verdict_of_bits(observation))
        if judgement.verdict is not Verdict.SOURCE and rival is Verdict.FAR:
            judgement = Judgement(rival)
        if judgement.verdict is Verdict.SOURCE:
            self._found_in = self._round
        noisy = judgement.verdict is Verdict.SITE_NOISE
        self._climate += (noisy - self._climate) / _CLIMATE_ROUNDS
        if self._round % self._recent.lately == 0:
            forgotten = self._round - self._vouched > self._recent.rounds
            self._recent.learn(forgotten & (self._recent.named() < _CLEARLY_NAMED))
        return judgement

    def skip(self, rounds: int) -> None:
        self._round += min(rounds, 2 * self._recent.rounds)
        self._recent.skip(rounds)

    def state(self) -> dict[str, Any]:
        return {
            "round": self._round,
            "found_in": self._found_in,
            "vouched": self._vouched.tolist(),
            "climate": self._climate,
            "far_looks": self._far_looks.copy(),
            "recent": self._recent.state(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._round, self._climate = state["round"], state["climate"]
        self._found_in, self._far_looks = state["found_in"], list(state["far_looks"])
        self._vouched = np.array(state["vouched"])
        self._recent.restore(state["recent"])

    @property
    def _sure(self) -> Mask:
        return self._vouched > self._round - self._recent.lately

    def _judge(self, now: Observation) -> Judgement:
        """A source that the site is sure of needs only to be heard. Any other must show itself."""
        sure = self._sure
        heard = np.count_nonzero(now.fired & sure)
        by_chance = now.firing_rate.dot(sure) if heard else 0.0
        enough = by_chance + _STILL_HEARD_SIGMAS * math.sqrt(by_chance) + 0.5
        if heard < max(min(enough, np.count_nonzero(sure) / 3), 1):
            return Judgement(self._verdict(now), now, sure)
        if self._verdict(now.only(~sure)) is not Verdict.SOURCE:
            now = now.only(sure | ~now.fired)
        return Judgement(Verdict.SOURCE, now, sure, self._recent.named() > _CLEARLY_NAMED)

    def _verdict(self, now: Observation) -> Verdict:
        """By this round alone."""
        if self._too_few_fired(now):
            return Verdict.QUIET
        shape = self._shapes.of(now)
        share = min(_WEATHER_SHARE + self._climate, 0.5)
        even = math.log(share / (1 - share))
        weather = shape.even + even
        stands_out = shape.is_rare(shape.cluster - np.logaddexp(weather, 0), self._rarity)
        if not stands_out and now.level_db is not None and shape.even > _NOISE_MARGIN:
            stands_out = min(shape.source, shape.over_even - even) >= self._rarity
        least, learnt = _FRONTS_PER_WEATHER
        front = math.log(least * _WEATHER_SHARE + learnt * self._climate)
        if stands_out and shape.over_front - front >= self._rarity:
            return Verdict.SOURCE
        return Verdict.SITE_NOISE if weather > _NOISE_MARGIN else Verdict.QUIET

    def _verdict_of_bits(self, raw: Observation) -> Verdict:
        if self._too_few_fired(raw):
            return Verdict.QUIET
        weather = self._shapes.of(raw).even + math.log(_WEATHER_SHARE)
        return Verdict.SITE_NOISE if weather > _NOISE_MARGIN else Verdict.QUIET

    def _too_few_fired(self, now: Observation) -> bool:
        """No explanation can do better than to call each firing certain."""
        most = -np.add.reduce(np.log(now.firing_rate[now.fired]))
        return bool(most <= 0 or most < self._rarity + LOG_TAIL_SHARES[0])

    def _weigh_lately(self, now: Observation) -> Verdict | None:
        """Vouch for each group of roused motes that hears a source. Gives FAR for a far sound."""
        reviewed = self._vouched > self._round - self._review_rounds
        roused = self._recent.roused & ~reviewed
        if not np.count_nonzero(roused & now.fired):
            return None
        named = self._recent.named()
        if np.count_nonzero(roused) < _LEAST_MOTES and named[roused].max() < _CLEARLY_NAMED:
            return None
        lately = self._recent.summary(now).only(~reviewed)
        for _ in range(MAX_SOURCES):
            core = self._area.loudest((lately.heights_db + named) * lately.fired)
            by_distance = self._area.distances(*self._area.motes[:, core]).argsort(kind="stable")
            risks = self._risks(lately, by_distance[: _WITNESSES + 1], named)
            if self._is_shown_again(now.only(lately.known)):
                risks = risks._replace(weather=-math.inf)
            takeover = _LOG_TAKEOVER_SHARE if self._sure[core] else 0
            if risks.total + takeover > self._allowed:
                return Verdict.FAR if risks.far > max(risks.weather, risks.chance) else None
            hearing = _within_reach(lately, by_distance)
            self._vouched[hearing] = self._round
            lately = lately.only(~hearing)
            is_named = (named[lately.fired] > _CLEARLY_NAMED).any()
            if np.count_nonzero(lately.fired) < _LEAST_MOTES and not is_named:
                break
        return None

    def _is_shown_again(self, now: Observation) -> bool:
        """Bits hardly show a course. But two rounds running may rule weather out by their shape."""
        again = now.level_db is None and self._found_in == self._round - 1
        return again and self._verdict(now) is Verdict.SOURCE

    def _risks(self, lately: Observation, nearest: NDArray[np.intp], named: np.ndarray) -> Risks:
        witnesses = nearest[lately.fired[nearest]]
        witnesses = witnesses[np.argsort(-lately.heights_db[witnesses], kind="stable")]
        shape = self._shapes.of(lately)
        beats = self._recent.rounds // self._beat // 2 * 2
        beat_s = self._beat * self.options.round_s
        heights_db = self._recent.heights_db(beats * self._beat, witnesses)
        heights_db = np.fmax.reduce(heights_db.reshape(beats, self._beat, -1), axis=1)
        place = shape.place if lately.level_db is not None else self._area.motes[:, nearest[0]]
        delays_s = self._area.distances(*place)[witnesses] * self._area.unit_m / SPEED_OF_SOUND_M_S
        course = course_of(heights_db, delays_s / beat_s, beat_s, lately.level_db is not None)
        return lasting_risks(
            shape, course, float(named[witnesses].sum()), self._over_far(shape, course)
        )

    def _over_far(self, shape: Shape, course: Course) -> float:
        """As the last few looks have shown it. One look in many would show a far sound as near."""
        over_far = shape.over_far
        # A far sound is a front too, until it has reached every mote.
        if course.stayed_s <= self.layout.extent / SPEED_OF_SOUND_M_S + _THUNDER_RISE_S:
            over_far = min(over_far, shape.over_front)
        since = self._round - self._recent.rounds // 2
        self._far_looks = [look for look in self._far_looks if look[0] > since]
        self._far_looks.append([self._round, min(max(over_far, -_CLEAR_LOOK), _CLEAR_LOOK)])
        return min(over_far, sum(look for _, look in self._far_looks) / len(self._far_looks))


def _within_reach(lately: Observation, by_distance: NDArray[np.intp]) -> Mask:
    """The motes of the disc that holds most roused motes, and fewest others."""
    votes = np.where(lately.fired, 1.0, _QUIET_VOTE * lately.known)[by_distance]
    hearing = np.zeros(len(votes), bool)
    hearing[by_distance[: votes.cumsum().argmax() + 1]] = True
    return hearing
