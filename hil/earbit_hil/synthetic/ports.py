"""Simulated motes and gateways behind pseudo-terminals, in real time."""

import os
import select
import threading
import tty
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

from earbit.network.calendar import monotonic
from earbit_hil.synthetic.field import SimulatedMotes
from earbit_hil.synthetic.gateway import frame_lines
from earbit_protocol.records import REPORT_WINDOW_PERCENT

# A gateway passes frames on in batches, all through the round.
_BATCHES_PER_ROUND = 16
_POLL_S = 0.005  # under a batch's share of the shortest round


class Port:
    """A pseudo-terminal, which the daemon reaches by the link at `path`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.stalled = False
        """The gateway neither reads nor writes."""
        self._near, self._far = os.openpty()
        tty.setraw(self._far)
        os.set_blocking(self._near, False)
        path.symlink_to(os.ttyname(self._far))

    def fileno(self) -> int:
        return self._near

    def write(self, data: bytes) -> int:
        """What nobody reads is lost, as on a UART."""
        with suppress(BlockingIOError):
            return 0 if self.stalled else os.write(self._near, data)
        return 0

    def unplug(self) -> None:
        self.path.unlink()
        os.close(self._near)
        os.close(self._far)


class PortedField:
    """Runs the motes in a thread, with a port in `folder` for each of their gateways."""

    def __init__(
        self, motes: SimulatedMotes, folder: Path, clock: Callable[[], float] = monotonic
    ) -> None:
        self.motes = motes
        self.ports = {at: Port(folder / f"gateway{at}") for at in range(len(motes.gateways))}
        self.lock = threading.Lock()
        """Hold it to change the ports."""
        self._clock = clock
        self._batches: deque[tuple[float, int, bytes]] = deque()
        self._spoken = -1
        self._stopping = False
        self._thread = threading.Thread(target=self._run, daemon=True)

    @property
    def paths(self) -> list[str]:
        return [str(port.path) for port in self.ports.values()]

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping = True
        self._thread.join()
        for port in self.ports.values():
            port.unplug()

    def _run(self) -> None:
        while not self._stopping:
            with suppress(OSError):  # a port may be unplugged during the wait
                select.select(list(self.ports.copy().values()), [], [], _POLL_S)
            with self.lock:
                self._answer()
                self._speak()
                while self._batches and self._batches[0][0] <= self._clock():
                    _, at, data = self._batches.popleft()
                    if at in self.ports:
                        self.ports[at].write(data)

    def _answer(self) -> None:
        ready = select.select(list(self.ports.values()), [], [], 0)[0]
        for at, port in self.ports.items():
            if port in ready:
                with suppress(BlockingIOError):  # the daemon flushes the port as it opens it
                    data = os.read(port.fileno(), 4096)
                    if not port.stalled:
                        port.write(self.motes.gateways[at].answer(data, self._clock()))

    def _speak(self) -> None:
        time = next((one.timeline for one in self.motes.gateways if one.timeline), None)
        if time is None:
            return
        number = time.at(self._clock())[0] - 1
        if number in (self._spoken, self._spoken - 1):  # a gateway may slew back over a round's end
            return
        # Rounds that this thread slept through are spoken too, late, as real motes would go on.
        first = self._spoken + 1 if 0 < number - self._spoken < 100 else number
        self._spoken = number
        gap_s = time.round_ms / 1000 * REPORT_WINDOW_PERCENT / 100 / _BATCHES_PER_ROUND
        for one in range(first, number + 1):
            heard = self.motes.speak(one)
            for batch in range(_BATCHES_PER_ROUND):
                for at, frames in enumerate(heard):
                    if data := frame_lines(frames[batch::_BATCHES_PER_ROUND]):
                        self._batches.append((time.start_of(one + 1) + batch * gap_s, at, data))
