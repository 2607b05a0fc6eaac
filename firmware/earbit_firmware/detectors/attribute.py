"""Puts readings of any unit on one scale, so that the quarter sphere can weigh them together."""

from math import sqrt

# None of these is from the paper. They are judgements, which the tests check on TelosB readings.
_LONG_RUN_FITS = 80  # ten windows, at eight fits each
_FOLLOWED_READINGS = 12  # the span of the running mean of the latest
_MOST_WANDER = 4  # an attribute this restless is compared wholly with its latest readings
_LEASH = 3  # long-run spreads
# A wandering attribute is not trusted to better than this share of its value, or so many steps.
_ACCURACY = 0.015
_STEPS = 10
_LARGE_UNITS = 4  # a change that is large beside the wander
_LARGE_SHARE = 0.15  # and one that is large beside the usual value


class Attribute:
    """One unit is the window's spread, or `least` if that is more.

    Slow readings, such as temperature, lie flat for a while and then drift or shift. `wander`, from
    1 for white noise to 4, says how much this one does. As it grows, the unit gets a floor (unless
    `least` is given), and a reading is compared more with the latest ones than with the centre.
    """

    def __init__(self, least: float) -> None:
        self._least = least
        self._fits = 0
        self._long_variance = self._long_centre = self._latest = self.drift = 0.0

    def deviation(self, value: float) -> float:
        return (value - self.drift - self._centre) / self.scale

    def leap(self, value: float) -> float:
        """The change since the latest readings, in units that a wide, slow swing does not widen."""
        return abs(value - self._latest) / self._stride

    def size(self, value: float) -> float:
        """1 or more for a change that is large beside both the wander and the usual value."""
        units = abs(self.deviation(value))
        large = _LARGE_UNITS * self.wander
        if not self._least:
            large = max(large, _LARGE_SHARE * abs(self._centre) / self.scale)
        return units / large

    def follow(self, value: float) -> None:
        self._latest += (value - self._latest) / _FOLLOWED_READINGS
        drift = (self._latest - self._centre) * self._looseness
        self.drift = min(self._leash, max(-self._leash, drift))  # or a slow event would be followed

    def fit(self, values: tuple, moved: bool) -> None:
        """`moved` says that the window has been replaced, after a lasting change."""
        ordered, count = sorted(values), len(values)
        self._centre = centre = ordered[count // 2]
        if moved or not self._fits:
            self._long_centre = self._latest = centre
        spread = (ordered[-1 - count // 10] - ordered[count // 10]) / 2.56
        self._fits += 1
        pace = 1 / min(self._fits, _LONG_RUN_FITS)
        self._long_centre += pace * (centre - self._long_centre)
        variance = spread**2 + (centre - self._long_centre) ** 2
        self._long_variance += pace * (variance - self._long_variance)
        long_spread = sqrt(self._long_variance)
        steps = sorted([abs(after - before) for before, after in zip(values, values[1:])])  # noqa: RUF007
        step = steps[count * 3 // 4 - 1]  # 1.63 standard deviations of white noise
        self.wander = min(_MOST_WANDER, max(1, 1.4 * long_spread / step)) if step else _MOST_WANDER
        self._looseness = (self.wander - 1) / (_MOST_WANDER - 1)
        floor = _ACCURACY * abs(centre)
        if long_spread:
            floor = min(floor, long_spread * self.wander**2)
            floor = max(floor, min(_STEPS * step, long_spread) * self._looseness)
        if not step:  # a coarse sensor, which now and then flicks by its resolution
            floor = max(floor, min([change for change in steps if change] or [0]))
        self.scale = max(spread, self._least or floor, 1e-9)
        least = self._least or max(floor, 2 * _ACCURACY * abs(centre))
        self._stride = max(least, _STEPS * step, 1e-9)
        self._leash = _LEASH * max(long_spread, floor)
        self.follow(self._latest)
