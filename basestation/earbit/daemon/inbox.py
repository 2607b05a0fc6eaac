"""Sorts the frames that gateways pass on. Only those that are authentic and new count."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from earbit.daemon.keyring import Keyring
from earbit.daemon.ledger import Ledger
from earbit.daemon.numbering import Witnesses
from earbit.daemon.orders import Orders
from earbit.daemon.roll import Roll
from earbit.store import Bits, MoteState, Setup
from earbit_protocol import frames
from earbit_protocol.frames import COMMAND, HEARTBEAT, JOIN, REPORT, WELCOME
from earbit_protocol.ladder import next_step

_FROM_MOTES = (REPORT, HEARTBEAT, JOIN)
# A mote that was in step with the host before it restarted still speaks of these earlier rounds.
_STRAGGLING_ROUNDS = 2


class Inbox:
    """Holds the ledger and the roll of one run of rounds.

    `time_of(round)` is the date at which a round began, and `tell(mote, text)` takes news.
    """

    def __init__(
        self,
        keyring: Keyring,
        roll: Roll,
        revoked: frozenset[int],
        counters: Counter[str],
        time_of: Callable[[int], float],
        tell: Callable[[str, str], None],
    ) -> None:
        self.roll = roll
        self.ledger = Ledger(roll.setup.numbers, 0, roll.setup.round_s)
        self.orders = Orders(roll.setup.mote_settings)
        self.witnesses = Witnesses()
        self._keyring = keyring
        self._counters = counters
        self._time_of = time_of
        self._tell = tell
        self._sure_to_report: dict[int, list[int]] = {}
        self._enrol(revoked)

    def begin(self, first: int) -> None:
        """Start afresh at this round."""
        setup = self.roll.setup
        self.ledger = Ledger(setup.numbers, first, setup.round_s)
        self.ledger.ladder = setup.mote_settings["ladder"]
        self.roll.restart_count()
        self._sure_to_report.clear()

    def change(self, setup: Setup, revoked: frozenset[int]) -> bool:
        """Go on with another setup. True if the motes need new settings."""
        if not np.array_equal(setup.numbers, self.roll.setup.numbers):
            self.ledger = self.ledger.for_motes(setup.numbers, setup.round_s)
            self._sure_to_report.clear()
        self.ledger.ladder = setup.mote_settings["ladder"]
        self.roll = self.roll.for_setup(setup)
        self._enrol(revoked)
        orders = Orders(setup.mote_settings)
        if orders.body == self.orders.body:
            return False
        self.orders = orders
        self.roll.rows["settings_pending"] = True
        return True

    def take(self, frame: bytes, rssi_dbm: int, link: str) -> tuple[int, int] | None:
        """Enter a frame. Gives (WELCOME or COMMAND, mote) if it calls for an answer."""
        header = frames.read_header(frame)
        if header is None or header[0] not in _FROM_MOTES:
            return self._drop("frames_malformed")
        kind, mote, number = header
        if mote == 0 and kind == JOIN:  # a board that tests its radio after flashing
            return None
        if not self._keyring.verify(mote, frame):
            return self._drop("frames_forged")
        column = self._columns.get(mote)
        if column is None:
            return self._take_stranger(kind, mote, number, rssi_dbm)
        ledger = self.ledger
        if number > ledger.newest + 1:
            self.witnesses.hear(mote, number)
        if kind == JOIN:
            return WELCOME, mote
        if number > ledger.newest:
            return self._drop("frames_early")
        if number < ledger.oldest:
            straggles = ledger.oldest - number <= _STRAGGLING_ROUNDS
            return self._drop("frames_late" if straggles else "frames_replayed")
        in_time = number >= ledger.open
        if in_time:
            self.roll.reach(column, number, link)
        if not ledger.is_new(kind, column, number):
            return self._drop("frames_duplicate" if in_time else "frames_replayed")
        if kind == REPORT:
            return self._take_report(frame, column, mote, number, rssi_dbm)
        return self._take_heartbeat(frame, column, mote, number, rssi_dbm)

    def close_round(self, listening: list[str]) -> Bits:
        """Close the oldest open round, given the links that listened throughout its reports."""
        ledger, roll = self.ledger, self.roll
        lost, repaired = ledger.repair()
        roll.lose_reports(lost)
        self._counters["bits_repaired"] += repaired
        silent_is_quiet, fused, went_silent = roll.call(ledger.open, listening)
        # A mote on a raised step reports whatever it hears, so its silence is a lost report.
        silent_is_quiet[self._sure_to_report.pop(ledger.open, [])] = False
        for column in went_silent.tolist():
            ledger.retract(column, roll.last_heard(column))
        return ledger.close(silent_is_quiet, fused)

    def _enrol(self, revoked: frozenset[int]) -> None:
        self._revoked = revoked
        self._columns = {mote: at for at, mote in enumerate(self.roll.setup.numbers.tolist())}

    def _drop(self, counter: str) -> None:
        self._counters[counter] += 1

    def _take_report(self, frame: bytes, column: int, mote: int, number: int, rssi: int) -> None:
        ledger = self.ledger
        bit, step, earlier = frames.read_report(frame)
        self._counters["bits_repaired"] += ledger.report(column, number, bit, step, earlier)
        if number < ledger.open:
            self.roll.lose_reports(np.array([column]))
            return self._drop("frames_late")
        self._counters["reports"] += 1
        self.roll.report(column, number, self._time_of(number + 1), rssi, bit is not None)
        if ledger.ladder and next_step(step, earlier << 1 | (bit or 0), mote, number):
            self._sure_to_report.setdefault(number + 1, []).append(column)
        return None

    def _take_heartbeat(
        self, frame: bytes, column: int, mote: int, number: int, rssi: int
    ) -> tuple[int, int] | None:
        beat = frames.read_heartbeat(frame)
        self._counters["heartbeats"] += 1
        self.ledger.heartbeat(column, number, beat.history, beat.decided)
        pending = beat.settings_digest != self.orders.digest
        time = self._time_of(number + 1)
        is_newest = self.roll.heartbeat(column, number, time, rssi, beat, pending)
        return (COMMAND, mote) if pending and is_newest and number >= self.ledger.open else None

    def _take_stranger(
        self, kind: int, mote: int, number: int, rssi: int
    ) -> tuple[int, int] | None:
        """An unplaced mote may join, so that it is heard and shown. A revoked one may not."""
        revoked = mote in self._revoked
        self._drop("frames_revoked" if revoked else "frames_unplaced")
        fresh = kind != JOIN and self.ledger.open <= number <= self.ledger.newest
        time = self._time_of(number + 1) if fresh else None
        state = MoteState.REVOKED if revoked else MoteState.UNPLACED
        if (fresh or kind == JOIN) and self.roll.stranger(mote, state, time, rssi):
            what = "a revoked key" if revoked else "a key of this site, but no position"
            self._tell(f"#{mote}", f"was heard with {what}")
        return (WELCOME, mote) if kind == JOIN and not revoked else None
