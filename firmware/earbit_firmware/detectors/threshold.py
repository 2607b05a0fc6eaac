"""A threshold learnt from the real background, for a requested false-alarm rate.

The rule is the likelihood ratio test, equation 20 of Javadi, Moosaei and Ciuonzo (2019): fire when
the level exceeds a threshold. Outdoor noise is far from white, so the threshold is not taken from
a chi-square table. It extends an exponential tail fitted to the loudest recent rounds, and a slow
feedback loop stretches that tail until the mote fires as often as was asked.

A source must not be learnt as background, even one that approaches slowly. So while the level stays
over its median, rounds are held back. If their mean power is well over the background's for some
seconds, they were a source and are dropped; otherwise they are learnt. Only a source that keeps
coming for many minutes is accepted.
"""

from math import exp, log

_HISTORY_MS = 240_000
_EMPTY = 0x3FFFFFFF  # sorts after every level
_SOURCE_MS = 8_000  # the span over which a rise is judged
_HELD_SPANS = 4
# The rise in mean power that makes a source follows the background's own spread, within these.
_LEAST_RISE_DB = 0.5
_MOST_RISE_DB = 5
_MOST_LIFT_DB = 0.5
_CALM_MS = 60_000  # an episode of sources ends after this long without one
_PATIENCE_MS_PER_DB = 120_000  # an episode becomes background after this long per dB of rise
_PATIENCE_MS = 1_200_000
DB_PER_LOG = 4.342945


class Threshold:
    """`white_spread_db` is the level's standard deviation in the steadiest noise there is."""

    def __init__(
        self, rate: float, round_ms: int, white_spread_db: float, learning_ms: int
    ) -> None:
        self.learning = True
        self.threshold_db = self._fitted_db = 0.0
        self.floor_db = -120.0
        self._rate = rate
        self._round_ms = round_ms
        self._least_scale_db = white_spread_db / 3
        size = min(256, max(32, _HISTORY_MS // round_ms))
        self._learning_rounds = min(size, max(2, learning_ms // round_ms))
        # Levels in thousandths of a dB. Both lists keep their length, so the heap does not grow.
        self._ring = [_EMPTY] * size
        self._sorted = [_EMPTY] * size
        self._next = self._count = 0
        self._stretch = 1.0
        self._mean_power = self._source_rise_db = self._often_db = 0.0
        self._held: list[float] = []  # powers
        self._span = min(32, max(3, _SOURCE_MS // round_ms))
        self._after_source = False
        self._calm_ms = _CALM_MS
        self._episode_ms = self._accept_rounds = 0
        self._peak_rise_db = 0.0

    def learn(self, level_db: float) -> None:
        """Take in a round's level. Compare it with `threshold_db` first."""
        if self.learning or self._accept_rounds:
            self._accept_rounds = max(0, self._accept_rounds - 1)
            self._remember(level_db)
            self.learning = self._count < self._learning_rounds
            self._fit()
            return
        held, span = self._held, self._span
        held.append(exp(level_db / DB_PER_LOG))
        mean_db = DB_PER_LOG * log(sum(held[-span:]) / min(span, len(held)))
        rise_db = mean_db - DB_PER_LOG * log(self._mean_power)
        unusual = rise_db > self._source_rise_db and mean_db > self._often_db
        is_source = unusual and len(held) >= span
        if is_source:
            self._after_source = True
            self._held = held[1 - span :]
        elif unusual:
            pass  # too soon to tell a source from a gust
        elif level_db <= self.floor_db:
            self._release(len(held))
        elif len(held) >= _HELD_SPANS * span:
            self._release(len(held) if self._after_source else 1)
        self._watch_episode(rise_db if is_source else 0)
        # Meanwhile the threshold follows a drift of the background, but only a little way, and
        # alike as a source comes and goes: fixes would otherwise trail behind it.
        most_db = min(_MOST_LIFT_DB, self._source_rise_db / 2) if len(held) > span // 2 else 0
        lift_db = min(max(0, rise_db), most_db)
        self.threshold_db = self._fitted_db + lift_db

    def _watch_episode(self, rise_db: float) -> None:
        self._episode_ms += self._round_ms
        self._calm_ms += self._round_ms
        if rise_db:
            self._calm_ms = 0
            self._peak_rise_db = max(self._peak_rise_db, rise_db)
            if self._episode_ms > min(_PATIENCE_MS, _PATIENCE_MS_PER_DB * self._peak_rise_db):
                self._accept_rounds = len(self._ring)
                self._calm_ms = _CALM_MS
        if self._calm_ms >= _CALM_MS:
            self._calm_ms = _CALM_MS
            self._episode_ms = 0
            self._peak_rise_db = 0.0

    def _release(self, count: int) -> None:
        """Learn the oldest rounds held, unless they are a source fading away."""
        # One loud round can pull the threshold only so far.
        limit_db = 2 * self._fitted_db - self.floor_db + self._source_rise_db / 4
        for power in self._held[: 0 if self._after_source else count]:
            level_db = DB_PER_LOG * log(power)
            self._remember(min(level_db, limit_db))
            step = 0.05 * ((level_db > self._fitted_db) - self._rate)
            self._stretch = min(1.5, max(0.4, self._stretch * exp(step)))
        self._held = self._held[count:]
        self._after_source = False
        self._fit()

    def _remember(self, level_db: float) -> None:
        level, ordered = round(level_db * 1000), self._sorted
        ordered.remove(self._ring[self._next])
        low, high = 0, len(ordered)
        while low < high:
            middle = (low + high) >> 1
            if ordered[middle] < level:
                low = middle + 1
            else:
                high = middle
        ordered.insert(low, level)
        self._ring[self._next] = level
        self._next = (self._next + 1) % len(ordered)
        self._count = min(self._count + 1, len(ordered))
        power = exp(level_db / DB_PER_LOG)
        self._mean_power += (power - self._mean_power) / min(self._count, len(ordered) // 3)

    def _fit(self) -> None:
        """threshold = knee + scale * ln(P(level > knee) / rate), for the `top` loudest rounds."""
        ordered, count = self._sorted, self._count
        top = max(1, min(8, count // 2), int(count * (0.15 + 1.3 * self._rate)))
        knee = ordered[max(0, count - top - 1)]
        mean_excess = sum(ordered[count - top : count]) / top - knee
        # One bang among few rounds would swamp the mean, so the median excess bounds it.
        scale_db = min(mean_excess, 3 * (ordered[count - (top + 1) // 2] - knee)) / 1000
        reach = log((top + 1) / (count + 1) / self._rate)
        reach *= 1 + reach / (2 * top + 4)  # few rounds give an uncertain scale
        tail_db = max(scale_db, self._least_scale_db) * reach * self._stretch
        self.threshold_db = self._fitted_db = knee / 1000 + tail_db
        self.floor_db = ordered[count // 2] / 1000
        self._often_db = ordered[count * 19 // 20 - 1] / 1000  # what comes this often is no source
        spread_db = (ordered[count * 9 // 10] - ordered[count // 10]) / 1000
        self._source_rise_db = min(_MOST_RISE_DB, max(_LEAST_RISE_DB, 3 * spread_db))
