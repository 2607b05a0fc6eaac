"""The state of every mote at one moment."""

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from earbit.model.records import Setup
from earbit_protocol import records


class MoteState(IntEnum):
    """The values are stored. Only the bits of an OK mote are fused."""

    UNHEARD = 0
    OK = 1
    OVERDUE = 2
    LEARNING = 3
    FAULT = 4
    STUCK = 5
    DEAF = 6
    CHATTERING = 7
    DISABLED = 8
    UNPLACED = 9
    REVOKED = 10
    OUTDATED = 11
    UNREACHED = 12  # silent, but so is its gateway


STATE_NAMES = tuple(state.name.lower() for state in MoteState)

FAULT_NAMES = {
    records.FAULT_LEARNING: "learning",
    records.FAULT_SILENT: "silent microphone",
    records.FAULT_CLIPPING: "clipping",
    records.FAULT_LOST_AUDIO: "lost audio",
    records.FAULT_SENSOR: "sensor fault",
    records.FAULT_DETECTOR: "detector not installed",
    records.FAULT_RADIO: "radio restarted",
}

# NaN stands for "not known yet".
FLEET_ROW = np.dtype(
    [
        ("number", "<u2"),
        ("state", "u1"),
        ("faults", "u1"),
        ("settings_pending", "?"),
        ("last_contact", "<f8"),
        ("battery_v", "<f4"),
        ("rssi_dbm", "<f4"),
        ("loss", "<f4"),
        ("floor_db", "<f4"),
        ("threshold_db", "<f4"),
        ("firing_rate", "<f4"),
    ]
)
_DECIMALS = {
    "last_contact": 3,
    "battery_v": 2,
    "rssi_dbm": 0,
    "loss": 3,
    "floor_db": 1,
    "threshold_db": 1,
    "firing_rate": 4,
}


class MoteStatus(NamedTuple):
    id: str
    number: int
    x: float | None
    y: float | None
    state: str
    last_contact: float | None
    battery_v: float | None
    rssi_dbm: float | None
    loss: float | None
    """The share of its reports that do not arrive in time."""
    floor_db: float | None
    threshold_db: float | None
    firing_rate: float | None
    faults: tuple[str, ...]
    settings_pending: bool
    """The mote has not yet acknowledged the site's settings."""


def blank_rows(numbers: NDArray[np.int64]) -> NDArray[np.void]:
    rows = np.zeros(len(numbers), FLEET_ROW)
    rows["number"] = numbers
    for name in _DECIMALS:
        rows[name] = np.nan
    return rows


def carry_over(old: NDArray[np.void], new: NDArray[np.void]) -> NDArray[np.void]:
    """Copy into `new` the rows of `old` that have the same mote number, and return it."""
    _, here, there = np.intersect1d(new["number"], old["number"], return_indices=True)
    new[here] = old[there]
    return new


def strangers_among(rows: NDArray[np.void], numbers: NDArray[np.int64]) -> NDArray[np.void]:
    """The rows of motes that were heard without a position, and still have none."""
    strange = np.isin(rows["state"], (MoteState.UNPLACED, MoteState.REVOKED))
    return rows[strange & ~np.isin(rows["number"], numbers)]


@dataclass(frozen=True, eq=False)
class Fleet:
    """`rows` has the setup's motes in order, then any that were heard but are not among them."""

    time: float
    setup: Setup
    rows: NDArray[np.void]

    def counts(self) -> dict[str, int]:
        """How many motes are in each state."""
        counts = np.bincount(self.rows["state"], minlength=len(STATE_NAMES))
        return dict(zip(STATE_NAMES, counts.tolist(), strict=True))

    def motes(self) -> list[MoteStatus]:
        numbers = self.rows["number"].tolist()
        strangers = numbers[len(self.setup.ids) :]
        nowhere = [None] * len(strangers)
        faults = self.rows["faults"].tolist()
        names = {bits: fault_names(bits) for bits in set(faults)}
        columns = (
            [*self.setup.ids, *(f"#{number}" for number in strangers)],
            numbers,
            self.setup.positions[:, 0].tolist() + nowhere,
            self.setup.positions[:, 1].tolist() + nowhere,
            [STATE_NAMES[state] for state in self.rows["state"].tolist()],
            *(self._column(name, decimals) for name, decimals in _DECIMALS.items()),
            [names[bits] for bits in faults],
            self.rows["settings_pending"].tolist(),
        )
        return [MoteStatus._make(row) for row in zip(*columns, strict=True)]

    def _column(self, name: str, decimals: int) -> list[float | None]:
        values = self.rows[name].astype(float).round(decimals).tolist()
        return [None if math.isnan(value) else value for value in values]


def fault_names(faults: int) -> tuple[str, ...]:
    return tuple(name for bit, name in FAULT_NAMES.items() if faults & bit)
