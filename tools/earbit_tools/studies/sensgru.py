"""The experiment of Shahid, Naqvi and Qaisar (2014), run on the firmware's quarter sphere.

Seven sensors are a node and its six neighbours (ST, STA), or seven arrays on one node (SensGru).
Given the same readings STA and SensGru decide alike; they differ in messages and in geometry.
"""

from typing import Any

import numpy as np

from earbit.model.readings import Floats
from earbit_firmware.detectors.watcher import Watcher, judge_group
from earbit_tools.figures import MARKERS, new_figure
from earbit_tools.listening.fast_sphere import FastWatcher
from earbit_tools.studies.bench import Bench
from earbit_tools.studies.summary import Row

# From here to `PAPER`, the figures are the paper's. It has a node with 6 to 9 neighbours.
ATTRIBUTE_COUNTS = range(2, 16)
READINGS = 2500
WINDOW = 250
SENSORS = 7
NOISE = 0.03
OUTLIER_SHARE = 0.05
PAPER = {"spacing_ratio": 2.36, "fewer_nodes": 0.75}
# Spacings are in the distance over which an event's effect on a reading falls by e.
SPACINGS = np.geomspace(0.5, 6, 18).round(2).tolist()
EVENTS = 200
_OUTLIER_RANGE = (0.5, 1.0)  # the published text has lost it
_EVENT_SIZE = 0.5  # its shift of a reading at no distance
_RUN_LENGTH = 5  # readings in a run of outliers
_WANTED_DETECTION = 0.9  # the share of events found at which spacings are compared
_RING = np.append(0, np.exp(1j * np.pi / 3 * np.arange(6)))
_PLACEMENTS = ("worst case", "anywhere")


def run(bench: Bench) -> list[Row]:
    seeds = [(bench.seed, number) for number in range(bench.runs(1))]
    tasks = [(method, count, seeds) for method in ("st", "sta") for count in ATTRIBUTE_COUNTS]
    rows = [row for part in bench.map(by_attributes, tasks, "attributes") for row in part]
    rows.sort(key=lambda row: ("st", "sta", "sensgru").index(row["method"]))
    layouts = [(method, place, seeds) for place in _PLACEMENTS for method in ("sta", "sensgru")]
    spaced = [row for part in bench.map(by_spacing, layouts, "spacing") for row in part]
    gains = [_gain(placement, spaced) for placement in _PLACEMENTS]
    _plot(bench, rows, spaced, gains)
    return [*rows, *spaced, *gains, {"experiment": "the paper", "method": "sensgru", **PAPER}]


def _watchers(method: str, attributes: int, kind: type[Watcher] = FastWatcher) -> list[Watcher]:
    options = {"method": method, "window": WINDOW, "width": 0.2}
    return [kind(options, attributes) for _ in range(SENSORS)]


def draw_readings(rng: np.random.Generator, attributes: int) -> tuple[Floats, Any, Any]:
    """(time, sensor, attribute) readings, which are outliers, and which instants are events.

    Half of the outliers are events that all sensors share, and half are one sensor's faults. Half
    of each kind stand alone, and half come in runs.
    """

    def spells(columns: int) -> Any:
        alone = rng.random((WINDOW + READINGS, columns)) < OUTLIER_SHARE / 4
        runs = rng.random(((WINDOW + READINGS) // _RUN_LENGTH, columns)) < OUTLIER_SHARE / 4
        return alone | runs.repeat(_RUN_LENGTH, axis=0)

    events = spells(1)
    outliers = events | spells(SENSORS)
    values = rng.normal(rng.uniform(0.03, 0.6, attributes), NOISE, (*outliers.shape, attributes))
    values[outliers] = rng.uniform(*_OUTLIER_RANGE, (outliers.sum(), attributes))
    return values, outliers[WINDOW:], events[WINDOW:, 0]


def by_attributes(method: str, attributes: int, seeds: list[tuple[int, int]]) -> list[Row]:
    """A message is a radius or an outlier told to the neighbours, or an event to the gateway."""
    scores = []
    for seed in seeds:
        values, outliers, events = draw_readings(
            np.random.default_rng([*seed, attributes]), attributes
        )
        watchers, states, radii_sent = _watchers(method, attributes), [], 0
        for instant, readings in enumerate(values.tolist()):
            before = [watcher.radii for watcher in watchers]
            verdicts = judge_group(watchers, readings)
            if instant >= WINDOW:
                states.append([state for state, _ in verdicts])
                radii_sent += sum(
                    len(w.radii)
                    for w, old in zip(watchers, before, strict=True)
                    if w.radii is not old
                )
        flagged, declared = np.array(states) != "normal", (np.array(states) == "event").any(axis=1)
        rates = flagged[outliers].mean(), flagged[~outliers].mean(), declared[events].mean()
        scores.append([*rates, radii_sent + flagged.sum(), declared.sum()])
    detection, false_positives, events_found, between, reports = np.mean(scores, axis=0).tolist()
    row = {"experiment": "attributes", "method": method, "attributes": attributes}
    row |= {
        "detection": detection,
        "false_positives": false_positives,
        "events_found": events_found,
    }
    rows = [row | {"messages": round(between + reports)}]
    if method == "sta":
        rows.append(row | {"method": "sensgru", "messages": round(reports)})
    return rows


class _Trained(FastWatcher):
    """Stops learning once told to, so that every event meets the same window."""

    frozen = False

    def learn(self, reading: list[float], outlier: bool) -> None:
        if not self.frozen:
            super().learn(reading, outlier)


def event_distances(method: str, placement: str, rng: np.random.Generator) -> Floats:
    """(EVENTS, SENSORS), for nodes on a triangular lattice of unit spacing.

    The paper's worst case puts the event on the ring of neighbours, between two of them (STA), or
    half way to the next node (SensGru). Otherwise it is anywhere, and the nearest node judges.
    """
    if placement == "worst case":
        events = np.full(EVENTS, np.exp(1j * np.pi / 6) if method == "sta" else 0.5)
    else:
        points = rng.uniform(-0.6, 0.6, (4 * EVENTS, 2)) @ [1, 1j]
        events = points[np.abs(points[:, None] - _RING).argmin(axis=1) == 0][:EVENTS]
    return np.abs(events[:, None] - _RING * (method == "sta"))


def by_spacing(method: str, placement: str, seeds: list[tuple[int, int]]) -> list[Row]:
    found = np.zeros(len(SPACINGS))
    for seed in seeds:
        rng = np.random.default_rng(seed)
        watchers: list[Any] = _watchers(method, 3, _Trained)
        for readings in rng.normal(0.3, NOISE, (WINDOW, SENSORS, 3)).tolist():
            judge_group(watchers, readings)
        for watcher in watchers:
            watcher.frozen = True
        for index, spacing in enumerate(SPACINGS):
            shifts = _EVENT_SIZE * np.exp(-spacing * event_distances(method, placement, rng))
            for readings in rng.normal(0.3 + shifts[..., None], NOISE, (*shifts.shape, 3)).tolist():
                found[index] += any(
                    state == "event" for state, _ in judge_group(watchers, readings)
                )
    return [
        {"experiment": placement, "method": method, "spacing": spacing, "events_found": share}
        for spacing, share in zip(SPACINGS, (found / EVENTS / len(seeds)).tolist(), strict=True)
    ]


def _gain(placement: str, spaced: list[Row]) -> Row:
    """How much wider SensGru's nodes may stand while 90% of events are found."""
    widest = {}
    for method in ("sta", "sensgru"):
        shares = np.minimum.accumulate(_series(spaced, placement, method, "events_found"))
        widest[method] = np.interp(-_WANTED_DETECTION, -shares, SPACINGS)
    ratio = float(widest["sensgru"] / widest["sta"])
    gain = {"spacing_ratio": ratio, "fewer_nodes": 1 - ratio**-2}
    return {"experiment": placement, "method": "sensgru", **gain}


def _series(rows: list[Row], experiment: str, method: str, key: str) -> list[float]:
    return [row[key] for row in rows if (row["experiment"], row["method"]) == (experiment, method)]


def _plot(bench: Bench, rows: list[Row], spaced: list[Row], gains: list[Row]) -> None:
    figure, panels = new_figure(1, 3)
    titles = {"detection": "outliers found", "false_positives": "false positives"}
    for axes, (key, title) in zip(
        panels, (titles | {"messages": "messages sent"}).items(), strict=True
    ):
        for method, marker in zip(("st", "sta", "sensgru"), MARKERS, strict=False):
            values = _series(rows, "attributes", method, key)
            axes.plot(ATTRIBUTE_COUNTS, values, marker=marker, fillstyle="none", label=method)
        axes.set(xlabel="attributes", ylabel=title, ylim=(0, 1.05 if key == "detection" else None))
    panels[0].legend(frameon=False)
    bench.save(figure, "attributes")
    figure, panels = new_figure(1, 2, sharey=True)
    for axes, gain in zip(panels, gains, strict=True):
        for method, marker in zip(("sta", "sensgru"), MARKERS, strict=False):
            values = _series(spaced, gain["experiment"], method, "events_found")
            axes.plot(SPACINGS, values, marker=marker, label=method)
        title = f"{gain['experiment']}: {gain['spacing_ratio']:.2f} times as wide (paper: 2.36)"
        axes.set(xlabel="node spacing (decay lengths)", ylabel="events found", title=title)
    panels[0].legend(frameon=False)
    bench.save(figure, "spacing")
