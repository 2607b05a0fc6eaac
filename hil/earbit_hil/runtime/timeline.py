"""The world's true time, and what is due to happen in it."""

import heapq
from collections.abc import Callable
from itertools import count
from typing import Any

NEVER = 1 << 60  # later than any run
MICROSECONDS = 1_000_000


def to_us(seconds: float) -> int:
    return round(seconds * MICROSECONDS)


class Timeline:
    def __init__(self) -> None:
        self.now_us = 0
        self._events: list[tuple[int, int, Callable[..., object], tuple[Any, ...]]] = []
        self._order = count()

    def at(self, time_us: int, action: Callable[..., object], *arguments: Any) -> None:
        """Do something later. Events at one time keep the order in which they were added."""
        event = (max(time_us, self.now_us), next(self._order), action, arguments)
        heapq.heappush(self._events, event)

    def next_us(self) -> int:
        return self._events[0][0] if self._events else NEVER

    def run_next(self) -> None:
        self.now_us, _, action, arguments = heapq.heappop(self._events)
        action(*arguments)
