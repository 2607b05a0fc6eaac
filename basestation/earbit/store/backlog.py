"""The rounds that wait in memory: quiet ones to spare a card, and any that a disk will not take."""

from collections import deque
from itertools import islice

from earbit.model.incidents import Incident
from earbit.store.reader import QUIET_WAIT_S
from earbit.store.tables import Entry

# A waiting round weighs its motes plus an overhead. This is an hour of a small site's rounds.
MAX_WEIGHT = 4_000_000
_ROUND_OVERHEAD = 1000
_QUIET_WEIGHT = MAX_WEIGHT // 4  # committed however young, which leaves room for a failure


class Backlog:
    """When it is full the oldest rounds are given up, but never an incident."""

    def __init__(self) -> None:
        self.rounds_lost = 0
        self._entries: deque[Entry] = deque()
        self._weight = 0

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def last_round(self) -> int:
        return self._entries[-1].round.number if self._entries else 0

    @property
    def incidents(self) -> list[Incident]:
        return list({one.id: one for entry in self._entries for one in entry.incidents}.values())

    @property
    def is_due(self) -> bool:
        """Whether it holds a round that is not quiet, or enough that are."""
        if not self._entries:
            return False
        newest = self._entries[-1]
        waited_s = len(self._entries) * newest.round.setup.round_s
        return waited_s >= QUIET_WAIT_S or self._weight >= _QUIET_WEIGHT or not newest.is_quiet

    def add(self, entry: Entry) -> None:
        self._entries.append(entry)
        self._weight += _weight(entry)
        if self._weight > MAX_WEIGHT:
            # Up to a checkpoint, so that the rounds after the gap can be replayed.
            starts = (at for at, one in enumerate(self._entries) if at and one.checkpoint)
            self.give_up(next(starts, 1))
            self._entries[0].keep_checkpoint = True

    def oldest(self, count: int) -> list[Entry]:
        return list(islice(self._entries, count))

    def remove(self, count: int) -> None:
        for _ in range(count):
            self._weight -= _weight(self._entries.popleft())

    def give_up(self, count: int) -> None:
        """Lose the oldest rounds. Their incidents pass to the next."""
        for _ in range(count):
            lost, heir = self.oldest(2)
            heir.incidents = list({one.id: one for one in lost.incidents + heir.incidents}.values())
            heir.incident_of_track |= lost.incident_of_track
            heir.clock_correction = heir.clock_correction or lost.clock_correction
            self.remove(1)
            self.rounds_lost += 1


def _weight(entry: Entry) -> int:
    return len(entry.round.setup.ids) + _ROUND_OVERHEAD
