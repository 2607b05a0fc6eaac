"""News of the site, on its way to the log and the store."""

import logging
from collections import Counter
from typing import Protocol

from earbit.files.safe_text import printable
from earbit.model.records import Event

log = logging.getLogger("earbit.daemon")

_MAX_MOTES_LOGGED = 20  # between two rounds
_MAX_WAITING = 65_536  # one for each possible mote
_WORRYING_COUNTS = (
    "lines_torn",
    "frames_forged",
    "frames_late",
    "frames_replayed",
    "frames_early",
    "gateway_drops",
    "rounds_failed",
    "rounds_unstored",
    "updates_missed",
)


class Tell(Protocol):
    def __call__(self, kind: str, subject: str, text: str, level: int = ...) -> None: ...


class EventLog:
    def __init__(self) -> None:
        self._waiting: list[tuple[str, str, str]] = []
        self._motes_logged = 0
        self._reviewed: Counter[str] = Counter()

    def tell(self, kind: str, subject: str, text: str, level: int = logging.INFO) -> None:
        self._motes_logged += kind == "mote"
        if kind != "mote" or self._motes_logged <= _MAX_MOTES_LOGGED:
            name = {"mote": f"mote {subject} ", "link": f"{subject}: "}.get(kind, "")
            log.log(level, "%s", printable(name + text))
        elif self._motes_logged == _MAX_MOTES_LOGGED + 1:
            log.warning("more motes have changed than are shown; see `earbit status`")
        if len(self._waiting) < _MAX_WAITING:
            self._waiting.append((kind, subject, text))

    def review(self, counters: Counter[str]) -> None:
        """Log what has been dropped since the last review, if anything has."""
        since, self._reviewed = counters - self._reviewed, counters.copy()
        if counts := [f"{name} {since[name]}" for name in _WORRYING_COUNTS if since[name]]:
            log.info("in the last %d rounds: %s", since["rounds"], ", ".join(counts))

    def take(self, number: int, time: float) -> list[Event]:
        """The news so far, as events of this round."""
        waiting, self._waiting, self._motes_logged = self._waiting, [], 0
        return [Event(number, time, *news) for news in waiting]
