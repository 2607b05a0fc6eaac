"""Evens out a lasting sound's rise and fall, which reaches each mote at another time.

Just after a saw revs, the near motes are loud and the far ones not yet; just after it stops, the
reverse. So each mote keeps its recent peak, which fades at the same rate everywhere.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from earbit.inference.observation import Observation, details_of
from earbit.model.readings import Floats

# A source that drives past a mote at 5 m/s and 15 m fades this fast, and must not leave a trail.
_FADING_DB_PER_S = 1.5


class Lingering:
    def __init__(self) -> None:
        self._level_db: Floats | None = None

    def step(self, observation: Observation, elapsed_s: float) -> Observation:
        """The round with the levels that linger from those before it."""
        level_db = observation.level_db
        if self._level_db is not None:
            left_db = self._level_db - _FADING_DB_PER_S * elapsed_s
            faded_db = details_of(left_db >= 0, left_db)
            if faded_db is not None:
                level_db = faded_db if level_db is None else np.fmax(level_db, faded_db)
        self._level_db = level_db
        if level_db is observation.level_db or level_db is None:
            return observation
        fired = observation.fired | observation.known & (level_db >= 0)
        return replace(observation, fired=fired, level_db=details_of(fired, level_db))

    def state(self) -> dict[str, Any]:
        return {} if self._level_db is None else {"level_db": np.fmax(self._level_db, -1).tolist()}

    def restore(self, state: dict[str, Any]) -> None:
        level_db = np.array(state.get("level_db", [-1.0]))
        self._level_db = details_of(level_db >= 0, level_db)
