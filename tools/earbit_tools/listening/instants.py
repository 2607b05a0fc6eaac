"""Which readings count as taken together, so that they can confirm each other."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from earbit.files.tabular.columns import Column
from earbit.files.tabular.moments import has_dates, read_moments

_HOUR_S = 3600  # by which clocks go back


def places_in_turn(sensors: Sequence[Hashable]) -> list[float]:
    """With no times, the nth readings of all sensors are one instant."""
    counts: Counter[Hashable] = Counter()
    places: list[float] = []
    for sensor in sensors:
        places.append(counts[sensor])
        counts[sensor] += 1
    return places


def read_instants(
    column: Column, sensors: Sequence[Hashable], groups: Sequence[str]
) -> list[float]:
    """For each row, the time of the first reading in its group's turn.

    Loggers seldom tick together. A turn ends when a sensor reads again, or when none has for half
    of the usual interval.
    """
    times, is_steady = read_moments(column) if has_dates(column) else (column.numbers(), True)
    intervals: dict[Hashable, list[float]] = defaultdict(list)
    for rows in _rows_of(sensors).values():
        steps = np.diff(np.sort(times[rows]))
        if not is_steady and steps.any():
            _refuse_repeated_hour(column, rows, times[rows])
        _refuse_repeats(column, rows, times[rows], len(rows) == len(times))
        intervals[groups[rows[0]]] += steps.tolist()
    instants: list[float] = times.tolist()
    for group, rows in _rows_of(groups).items():
        pause = np.median(intervals[group] or [0]) / 2
        turn, start, last = set[Hashable](), 0.0, -np.inf
        for time, together in groupby(sorted(rows, key=instants.__getitem__), times.__getitem__):
            readers = {sensors[row]: row for row in together}
            if time - last > pause or not turn.isdisjoint(readers):
                turn, start = set(), float(time)
            turn, last = turn.union(readers), time
            for row in readers.values():
                instants[row] = start
    return instants


def _rows_of(keys: Sequence[Hashable]) -> dict[Hashable, list[int]]:
    rows = defaultdict(list)
    for row, key in enumerate(keys):
        rows[key].append(row)
    return rows


def _refuse_repeated_hour(column: Column, rows: list[int], times: NDArray[np.float64]) -> None:
    """One sensor's times, in the file's order, which may be newest first."""
    steps = np.diff(times)
    usual = np.median(steps)
    jumps = np.flatnonzero(steps * usual <= 0)
    lost = np.abs(usual - steps[jumps])
    if len(jumps) and (np.abs(lost - _HOUR_S) < min(abs(usual), _HOUR_S) / 2).all():
        before, after = rows[jumps[0]], rows[jumps[0] + 1]
        raise column.error(
            after,
            f"follows {column.text(before)!r}: that hour comes twice, as when the clocks go back. "
            "Write the times in UTC or with their offset, or leave out --time-column",
        )


def _refuse_repeats(
    column: Column, rows: list[int], times: NDArray[np.float64], is_only_sensor: bool
) -> None:
    advice = "; if the table holds several, give --mote-column or --array-column"
    first_at: dict[float, int] = {}
    for row, time in zip(rows, times.tolist(), strict=True):
        if (first := first_at.setdefault(time, row)) != row:
            raise column.table.error(
                row,
                f"this sensor already has a reading at {column.text(row)!r}, in row "
                f"{column.table.row_numbers[first]}{advice if is_only_sensor else '; remove one'}",
            )
