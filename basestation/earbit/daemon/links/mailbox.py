"""Carries what the links' threads read to the one thread that acts on it."""

import threading
from collections import Counter, deque
from collections.abc import Callable
from typing import Literal, NamedTuple, Protocol

# Twenty seconds of a serial link. A link that has this much waiting is not read until it has less.
MAX_WAITING_BYTES = 256 << 10
_NEWS_BYTES = 64  # what a piece of news is charged besides its data


class ByteLink(Protocol):
    """A way to one gateway. No method blocks."""

    name: str

    def write(self, data: bytes) -> None: ...

    def close(self) -> None: ...


class News(NamedTuple):
    time: float
    """When it happened, so that a busy daemon does not make a frame late."""
    link: ByteLink
    what: Literal["opened", "data", "closed"]
    data: bytes = b""
    reason: str = ""


class Mailbox:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._news: deque[News] = deque()
        self._waiting: Counter[ByteLink] = Counter()
        lock = threading.Lock()
        self._filled, self._emptied = threading.Condition(lock), threading.Condition(lock)
        self._closed = False

    def put(
        self,
        link: ByteLink,
        what: Literal["opened", "data", "closed"],
        data: bytes = b"",
        reason: str = "",
    ) -> None:
        with self._emptied:
            while data and self._waiting[link] >= MAX_WAITING_BYTES and not self._closed:
                self._emptied.wait()
            if not self._closed:
                self._waiting[link] += len(data) + _NEWS_BYTES
                self._news.append(News(self._clock(), link, what, data, reason))
                self._filled.notify()

    def take(self, timeout_s: float) -> tuple[list[News], float]:
        """(the news in order, a time by which there is no other)"""
        with self._filled:
            if not self._news:
                self._filled.wait(max(timeout_s, 0))
            news = list(self._news)
            self._news.clear()
            self._waiting.clear()
            self._emptied.notify_all()
            return news, self._clock()

    def close(self) -> None:
        with self._emptied:
            self._closed = True
            self._emptied.notify_all()
