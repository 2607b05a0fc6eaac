"""A threshold learnt from the real background, for a requested false-alarm rate.

The rule is the likelihood ratio test, equation 20 of Javadi, Moosaei and Ciuonzo (2019): fire when
the level exceeds a threshold. Outdoor noise is far from white, so the threshold is not taken from
a chi-square table. It extends an exponential tail fitted to the loudest recent rounds, and a slow
feedback loop stretches that tail until the mote fires as often as was asked.

Most false alarms come when wind or rain swells past anything heard so far. So a background that
wanders gets a margin of doubt, which shrinks as more is heard, and a swell is followed a little
way. An engine starts with a jump, and a jump is not followed.

A source must not be learnt as background, even one that approaches slowly. So while the level stays
over its median, rounds are held back. If their mean power is over nearly all of the background for
some seconds, they were a source and are dropped; otherwise they are learnt.

The history itself can be wrong. It is cut back and learnt again when a pause shows that its loud
part was a source, when a lull lasts, and when a source has kept coming for many minutes.

Constants marked "measured" trade false alarms on field recordings against faint sources missed.
"""

from math import exp, log, sqrt

DB_PER_LOG = 4.342945  # 10 / ln 10
_EMPTY = 0x3FFFFFFF  # sorts after every level
_HISTORY_MS = 240_000  # in rounds of a second, enough to hold a few false alarms at 1%
_MOST_HEADROOM_DB = 20  # over the floor: a mote this dull has a tenth of its range in the open

_SPAN_MS = 8_000  # a rise is judged over this long: a saw's cut and its pause
_HELD_SPANS = 6  # lets a source at walking pace stand out before it is learnt
_MOST_HELD = 128  # rounds. Learning more at once would keep a mote from its audio
_LEAST_RISE_DB = 0.5  # white noise, in rounds of 0.25 s, stays within this of its floor

_DOUBT_PER_WANDER = 10  # measured
_MOST_DOUBT_DB = 1.5  # half of the rise that a source as loud as the background gives
_SWELL_MS = 2_000  # smooths single rounds away
_SWELL_PER_LIFT = 3  # a swell may go this much further than it is followed, and be no source
_MOST_RISE_DB = 6  # no swell excuses more. A saw 10 dB up that cuts half of the time gives 8

# Both depths are under the history's loud rounds.
_PAUSE_MS = 2_000  # so much quiet is more than a dropout or the trough of a wave
_PAUSE_DB = 18  # measured: birdsong and surf pause by up to about 15
_LULL_MS = 12_000  # longer than the time between waves or songs
_LULL_DB = 7  # deeper than most ordinary lulls, but not than the end of a saw 10 dB up
_RETURN_DB = 10  # over a lull. Less is the background coming back; a saw 10 dB up is more

_CALM_MS = 60_000  # an episode of sources ends after this long without one
_PATIENCE_MS_PER_DB = 120_000  # an episode becomes background after this long per dB of rise
_PATIENCE_MS = 1_200_000  # about as long as a saw runs on one tank
_ACCEPTING_SPANS = 8  # about a minute, which covers the gaps within an episode


class Threshold:
    """`white_spread_db` is the level's standard deviation in the steadiest noise there is."""

    def __init__(
        self, rate: float, round_ms: int, white_spread_db: float, learning_ms: int
    ) -> None:
        self.learning = True
        self.threshold_db = 0.0
        self.floor_db = -120.0
        self._rate = rate
        self._round_ms = round_ms
        self._white_db = white_spread_db
        self._span = min(32, max(3, _SPAN_MS // round_ms))
        size = min(256, max(32, _HISTORY_MS // round_ms))
        # Levels in thousandths of a dB. Both lists keep their length, so the heap does not grow.
        self._history = [_EMPTY] * size
        self._sorted = [_EMPTY] * size
        self._covariance: float = 0  # of each level with the one before
        self._pause = _EMPTY
        self._relearn(_EMPTY)
        self._trusted = min(size, max(2, learning_ms // round_ms))

    def learn(self, level_db: float) -> None:
        """Take in a round's level. Compare it with `threshold_db` first."""
        if self._trusted and level_db * 1000 < self._ceiling:
            self._trusted -= 1
            self.learning = self.learning and self._trusted > 0
            self._remember(level_db)
            self._fit()
            self._smooth_db = self.floor_db
        else:
            self._hold(level_db)
        lift_db = max(0, min(self._smooth_db - self.floor_db, self._most_lift_db))
        self.threshold_db = self._fitted_db + lift_db
        if not self._accepted:
            self.threshold_db = min(self.threshold_db, self.floor_db + _MOST_HEADROOM_DB)

    def _relearn(self, ceiling: int) -> None:
        """Forget the levels over the ceiling, and take the next rounds under it on trust."""
        for levels in self._history, self._sorted:
            for index, level in enumerate(levels):
                if level > ceiling:
                    levels[index] = _EMPTY
        self._ceiling = ceiling
        self._trusted = self._span
        self._accepted = False  # the history is of a source that would not go, pauses and all
        self._lull_ms = _LULL_MS
        self._return_db: float = -_EMPTY
        self._held: list[float] = []  # powers
        self._after_source = False
        self._age_ms = self._episode_ms = self._calm_ms = 0
        self._stretch: float = 1
        self._surplus: float = 0  # false alarms beyond those requested, since the last release
        self._peak_db: float = 0  # the greatest rise in this episode; 0 between episodes

    def _hold(self, level_db: float) -> None:
        held, span, floor_db = self._held, self._span, self.floor_db
        held.append(exp(level_db / DB_PER_LOG))
        self._surplus += (level_db > self.threshold_db) - self._rate
        swell_db = min(self._smooth_db - floor_db, _SWELL_PER_LIFT * self._most_lift_db)
        source_db = self._source_db
        source_db = max(source_db, min(source_db + swell_db, floor_db + _MOST_RISE_DB))
        step_db = (level_db - self._smooth_db) * min(1, self._round_ms / _SWELL_MS)
        if step_db < 0 or not (self._after_source or level_db > source_db + _LEAST_RISE_DB):
            self._smooth_db += step_db
        mean_db = DB_PER_LOG * log(sum(held[-span:]) / min(span, len(held)))
        if self._peak_db:
            self._episode_ms += self._round_ms
            self._calm_ms += self._round_ms
        if self._calm_ms >= _CALM_MS:
            self._peak_db = self._episode_ms = 0
        if mean_db > source_db:
            if len(held) >= span:  # any sooner, it could be a gust
                self._held = held[1 - span :]
                self._note_source(level_db, mean_db)
        elif level_db <= floor_db:
            self._release(len(held))
        elif len(held) >= min(_HELD_SPANS * span, _MOST_HELD):
            self._release(len(held) if self._after_source else 1)

    def _note_source(self, level_db: float, mean_db: float) -> None:
        """Accept it as background if it has lasted, or if it only ends a lull."""
        self._after_source = True
        self._calm_ms = 0
        self._peak_db = max(self._peak_db, mean_db - self.floor_db)
        lull_ms = _LULL_MS
        if self._age_ms < _CALM_MS and max(mean_db, level_db) < self._return_db:
            lull_ms = 2 * _LULL_MS + self._age_ms  # it came back, so lulls last longer here
        elif self._episode_ms <= min(_PATIENCE_MS, _PATIENCE_MS_PER_DB * self._peak_db):
            return
        self._relearn(-_EMPTY)
        self._ceiling = _EMPTY
        self._trusted *= _ACCEPTING_SPANS
        self._lull_ms = lull_ms
        self._accepted = lull_ms == _LULL_MS

    def _release(self, count: int) -> None:
        """Learn the oldest rounds held, unless they are a source fading away."""
        if not self._after_source:
            # One loud round can pull the threshold only so far.
            limit_db = 2 * max(self.threshold_db, self._source_db) - self.floor_db
            for power in self._held[:count]:
                self._remember(min(DB_PER_LOG * log(power), limit_db))
            # Each false alarm too many lengthens the tail by 5%.
            self._stretch = min(1.5, max(0.4, self._stretch * exp(self._surplus / 20)))
        self._held = self._held[count:]
        self._after_source = False
        self._surplus = 0
        self._fit()

    def _remember(self, level_db: float) -> None:
        level, ordered, history = round(level_db * 1000), self._sorted, self._history
        self._age_ms = min(self._age_ms + self._round_ms, _HISTORY_MS)
        if history[-1] != _EMPTY:
            product = (level_db - self.floor_db) * (history[-1] / 1000 - self.floor_db)
            self._covariance += (product - self._covariance) * self._round_ms / self._age_ms
        ordered.remove(history.pop(0))
        low, high = 0, len(ordered)
        while low < high:
            middle = (low + high) >> 1
            if ordered[middle] < level:
                low = middle + 1
            else:
                high = middle
        ordered.insert(low, level)
        history.append(level)

    def _revise(self) -> None:
        """Forget the loud part of the history if a pause or a lull shows it to be over."""
        ordered, history = self._sorted, self._history
        count = len(ordered) - ordered.count(_EMPTY)
        pause = min(self._pause, max(history[-_PAUSE_MS // self._round_ms :]))
        lull = max(history[min(-3, -self._lull_ms // self._round_ms) :])
        # A saw that comes and goes shows itself in the first minute. After that, a pause must be
        # far under even the quiet rounds, so that a restless background survives its own.
        loud = ordered[count * (3 if self._age_ms < _CALM_MS else 1) // 4]
        self._pause = _EMPTY
        if self.learning:
            self._pause = pause  # the deepest is judged when learning ends
        elif loud > pause + 1000 * _PAUSE_DB and not self._accepted:
            self._relearn((pause + loud) // 2)
        elif ordered[count * 17 // 20] > lull + 1000 * _LULL_DB:
            self._relearn(lull)
            self._return_db = lull / 1000 + _RETURN_DB

    def _fit(self) -> None:
        self._revise()
        ordered, rate = self._sorted, self._rate
        count = len(ordered) - ordered.count(_EMPTY)
        self.floor_db = ordered[count // 2] / 1000
        # The wander is what a round's level shares with the next, so steady noise has none.
        wander_db = sqrt(max(0, self._covariance)) - self._white_db
        doubt_db = max(0, min(_DOUBT_PER_WANDER * wander_db, _MOST_DOUBT_DB))
        doubt_db /= sqrt(max(1, self._age_ms / _LULL_MS))  # as the error of a mean falls
        often_db = ordered[count * 19 // 20] / 1000  # what comes this often is no source
        self._source_db = max(self.floor_db + _LEAST_RISE_DB, often_db + doubt_db)
        doubt_db *= log(rate) / -3  # as it is at a rate of 0.05, and more for rarer alarms
        self._most_lift_db = 1.5 * doubt_db  # measured: following a swell further costs range
        # The tail is knee + scale * ln(P(level > knee) / rate), for the `top` loudest rounds.
        top = max(1, min(8, count // 2), int(count * (0.15 + 1.3 * rate)))
        knee = ordered[max(0, count - top - 1)]
        mean_excess = sum(ordered[count - top : count]) / top - knee
        # One bang among few rounds would swamp the mean, so the median excess bounds it.
        scale_db = min(mean_excess, 3 * (ordered[count - (top + 1) // 2] - knee)) / 1000
        reach = log((top + 1) / (count + 1) / rate)
        reach *= 1 + reach / (2 * top + 4)  # few rounds give an uncertain scale
        tail_db = max(scale_db, self._white_db / 3) * reach * self._stretch
        # A tail fitted to a few restless rounds overshoots. It may pass the loudest of them by
        # 1.5 dB (measured) for each factor of e by which alarms are to be rarer than that round.
        most_db = ordered[count - 1] / 1000 + max(doubt_db, 1.5 * log(1 + 1 / rate / count))
        self._fitted_db = min(knee / 1000 + tail_db + doubt_db, most_db)
