"""How outputs hear of each round, without ever being able to delay the next."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from earbit.errors import EarbitError
from earbit.model.fleet import Fleet
from earbit.model.incidents import Incident
from earbit.model.readings import Mask
from earbit.model.records import Event, Round
from earbit.model.troubles import Trouble
from earbit.network.gateway_link import LinkStatus

log = logging.getLogger(__name__)

MAX_WAITING_UPDATES = 100  # bounds the memory that a hung output holds

TrueSources = Callable[[int], Sequence[Sequence[float]]]
"""Gives the true (x, y) of each source in a round. Only a demo or a rehearsal knows them."""


@dataclass(frozen=True, eq=False)
class Update:
    """A closed round and the state of the site after it. Nothing in it changes later."""

    round: Round
    region: Mask | None
    """The motes near a source. None without a detection, or if no listener `wants_region`."""
    incidents: tuple[Incident, ...]
    """Those that are open, and those that this round closed."""
    opened: tuple[Incident, ...]
    """Those that this round opened."""
    events: tuple[Event, ...]
    fleet: Fleet
    links: tuple[LinkStatus, ...]
    counters: Mapping[str, int]
    """Totals since the daemon started, by the names in `counters.COUNTERS`."""
    store_failure: str | None
    """None if the round is on the disk; otherwise why it is not."""
    latency_s: float
    """From the deadline for the round's reports until it was stored."""
    troubles: tuple[Trouble, ...] = ()
    """What is wrong with the whole site in this round, however briefly."""
    waited_s: float = 0.0
    """From the round's start until it closed: two rounds, or longer with relays."""
    awaited: int = 0
    """The motes that listened, but are unknown in this round as it closed before their word."""


class Listener:
    """An output. All three methods run in a thread of its own, so they may block.

    One that falls MAX_WAITING_UPDATES behind misses the oldest.
    """

    wants_region = False

    def start(self) -> None:
        pass

    def update(self, update: Update) -> None:
        raise NotImplementedError

    def close(self) -> None:
        pass


class Occasion(NamedTuple):
    """What an output is told as it opens, besides the site."""

    truth: TrueSources | None = None
    rehearsal: bool = False
    """Nothing that is heard is real, and whatever reaches a person must say so."""
    earlier: tuple[Listener, ...] = ()
    """The outputs that were opened before it."""


class Courier:
    """Carries updates to one listener."""

    def __init__(self, listener: Listener) -> None:
        self.listener = listener
        self._waiting: deque[Update] = deque(maxlen=MAX_WAITING_UPDATES)
        self._changed = threading.Condition()
        self._closing = False
        self._failing = False
        self._thread = threading.Thread(target=self._run, name=type(listener).__name__, daemon=True)
        self._thread.start()

    def post(self, update: Update) -> bool:
        """Never blocks. False if an older update had to make way."""
        with self._changed:
            had_room = len(self._waiting) < MAX_WAITING_UPDATES
            self._waiting.append(update)
            self._changed.notify()
        return had_room

    def close(self) -> None:
        """Have the listener closed once it has had the updates that wait."""
        with self._changed:
            self._closing = True
            self._changed.notify()

    def join(self, timeout_s: float) -> None:
        self._thread.join(timeout_s)
        if self._thread.is_alive():
            log.warning("%s did not finish in time", self._thread.name)

    def _run(self) -> None:
        if not self._call("start"):
            return
        while (update := self._next()) is not None:
            self._call("update", update)
        self._call("close")

    def _next(self) -> Update | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closing)
            return self._waiting.popleft() if self._waiting else None

    def _call(self, method: str, *arguments: Update) -> bool:
        """A broken output must not stop the site, nor fill the log with the same failure."""
        try:
            getattr(self.listener, method)(*arguments)
        except Exception as error:
            if not self._failing:
                is_bug = not isinstance(error, EarbitError | OSError)
                log.error("%s failed: %s", self._thread.name, error, exc_info=is_bug)
            self._failing = True
        else:
            self._failing = False
        return not self._failing
