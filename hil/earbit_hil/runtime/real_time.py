"""Runs a world at the pace of the wall clock, in a thread, and carries its ptys' bytes."""

import selectors
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from earbit_hil.boards.serial_port import SerialPort
from earbit_hil.runtime.scheduler import Scheduler
from earbit_hil.runtime.timeline import MICROSECONDS

# Events this near are not slept for. It is also the least time between two looks at the ptys.
_GRAIN_US = 1000
# A host that has fallen behind catches up by letting boards run this far out of order.
_MOST_LEEWAY_US = 25_000


class RealTime:
    def __init__(self, scheduler: Scheduler, ports: list[SerialPort], step_us: int) -> None:
        self.worst_lag_s = 0.0  # how far the host has fallen behind the wall clock
        self.leeway_us = 0
        self.failure: BaseException | None = None
        self.ended = threading.Event()
        self._scheduler = scheduler
        self._ports = ports
        self._step_us = step_us
        self._origin_us = self._polled_us = 0
        self._stopping = self._paused = False
        self._selector: selectors.BaseSelector = selectors.PollSelector()
        self._stepping = threading.Lock()
        self._turnstile = threading.Lock()  # lets a pause in, though the thread never rests
        self._thread = threading.Thread(target=self._run, name="emulator", daemon=True)

    def __enter__(self) -> Self:
        self._anchor()
        self._watch_ptys()
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopping = True
        self._thread.join()
        if self.failure:
            raise self.failure

    def is_running(self) -> bool:
        return not self._paused

    @contextmanager
    def paused(self) -> Iterator[None]:
        with self._turnstile, self._stepping:
            self._paused = True
            before_us = self._scheduler.horizon_us
            try:
                yield
            finally:
                self._paused = False
                if self._scheduler.horizon_us != before_us:  # a mere pause is caught up afterwards
                    self._anchor()
                self._watch_ptys()

    def wait_until(self, time_us: int) -> bool:
        wall_us = self._wall_us()
        self.worst_lag_s = max(self.worst_lag_s, (wall_us - time_us) / MICROSECONDS)
        early_us = time_us - wall_us
        self.leeway_us = min(_MOST_LEEWAY_US, max(0, -early_us // 2))
        if early_us < _GRAIN_US and 0 <= wall_us - self._polled_us < _GRAIN_US:
            return True
        ready = self._selector.select(max(0, early_us // _GRAIN_US * _GRAIN_US) / MICROSECONDS)
        self._polled_us = self._wall_us()
        for key, _ in ready:
            port = key.data
            self._scheduler.timeline.at(min(time_us, self._polled_us), port.write, port.pty.read())
        return not ready

    def _anchor(self) -> None:
        self._origin_us = time.monotonic_ns() // 1000 - self._scheduler.horizon_us

    def _watch_ptys(self) -> None:
        self._selector = selectors.PollSelector()
        for port in self._ports:
            if port.pty:
                self._selector.register(port.pty, selectors.EVENT_READ, port)

    def _wall_us(self) -> int:
        return time.monotonic_ns() // 1000 - self._origin_us

    def _run(self) -> None:
        try:
            while not self._stopping:
                with self._turnstile:
                    self._stepping.acquire()
                try:
                    self._scheduler.step(self._scheduler.horizon_us + self._step_us, self)
                finally:
                    self._stepping.release()
        except BaseException as error:  # noqa: BLE001 - raised again in the owner's thread
            self.failure = error
        finally:
            self.ended.set()
