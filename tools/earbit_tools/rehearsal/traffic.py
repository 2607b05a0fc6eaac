"""What the motes put on the air, and how much of it reached the host."""

from collections import defaultdict

from earbit.model.records import Round
from earbit_hil.radio.air import Air
from earbit_protocol.frames import split_frame
from earbit_protocol.records import REPORT, read_header, read_report


class Traffic:
    def __init__(self, air: Air) -> None:
        self.airtime_s: dict[str, float] = defaultdict(float)
        """By sender, since it was last cleared."""
        self._frames = air.sniff()
        self._sent: dict[int, set[int]] = {}  # by round: the motes that reported it as fired
        self._fired = self._delivered = 0

    @property
    def delivery(self) -> float | None:
        """The share of fired rounds that the host had when it closed them."""
        return self._delivered / self._fired if self._fired else None

    def take(self, closed: Round) -> None:
        for frame in self._frames:
            self.airtime_s[frame.sender] += frame.airtime_us / 1e6
            for record in split_frame(frame.earbit_frame):
                kind, mote, number = read_header(record) or (None, 0, 0)
                if kind == REPORT and read_report(record)[0] & 1 and number >= closed.number:
                    self._sent.setdefault(number, set()).add(mote)
        self._frames.clear()
        sent = self._sent.pop(closed.number, set())
        self._fired += len(sent)
        self._delivered += len(sent.intersection(closed.setup.numbers[closed.bits.fired].tolist()))
