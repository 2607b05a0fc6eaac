"""The plots of `earbit listen` and `earbit anomalies`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from earbit_tools.figures import COLOURS, literal, new_figure

if TYPE_CHECKING:
    from earbit_tools.listening.readings import SensorTable

_MOST_MOTES = 8  # rows of panels, so that the picture stays readable
_MOST_ATTRIBUTES = 5  # columns, likewise
_BLUE, _RED, _GREEN, _PINK, _ORANGE, _, _GREY = COLOURS


def plot_rounds(records: Sequence[dict[str, Any]], round_s: float, title: str, path: Path) -> None:
    figure, axes = new_figure(panel_inches=(10, 4))
    unit, unit_s = ("min", 60) if len(records) * round_s > 600 else ("s", 1)
    edges = np.arange(len(records) + 1) * round_s / unit_s
    level, threshold, bit = (
        np.array([record[key] for record in records], dtype=float)
        for key in ("level_db", "threshold_db", "bit")
    )
    faults = np.array([record["fault"] or "" for record in records])
    level[faults == "silent"] = np.nan
    for values, colour, label in ((level, _BLUE, "level"), (threshold, _GREEN, "threshold")):
        if np.isfinite(values).any():
            steps = np.append(values, values[-1])
            axes.step(edges, steps, where="post", color=colour, linewidth=1, label=label)
    middles = (edges[:-1] + edges[1:]) / 2
    axes.plot(middles[bit == 1], level[bit == 1], ".", color=_RED, label="fired")
    for fault, colour in (("learning", _GREY), ("silent", _PINK), ("clipping", _ORANGE)):
        turns = edges[np.flatnonzero(np.diff(faults == fault, prepend=False, append=False))]
        if len(turns):
            spans = np.column_stack([turns[::2], turns[1::2] - turns[::2]])
            across = axes.get_xaxis_transform()
            axes.broken_barh(spans, (0, 1), transform=across, fc=colour, alpha=0.2, label=fault)
    axes.set(xlabel=f"time ({unit})", ylabel="dBFS", title=literal(title), xlim=(0, edges[-1]))
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(path)


def plot_readings(readings: "SensorTable", states: Sequence[str | None], path: Path) -> bool:
    """A row of panels for each mote, most alarms first if not all fit. True if all are shown."""
    motes, state = np.array(readings.label("mote")), np.array(states, dtype=str)
    arrays, instants = np.array(readings.label("array")), np.array(readings.instants)
    names = list(dict.fromkeys(motes.tolist()))
    shown = names
    if len(names) > _MOST_MOTES:
        alarms = Counter(motes[(state == "outlier") | (state == "event")].tolist())
        shown = sorted(names, key=lambda name: -alarms[name])[:_MOST_MOTES]
    attributes = readings.attributes[:_MOST_ATTRIBUTES]
    figure, panels = new_figure(len(shown), len(attributes), (5.2, 2.4), squeeze=False)
    handles = {}
    for name, row in zip(shown, panels, strict=True):
        mine = np.flatnonzero(motes == name)
        mine = mine[np.argsort(instants[mine], kind="stable")]
        place = np.unique(instants[mine], return_inverse=True)[1] + 1
        for axes, attribute, values in zip(row, attributes, readings.values[mine].T, strict=False):
            for array in np.unique(arrays[mine]):
                part = arrays[mine] == array
                axes.plot(place[part], values[part], color=_BLUE, linewidth=0.7)
            for kind, colour in (("learning", _GREY), ("outlier", _ORANGE), ("event", "black")):
                part = state[mine] == kind
                (handles[kind],) = axes.plot(place[part], values[part], ".", color=colour, ms=4)
            axes.set(ylabel=literal(attribute), title=literal(f"mote {name}" if name else ""))
    figure.supxlabel("reading")
    figure.legend(handles.values(), handles, loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path)
    return len(shown) == len(names) and attributes == readings.attributes
