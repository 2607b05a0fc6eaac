"""What a joined mote says after each round: a report, a heartbeat, both or nothing."""

from earbit_protocol.auth import Key
from earbit_protocol.frames import (
    FAULT_LEARNING,
    HISTORY_ROUNDS,
    Heartbeat,
    heartbeat_frame,
    report_frame,
)
from earbit_protocol.ladder import next_step

_HISTORY_MASK = (1 << HISTORY_ROUNDS) - 1
_FIRST_GAP_ROUNDS = 4


class Reporter:
    """One for each join, since a history holds only for an unbroken run of rounds."""

    def __init__(self, key: Key, mote: int) -> None:
        self.step = 0  # the ladder step of the round under way
        self.faults = 0
        self.heartbeat_wanted = True
        self._key = key
        self._mote = mote
        self._history = 0
        self._decided = 0
        self._gap_rounds = _FIRST_GAP_ROUNDS

    def record(self, round_number: int, bit: int | None, ladder: bool) -> bytes | None:
        """Note a round's bit, and return its report unless silence says the same."""
        news = bit or self.step or (bit is None) != (self._decided == 0)
        frame = None
        if news:
            earlier = self._history & 0xFF
            frame = report_frame(self._key, self._mote, round_number, bit, self.step, earlier)
        self._history = (self._history << 1 | (bit or 0)) & _HISTORY_MASK
        if bit is None:
            self._decided = 0
        else:
            self._decided = min(self._decided + 1, HISTORY_ROUNDS)
            self.faults &= ~FAULT_LEARNING
        self.step = next_step(self.step, self._history, self._mote, round_number) if ladder else 0
        return frame

    def is_heartbeat_due(self, round_number: int, heartbeat_rounds: int) -> bool:
        """Motes take turns by number. The first gaps are short, to learn the clock's rate."""
        gap_rounds = min(self._gap_rounds, heartbeat_rounds)
        if (round_number + self._mote) % gap_rounds:
            return self.heartbeat_wanted
        self._gap_rounds = 2 * gap_rounds
        return True

    def heartbeat(
        self, round_number: int, floor_db: float, threshold_db: float, battery_mv: int, digest: int
    ) -> bytes:
        beat = Heartbeat(
            self._history, self._decided, floor_db, threshold_db, battery_mv, self.faults, digest
        )
        self.faults = 0
        self.heartbeat_wanted = False
        return heartbeat_frame(self._key, self._mote, round_number, beat)
