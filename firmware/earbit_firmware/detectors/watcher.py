"""Online outlier and event detection with quarter spheres: ST, STA and SensGru.

After Shahid, Naqvi and Qaisar (2014). docs/detectors.md says which parts are reconstructed.
"""

from math import exp, sqrt

from earbit_firmware.detectors.attribute import Attribute
from earbit_firmware.detectors.sphere import Sphere

_REFITS_PER_WINDOW = 8  # a fit is costly, and the window changes little between them
_MOST_BLOCKS = 9  # enough for a median, and each costs a sphere
_WARM_UP_READINGS = 50  # enough that five lie outside the first sphere
_CALM_READINGS = 25  # after which an alarm is forgotten


def median_of(values: list[float]) -> float:
    return sorted(values)[len(values) // 2]


class Watcher:
    """One array of sensors: its window of normal readings, and the spheres around them."""

    SPHERE = Sphere

    def __init__(self, options: dict, attributes: int, phase: int = 0) -> None:
        self._window = options.get("window", 250)
        self._patience = options.get("patience") or self._window
        self._margin = options.get("margin", 2.5)
        self._width = options.get("width")
        self._by_attribute = options.get("method", "st") != "st" and attributes > 1
        least = list(options.get("min_change", ())) + [0] * attributes
        self._attributes = [Attribute(c / (self._margin or 1)) for c in least[:attributes]]
        # Arrays on one mote refit in different rounds.
        self._until_fit = min(self._window // 2, _WARM_UP_READINGS) + phase % 8
        self._alarm = False
        self._rows: list = []
        self._latest: list = []  # since the alarm began
        self._overdue = self._due = self._peak = 0.0
        self._calm = 0
        self.radii: list[float] = []  # temporal, then attribute; empty while learning

    def deviations(self, reading: list[float]) -> list[float]:
        return [a.deviation(value) for a, value in zip(self._attributes, reading)]

    def is_outlier(self, reading: list[float], group_radii: list[float]) -> bool:
        """Outside both its own sphere and the group's, by the margin. An alarm ends reluctantly."""
        point = [value - a.drift for a, value in zip(self._attributes, reading)]
        ease = 0.5 if self._alarm else 1
        limits = [max(a, b) + ease * c for a, b, c in zip(self.radii, group_radii, self._slacks)]
        if self._sphere.distance(point) > limits[0]:
            return True
        if not self._by_attribute:
            return False
        before = self._rows[-len(reading) :]
        radius = self._attribute_radius(before[1 - len(reading) :] + [reading])
        # The rows before it may hold an outlier from the warm-up, which is not this one's fault.
        return radius > limits[1] and radius > self._attribute_radius(before) + self._slacks[1] / 2

    def leaps(self, reading: list[float]) -> bool:
        """Whether it is a sudden jump, which a sphere that holds a daily cycle may hold too."""
        return 0 < self._margin < max(a.leap(value) for a, value in zip(self._attributes, reading))

    def learn(self, reading: list[float], outlier: bool) -> None:
        self._alarm = outlier
        self._calm = 0 if outlier else self._calm + 1
        self._latest = self._latest[1 - self._window :] + [reading] if self._overdue else [reading]
        if outlier and self._margin:
            self._reject(reading)
            return
        self._overdue = max(0, self._overdue - 0.25) if self._calm < _CALM_READINGS else 0
        self._rows.append(reading)
        if len(self._rows) > self._window:
            self._rows.pop(0)
        if self.radii:
            for attribute, value in zip(self._attributes, reading):
                attribute.follow(value)
        self._until_fit -= 1
        if self._until_fit <= 0:
            self._fit()

    def _reject(self, reading: list[float]) -> None:
        """Outliers stay out of the window until they have lasted long enough to be the norm.

        A small step is accepted much sooner than a large one.
        """
        if not self._overdue:
            self._peak = 0.0
        self._overdue += 1
        size = max(a.size(value) for a, value in zip(self._attributes, reading))
        if size > self._peak:  # it is still growing, so the wait starts again
            self._peak = size * 1.1
            self._due = min(self._patience, self._overdue + self._patience * max(0.05, size**2))
        if self._overdue >= max(8, self._due):
            self._rows = self._latest[len(self._latest) // 2 :]
            self._overdue = 0
            self._alarm = False
            self._fit(moved=True)

    def _fit(self, moved: bool = False) -> None:
        rows, count = self._rows, len(self._attributes)
        self._until_fit = len(rows) // _REFITS_PER_WINDOW
        for attribute, values in zip(self._attributes, zip(*rows)):
            attribute.fit(values, moved)
        scales = [attribute.scale for attribute in self._attributes]
        width = 4 * sqrt(count)  # the kernel's sigma, in units of the scales
        if self._width:
            scales = [sum(scales) / count] * count
            width = self._width / scales[0]
        self._weight = sqrt(0.5) / width
        slack = sqrt(2 - 2 * exp(-((self._margin * self._weight) ** 2)))
        self._sphere = self.SPHERE(rows, [self._weight / scale for scale in scales])
        self.radii, self._slacks = [self._sphere.radius], [slack]
        if self._by_attribute:
            starts = range(0, max(1, len(rows) - count + 1), max(count, len(rows) // _MOST_BLOCKS))
            self.radii.append(
                median_of([self._attribute_radius(rows[s : s + count]) for s in starts])
            )
            # The more closely the attributes move together, the less they may part.
            self._slacks.append(slack * min(1, 0.3 + 3 * self.radii[1] / (self.radii[0] + 1e-9)))

    def _attribute_radius(self, block: list) -> float:
        """Each attribute's trace over a block is one point, so one that leaves the rest shows."""
        traces = list(zip(*[self.deviations(row) for row in block]))
        return self.SPHERE(traces, [self._weight] * len(block), 0).radius


def judge_group(watchers: list[Watcher], readings: list) -> list[tuple]:
    """(state, deviations) for each neighbour or array at one instant; a reading may be None.

    An outlier that most of the group shares is an "event". Deviations come only with an alarm.
    """
    ready = [w for w, reading in zip(watchers, readings) if w.radii and reading is not None]
    group_radii = [median_of(list(radii)) for radii in zip(*[w.radii for w in ready])]
    verdicts: list[tuple] = []
    outliers = 0
    for watcher, reading in zip(watchers, readings):
        if reading is None:
            verdicts.append((None, None))
            continue
        beyond = bool(watcher.radii) and watcher.is_outlier(reading, group_radii)
        outlier = beyond or (bool(watcher.radii) and watcher.leaps(reading))
        outliers += outlier
        quiet = "normal" if watcher.radii else "learning"
        verdicts.append(("outlier", watcher.deviations(reading)) if outlier else (quiet, None))
        watcher.learn(reading, beyond)
    if outliers > max(1, len(ready) // 2):
        return [("event", moves) if moves else (state, moves) for state, moves in verdicts]
    return verdicts


def moved_attributes(deviations: list[float]) -> list[int]:
    """Those that moved three units or more, and at least the one that moved most."""
    least = min(3, max(abs(deviation) for deviation in deviations))
    return [index for index, deviation in enumerate(deviations) if abs(deviation) >= least]
