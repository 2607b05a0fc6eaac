"""A threshold learnt from the real background, for a requested false-alarm rate.

The rule is the likelihood ratio test, equation 20 of Javadi, Moosaei and Ciuonzo (2019): fire when
the level exceeds a threshold. Outdoor noise is far from white, so the threshold is not taken from
a chi-square table. It extends an exponential tail fitted to the loudest recent rounds, and a slow
feedback loop stretches that tail until the mote fires as often as was asked.

A source must not be learnt as background. A spell of firing is held back until it ends, and is
dropped if it was long or very loud. Only what keeps coming for many minutes is accepted.
"""

from math import exp, log

_LEARNING_MS = 10_000
_HISTORY_MS = 240_000
_EMPTY = 0x3FFFFFFF  # sorts after every level
_SPELL_MS = 8_000  # a spell of mostly firing that lasts about this long is a source
_FAR_DB = 12  # as is any round this far over the threshold
_CALM_MS = 60_000  # an episode of sources ends after this long without one
_PATIENCE_MS_PER_DB = 120_000  # an episode becomes background after this long per dB of rise
_MAX_RISE_DB = 10


class Threshold:
    """`least_spread_db` is the level's standard deviation in white noise, the steadiest there is."""

    def __init__(self, rate: float, round_ms: int, least_spread_db: float) -> None:
        self.learning = True
        self.threshold_db = 0.0
        self.floor_db = -120.0
        self._rate = rate
        self._round_ms = round_ms
        self._least_tail_db = least_spread_db / 3
        size = min(256, max(32, _HISTORY_MS // round_ms))
        # Levels in thousandths of a dB. Both lists keep their length, so the heap does not grow.
        self._ring = [_EMPTY] * size
        self._sorted = [_EMPTY] * size
        self._next = 0
        self._count = 0
        self._stretch = 1.0
        self._held: list[float] = []
        self._pace = min(0.125, round_ms / _SPELL_MS)
        self._busy = 0.0  # the share of recent rounds that fired, beyond the requested rate
        self._in_source = False
        self._episode_ms = 0
        self._calm_ms = _CALM_MS
        self._rise_db = self._peak_rise_db = 0.0
        self._accept_rounds = 0

    def learn(self, level_db: float) -> None:
        """Take in a round's level. Compare it with `threshold_db` first."""
        if self.learning or self._accept_rounds:
            self._accept_rounds = max(0, self._accept_rounds - 1)
            self._remember(level_db)
            self.learning = self._count < max(2, _LEARNING_MS // self._round_ms)
            self._fit()
            return
        fired = level_db > self.threshold_db
        self._busy += self._pace * ((1 if fired else -self._rate / (1 - self._rate)) - self._busy)
        self._in_source = self._busy > (0.2 if self._in_source else 0.6)
        if self._in_source:
            self._held.clear()
        is_source = self._in_source or level_db > self.threshold_db + _FAR_DB
        self._watch_episode(level_db, is_source)
        if not is_source:
            self._held.append(level_db)
            if not (fired or self._busy > 0.3) or len(self._held) > 2 / self._pace:
                self._release()

    def _watch_episode(self, level_db: float, is_source: bool) -> None:
        if self._calm_ms >= _CALM_MS:
            self._episode_ms = 0
            self._rise_db = self._peak_rise_db = 0.0
        else:
            self._episode_ms += self._round_ms
            self._calm_ms += self._round_ms
        if not is_source:
            return
        self._calm_ms = 0
        self._rise_db += (level_db - self.floor_db - self._rise_db) / 8
        self._peak_rise_db = min(_MAX_RISE_DB, max(self._peak_rise_db, self._rise_db))
        if self._episode_ms > _CALM_MS + _PATIENCE_MS_PER_DB * self._peak_rise_db:
            self._accept_rounds = len(self._ring)
            self._calm_ms = _CALM_MS
            self._busy = 0.0

    def _release(self) -> None:
        """Learn the rounds held back. One loud round can pull the threshold only so far."""
        limit_db = 2 * self.threshold_db - self.floor_db
        for level_db in self._held:
            self._remember(min(level_db, limit_db))
            step = 0.05 * ((level_db > self.threshold_db) - self._rate)
            self._stretch = min(1.5, max(0.4, self._stretch * exp(step)))
        self._held.clear()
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
        tail_db = max(scale_db, self._least_tail_db) * reach * self._stretch
        self.threshold_db = knee / 1000 + tail_db
        self.floor_db = ordered[count // 2] / 1000
