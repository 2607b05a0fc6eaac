"""The quarter-sphere detectors over a table of readings."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earbit.errors import InputError
from earbit.files.safe_text import normal_id
from earbit.files.table import read_table
from earbit_firmware.detectors.watcher import judge_group, moved_attributes
from earbit_tools.listening.fast_sphere import FastWatcher
from earbit_tools.listening.instants import places_in_turn, read_instants

MAX_ATTRIBUTES = 64  # bounds the work for each reading
MAX_READINGS = 5_000_000  # bounds memory: every row and its verdict are held at once
_LARGEST_VALUE = 1e100  # so that squares do not overflow
ROLES = ("mote", "array", "group", "time")


@dataclass(frozen=True)
class SensorTable:
    attributes: list[str]
    values: NDArray[np.float64]  # (rows, attributes); NaN where a cell is empty
    row_numbers: list[int]
    labels: dict[str, list[str]]  # by role, each row's mote, array, group or time, if given
    instants: list[float]  # rows of one instant are compared

    def label(self, role: str) -> list[str]:
        return self.labels.get(role) or [""] * len(self.values)


def read_readings(path: Path, attributes: list[str], columns: dict[str, str]) -> SensorTable:
    """`columns` names the column for each of the `ROLES` that the table has."""
    if not 1 <= len(set(attributes)) == len(attributes) <= MAX_ATTRIBUTES:
        raise InputError(f"name from 1 to {MAX_ATTRIBUTES} attributes, each once")
    table = read_table(path, [*attributes, *columns.values()], ids=columns.get("mote"))
    if not 1 <= len(table) <= MAX_READINGS:
        raise InputError(f"{path}: has {len(table)} rows; it needs from 1 to {MAX_READINGS}")
    values = np.column_stack([table[name].numbers(allow_missing=True) for name in attributes])
    for row, index in np.argwhere(np.abs(values) > _LARGEST_VALUE)[:1]:
        raise table[attributes[index]].error(row, "is too large")
    labels = {role: list(map(normal_id, table[name].texts())) for role, name in columns.items()}
    for role, texts in labels.items():
        if "" in texts:
            raise table[columns[role]].error(texts.index(""), "is empty")
    blank = [""] * len(table)
    sensors = list(zip(*(labels.get(role, blank) for role in ROLES[:3]), strict=True))
    if "time" in columns:
        instants = read_instants(table[columns["time"]], sensors, labels.get("group", blank))
    else:
        instants = places_in_turn(sensors)
    return SensorTable(attributes, values, table.row_numbers.tolist(), labels, instants)


def find_anomalies(readings: SensorTable, options: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A record for each row, in the table's order. `options` are those of a `Watcher`."""
    motes, arrays, groups = (readings.label(role) for role in ROLES[:3])
    if options["method"] == "sensgru":  # a mote's arrays confirm each other, and no one else
        groups = [f"{group}\0{mote}" for group, mote in zip(groups, motes, strict=True)]
    meetings = defaultdict(list)
    for row, key in enumerate(zip(readings.instants, groups, strict=True)):
        meetings[key].append(row)
    watchers: dict[object, Any] = defaultdict(
        lambda: FastWatcher(options, len(readings.attributes))
    )
    complete: Any = np.isfinite(readings.values).all(axis=1).tolist()
    verdicts: list[tuple] = [()] * len(complete)
    for _, rows in sorted(meetings.items()):
        members = [watchers[groups[row], motes[row], arrays[row]] for row in rows]
        values = [readings.values[row].tolist() if complete[row] else None for row in rows]
        for row, verdict in zip(rows, judge_group(members, values), strict=True):
            verdicts[row] = verdict
    for row, (state, deviations) in enumerate(verdicts):
        moved = moved_attributes(deviations) if deviations else []
        yield {
            "row": readings.row_numbers[row],
            **{role: texts[row] for role, texts in readings.labels.items()},
            "state": state,
            "moved": [readings.attributes[index] for index in moved],
        }
