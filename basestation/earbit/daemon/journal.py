"""News of the site, on its way to the log and the store."""

import logging

from earbit.files.safe_text import printable
from earbit.store import Event

log = logging.getLogger("earbit.daemon")

_MAX_LOGGED = 20  # between two rounds
_MAX_WAITING = 65_536


class Journal:
    def __init__(self) -> None:
        self._waiting: list[tuple[str, str, str]] = []

    def tell(self, kind: str, subject: str, text: str, level: int = logging.INFO) -> None:
        if len(self._waiting) < _MAX_LOGGED or level > logging.INFO:
            name = {"mote": f"mote {subject} ", "link": f"{subject}: "}.get(kind, "")
            log.log(level, "%s", printable(name + text))
        elif len(self._waiting) == _MAX_LOGGED:
            log.info("more has changed than is shown; see `earbit status`")
        if len(self._waiting) < _MAX_WAITING:
            self._waiting.append((kind, subject, text))

    def take(self, number: int, time: float) -> list[Event]:
        """The news so far, as events of this round."""
        waiting, self._waiting = self._waiting, []
        return [Event(number, time, *news) for news in waiting]
