"""Has a stretch of an incident replayed by another process, at low priority.

In a thread, the solvers would compete with the round in progress for Python's lock.
"""

import subprocess
import sys
import threading
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

from earbit.errors import EarbitError, InputError
from earbit.model.incidents import Incident
from earbit.store import Store, Stretch

STRETCH_ROUNDS = 40  # bounds the wait for one request, which runs three methods on each
_TIMEOUT_S = 80  # for a replay; with the next, within the 130 s for which replay.js waits
_QUEUE_S = 40  # for another replay to end


class ReplayProcess:
    def __init__(self, store_path: Path) -> None:
        self._store_path = store_path
        self._one_at_a_time = threading.Lock()
        self._replay = lru_cache(maxsize=8)(self._run_worker)

    def stretch(self, incident: Incident, number: int | None) -> bytes:
        """As JSON, the stretch of the incident that holds this round, or else its first."""
        number = incident.first_round if number is None else number
        if not incident.first_round <= number <= incident.last_round:
            raise InputError(
                f"incident {incident.id} has rounds {incident.first_round} to {incident.last_round}"
            )
        bounds = self._bounds(incident, number)
        if not self._one_at_a_time.acquire(timeout=_QUEUE_S):
            raise EarbitError("another replay is running; try again shortly")
        try:
            return self._replay(*bounds)
        finally:
            self._one_at_a_time.release()

    def _bounds(self, incident: Incident, number: int) -> tuple[int, int]:
        """At most STRETCH_ROUNDS around a round, in all of which the motes were the same."""
        first = number - (number - incident.first_round) % STRETCH_ROUNDS
        last = min(first + STRETCH_ROUNDS - 1, incident.last_round)
        with Store(self._store_path) as store:
            spans = store.spans(Stretch(first=first, last=last))
        if not spans:
            raise InputError("these rounds are no longer stored; see store.retention_days")
        changes = [new.first for old, new in pairwise(spans) if new.setup_id != old.setup_id]
        return (
            max((change for change in changes if change <= number), default=first),
            min((change - 1 for change in changes if change > number), default=last),
        )

    def _run_worker(self, first: int, last: int) -> bytes:
        arguments = [str(self._store_path.resolve()), str(first), str(last)]
        # -P keeps the working directory, which may hold anyone's files, out of the import path.
        command = [sys.executable, "-P", "-m", "earbit.daemon.web.comparison", *arguments]
        try:
            worker = subprocess.run(command, capture_output=True, timeout=_TIMEOUT_S, check=False)
        except subprocess.TimeoutExpired:
            raise EarbitError("the replay takes too long here; use `earbit replay`") from None
        if worker.returncode:
            cause = worker.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise EarbitError(f"the replay failed: {cause}")
        return worker.stdout
