"""What a mote's earlier steps on the threshold ladder say about the level that it hears now."""

from typing import Any

import numpy as np

from earbit.results import Floats, Observation

_MEMORY_ROUNDS = 12


class Ceilings:
    """The raised threshold at which each mote was last quiet, while it goes on firing below it."""

    def __init__(self) -> None:
        self.offsets_db: Floats | None = None
        """0 for a mote with no ceiling. None if no mote has one."""
        self._ages: Floats | None = None

    def learn(self, observation: Observation) -> None:
        raised_db = observation.offsets_db
        if raised_db is None:
            self.offsets_db = self._ages = None
            return
        if self.offsets_db is None or self._ages is None:
            self.offsets_db, self._ages = np.zeros((2, len(raised_db)))
        holds = (raised_db < self.offsets_db) & (self._ages < _MEMORY_ROUNDS)
        kept = np.where(holds, self.offsets_db, 0)
        self.offsets_db = np.where(observation.fired, kept, raised_db * observation.known)
        self._ages = np.where(observation.fired, self._ages + 1, 0)

    def state(self) -> dict[str, Any]:
        if self.offsets_db is None or self._ages is None:
            return {}
        return {"offsets_db": self.offsets_db.tolist(), "ages": self._ages.tolist()}

    def restore(self, state: dict[str, Any]) -> None:
        self.offsets_db = np.array(state["offsets_db"]) if state else None
        self._ages = np.array(state["ages"]) if state else None
