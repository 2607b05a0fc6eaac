"""Keeps the boards' processes and the timeline's events in causal order.

Time advances in steps. At the start of one, every board is told to run as far as the step's end,
its horizon, and they do so side by side. A board that needs an input on the way stops and waits.
Waiting boards and events are then served strictly by time, so a run depends on its seed alone.
"""

import heapq
from itertools import count
from typing import Protocol

from earbit_hil.runtime.timeline import NEVER, Timeline


class Runner(Protocol):
    def begin_step(self, start_us: int, horizon_us: int) -> None:
        """Start running towards the horizon."""

    def collect(self) -> None:
        """Take what it sends, until it stops."""

    def resume(self, known_until_us: int, next_runner_us: int) -> None:
        """Go on from a wait. No event comes until the first time, and no other runner acts
        before the second."""


class Pacer(Protocol):
    # Boards that wake within this time of one another may run side by side, out of strict order.
    leeway_us: int

    def wait_until(self, time_us: int) -> bool:
        """Sleep until this world time. False means that it woke early, and added an event."""


class Scheduler:
    def __init__(self) -> None:
        self.timeline = Timeline()
        self.horizon_us = 0
        self.runners: list[Runner] = []
        self._waits: list[tuple[int, int, Runner]] = []
        self._tickets: dict[Runner, int] = {}  # each runner's one wait that still counts
        self._order = count()

    def wake(self, runner: Runner, time_us: int) -> None:
        ticket = self._tickets[runner] = next(self._order)
        heapq.heappush(self._waits, (max(time_us, self.timeline.now_us), ticket, runner))

    def forget(self, runner: Runner) -> None:
        self._tickets.pop(runner, None)

    def step(self, horizon_us: int, pacer: Pacer | None = None) -> None:
        """Advance to `horizon_us`: as fast as possible, or at the pacer's pace."""
        timeline = self.timeline
        start_us, self.horizon_us = self.horizon_us, horizon_us
        for runner in self.runners:
            runner.begin_step(start_us, horizon_us)
        running, collect_by_us = list(self.runners), -1
        while True:
            event_us, wake_us = timeline.next_us(), self._next_wake_us()
            due_us = min(event_us, wake_us)
            if running and due_us > collect_by_us:
                for runner in running:
                    runner.collect()
                running.clear()
            elif pacer and not pacer.wait_until(min(due_us, horizon_us)):
                continue
            elif due_us > horizon_us:
                break
            elif event_us <= wake_us:
                timeline.run_next()
            else:
                timeline.now_us, _, runner = heapq.heappop(self._waits)
                self.forget(runner)
                runner.resume(min(event_us - 1, horizon_us), self._next_wake_us())
                if not running:
                    collect_by_us = min(horizon_us, wake_us + (pacer.leeway_us if pacer else 0)) - 1
                running.append(runner)
        timeline.now_us = horizon_us

    def _next_wake_us(self) -> int:
        waits = self._waits
        while waits and self._tickets.get(waits[0][2]) != waits[0][1]:
            heapq.heappop(waits)
        return waits[0][0] if waits else NEVER
