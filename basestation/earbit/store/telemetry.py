"""Heartbeats, thinned to a row a mote now and then. Small integers keep the rows short."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from earbit.model.records import Span

_STEPS_PER_UNIT = {"battery_v": 1000, "rssi_dbm": 1, "loss": 100, "floor_db": 2, "threshold_db": 2}


class Effort(NamedTuple):
    """One mote's share of a stretch."""

    deployed_s: float = 0.0
    """How long it was part of the site while the daemon ran."""
    listened_s: float = 0.0
    """How long its bits were fused."""
    listened_rounds: int = 0
    fired_rounds: int = 0

    def plus(self, rounds: int, listened: int, fired: int, span: Span) -> "Effort":
        return Effort(
            self.deployed_s + rounds * span.round_s,
            self.listened_s + listened * span.round_s,
            self.listened_rounds + listened,
            self.fired_rounds + fired,
        )


def telemetry_rows(
    number: int,
    fleet_rows: NDArray[np.void],
    rounds: int,
    listened: NDArray[np.int64],
    fired: NDArray[np.int64],
) -> list[tuple[Any, ...]]:
    """Rows for the `telemetry` table, one for each mote."""
    readings = [
        [None if math.isnan(value) else round(value * steps) for value in fleet_rows[name].tolist()]
        for name, steps in _STEPS_PER_UNIT.items()
    ]
    count = len(fleet_rows)
    columns = (
        [number] * count,
        fleet_rows["number"].tolist(),
        fleet_rows["state"].tolist(),
        [rounds] * count,
        listened.tolist(),
        fired.tolist(),
        fleet_rows["faults"].tolist(),
    )
    return list(zip(*columns, *readings, strict=True))
