"""News of the site, on its way to the log, the store and, if it is trouble, a person.

Three kinds of news are alerted. Their subject is a title of a few words.

- `trouble` stands until it is `mended`. Either may be told again and again, and is news once.
- `mishap` happens once, and has no end.
"""

import logging
from collections import Counter
from typing import Protocol

from earbit.files.safe_text import printable
from earbit.model.records import Event
from earbit.model.troubles import Trouble

log = logging.getLogger("earbit.daemon")

_MAX_MOTES_LOGGED = 20  # between two rounds
_MAX_WAITING = 65_536  # one for each possible mote
_MISHAP_ROUNDS = 600  # for which one is listed, so that an output that is reopening still sees it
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
        self._troubles: dict[str, Trouble] = {}
        self._mishaps: Counter[Trouble] = Counter()  # the rounds that each has left

    @property
    def troubles(self) -> tuple[Trouble, ...]:
        """Those that stand, and the recent mishaps."""
        return (*self._troubles.values(), *self._mishaps)

    def tell(self, kind: str, subject: str, text: str, level: int = logging.INFO) -> None:
        if not self._is_news(kind, subject, text):
            return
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
        self._mishaps -= Counter(self._mishaps.keys())
        return [Event(number, time, *news) for news in waiting]

    def _is_news(self, kind: str, title: str, text: str) -> bool:
        """Keeps the troubles up to date, too."""
        if kind == "trouble":
            is_new = title not in self._troubles
            self._troubles[title] = Trouble(title, title, text)
            return is_new
        if kind == "mishap":
            mishap = Trouble(f"{title}: {text}", title, text, lasts=False)
            is_new = mishap not in self._mishaps
            self._mishaps[mishap] = _MISHAP_ROUNDS
            return is_new
        return kind != "mended" or self._troubles.pop(title, None) is not None
