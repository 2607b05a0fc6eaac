"""Sorts the records that gateways pass on. Only those that are authentic and new count."""

import logging
from collections import Counter
from collections.abc import Callable

import numpy as np

from earbit.network.downlink import Downlink
from earbit.network.keyring import Keyring
from earbit.network.liveness import Liveness
from earbit.network.numbering import Witnesses
from earbit.network.open_rounds import OpenRounds
from earbit.store import MoteState, Readings, Setup
from earbit_protocol import frames, records
from earbit_protocol.records import COMMAND, HEARTBEAT, JOIN, REPORT, WELCOME

_FROM_MOTES = (REPORT, HEARTBEAT, JOIN)
# A mote that was in step with the host before it restarted still speaks of these earlier rounds.
_STRAGGLING_ROUNDS = 2


class Inbox:
    """Holds the ledger and the roll of one run of rounds.

    `time_of(round)` is the date at which a round began, and `tell(mote, text, level)` logs.
    """

    def __init__(
        self,
        keyring: Keyring,
        roll: Liveness,
        revoked: frozenset[int],
        counters: Counter[str],
        time_of: Callable[[int], float],
        tell: Callable[[str, str, int], None],
    ) -> None:
        self.roll = roll
        self.ledger = OpenRounds(roll.setup.numbers, 0, roll.setup.round_s)
        self.orders = Downlink(roll.setup.mote_settings)
        self.witnesses = Witnesses()
        self._keyring = keyring
        self._counters = counters
        self._time_of = time_of
        self._tell = tell
        self.revoke(revoked)

    def begin(self, first: int) -> None:
        """Start afresh at this round."""
        setup = self.roll.setup
        self.ledger = OpenRounds(setup.numbers, first, setup.round_s)
        self.roll.restart_count()

    def revoke(self, revoked: frozenset[int]) -> None:
        """Refuse these numbers from now on, even if the setup still has them."""
        self._revoked = revoked
        numbers = enumerate(self.roll.setup.numbers.tolist())
        self._columns = {mote: column for column, mote in numbers if mote not in revoked}

    def change(self, setup: Setup) -> bool:
        """Go on with another setup. True if the motes need new settings."""
        if not np.array_equal(setup.numbers, self.roll.setup.numbers):
            self.ledger = self.ledger.for_motes(setup.numbers, setup.round_s)
        self.roll = self.roll.for_setup(setup)
        self.revoke(self._revoked)
        orders = Downlink(setup.mote_settings)
        if orders.body == self.orders.body:
            return False
        self.orders = orders
        self.roll.await_settings()
        return True

    def take(self, record: bytes, rssi_dbm: int, link: str) -> tuple[int, int] | None:
        """Enter a record. Gives (WELCOME or COMMAND, mote) if it calls for an answer."""
        kind, mote, number = records.read_header(record) or (-1, 0, 0)
        column = self._columns.get(mote)
        if kind not in _FROM_MOTES:
            self._take_unreadable(record)
        elif mote == 0 and kind == JOIN:
            pass  # a board that tests its radio after flashing
        elif not self._keyring.verify(mote, record):
            self._counters["frames_forged"] += 1
        elif column is None:
            return self._take_stranger(kind, mote, number, rssi_dbm)
        elif kind == JOIN:
            self._witness(column, mote, number)
            return WELCOME, mote
        elif refusal := self._refusal(kind, column, mote, number, link):
            self._counters[refusal] += 1
        elif kind == REPORT:
            self._take_report(record, column, number, rssi_dbm)
        else:
            return self._take_heartbeat(record, column, mote, number, rssi_dbm)
        return None

    def close_round(self, listening: list[str]) -> Readings:
        """Close the oldest open round, given the links that listened throughout its reports."""
        ledger, roll = self.ledger, self.roll
        lost, repaired = ledger.repair()
        roll.lose_reports(lost)
        self._counters["bits_repaired"] += repaired
        silent_is_quiet, trusted, unbiased, went_silent = roll.call(ledger.open, listening)
        for column in went_silent.tolist():
            ledger.retract(column, roll.last_heard(column))
        return ledger.close(silent_is_quiet, trusted, unbiased)

    def _take_unreadable(self, record: bytes) -> None:
        mote = frames.outdated_sender(record) or 0
        if mote not in self._columns or not self._keyring.verify(mote, record):
            self._counters["frames_malformed"] += 1
            return
        self._counters["frames_outdated"] += 1
        if self.roll.outdate(column := self._columns[mote], self.ledger.open):
            text = "runs an earlier version of Earbit; flash it again"
            self._tell(self.roll.setup.ids[column], text, logging.WARNING)

    def _witness(self, column: int, mote: int, number: int) -> None:
        """A mote that has been in step with this run can only have been nudged ahead since."""
        if number > self.ledger.newest + 1 and self.roll.last_heard(column) < 0:
            self.witnesses.hear(mote, number)

    def _refusal(self, kind: int, column: int, mote: int, number: int, link: str) -> str | None:
        """The counter of an authentic record that is of no use."""
        ledger = self.ledger
        if number > ledger.newest:
            self._witness(column, mote, number)
            return "frames_early"
        if number < ledger.oldest:
            straggles = ledger.oldest - number <= _STRAGGLING_ROUNDS
            return "frames_late" if straggles else "frames_replayed"
        in_time = number >= ledger.open
        if in_time:
            self.roll.reach(column, number, link)  # a duplicate too shows who can hear the mote
        if not ledger.is_new(kind, column, number):
            return "frames_duplicate" if in_time else "frames_replayed"
        return None

    def _take_report(self, record: bytes, column: int, number: int, rssi: int) -> None:
        ledger = self.ledger
        history, decided, details = records.read_report(record)
        self._counters["bits_repaired"] += ledger.report(column, number, history, decided, details)
        if number < ledger.open:
            self.roll.lose_reports(np.array([column]))
            self._counters["frames_late"] += 1
            return
        self._counters["reports"] += 1
        self.roll.report(column, number, self._time_of(number + 1), rssi, decided > 0)

    def _take_heartbeat(
        self, record: bytes, column: int, mote: int, number: int, rssi: int
    ) -> tuple[int, int] | None:
        beat = records.read_heartbeat(record)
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
        self._counters["frames_revoked" if revoked else "frames_unplaced"] += 1
        fresh = kind != JOIN and self.ledger.open <= number <= self.ledger.newest
        time = self._time_of(number + 1) if fresh else None
        state = MoteState.REVOKED if revoked else MoteState.UNPLACED
        if (fresh or kind == JOIN) and self.roll.stranger(mote, state, time, rssi):
            what = "a revoked key" if revoked else "a key of this site, but no position"
            self._tell(f"#{mote}", f"was heard with {what}", logging.WARNING)
        return (WELCOME, mote) if kind == JOIN and not revoked else None
