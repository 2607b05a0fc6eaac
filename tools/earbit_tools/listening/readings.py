"""The quarter-sphere detectors over a table of readings."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earbit.errors import InputError
from earbit.files.table import read_table
from earbit.files.tabular.columns import Column, Table
from earbit_firmware.detectors.watcher import judge_group, moved_attributes
from earbit_tools.listening.fast_sphere import FastWatcher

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
    table = read_table(path, [*attributes, *columns.values()])
    if not 1 <= len(table) <= MAX_READINGS:
        raise InputError(f"{path}: has {len(table)} rows; it needs from 1 to {MAX_READINGS}")
    values = np.column_stack([table[name].numbers(allow_missing=True) for name in attributes])
    for row, index in np.argwhere(np.abs(values) > _LARGEST_VALUE)[:1]:
        raise table[attributes[index]].error(row, "is too large")
    labels = {role: table[name].texts() for role, name in columns.items()}
    for role, texts in labels.items():
        if "" in texts:
            raise table[columns[role]].error(texts.index(""), "is empty")
    blank = [""] * len(table)
    sensors = list(zip(*(labels.get(role, blank) for role in ROLES[:3]), strict=True))
    if "time" in columns:
        instants = _times(table[columns["time"]])
        _refuse_repeats(table, sensors, instants)
    else:
        instants = _places_in_turn(sensors)
    return SensorTable(attributes, values, table.row_numbers.tolist(), labels, instants)


def _times(column: Column) -> list[float]:
    def seconds(text: str) -> float | None:
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            return None
        return (moment - datetime(2000, 1, 1, tzinfo=moment.tzinfo and UTC)).total_seconds()

    if any(mark in column.values[0][1:] for mark in "-:/"):
        return column.convert(seconds, "is not a time such as 2026-03-31T14:30:05", float).tolist()
    return column.numbers().tolist()


def _refuse_repeats(table: Table, sensors: Sequence[object], instants: list[float]) -> None:
    seen = set()
    for row, key in enumerate(zip(sensors, instants, strict=True)):
        if key in seen:
            raise table.error(
                row,
                "this sensor already has a reading at this time; "
                "if the table holds several, give --mote-column or --array-column",
            )
        seen.add(key)


def _places_in_turn(sensors: Sequence[object]) -> list[float]:
    counts: Counter[object] = Counter()
    places: list[float] = []
    for sensor in sensors:
        places.append(counts[sensor])
        counts[sensor] += 1
    return places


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
