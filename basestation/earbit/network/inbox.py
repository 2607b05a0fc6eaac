"""Sorts the records that gateways pass on. Only those that are authentic and new count."""

import logging
from collections import Counter
from collections.abc import Callable

import numpy as np

from earbit.model.fleet import MoteState
from earbit.model.readings import Readings
from earbit.model.records import Setup
from earbit.network.clones import CloneSpotter
from earbit.network.downlink import Downlink
from earbit.network.keyring import Keyring
from earbit.network.liveness import Liveness
from earbit.network.numbering import OtherRuns, Witnesses
from earbit.network.open_rounds import OpenRounds
from earbit.site import Roster
from earbit.site.findings import Finding, KeyId
from earbit_protocol import frames, records
from earbit_protocol.records import COMMAND, HEARTBEAT, JOIN, REPORT, WELCOME

_FROM_MOTES = (REPORT, HEARTBEAT, JOIN)
# A mote that was in step with the host before it restarted still speaks of these earlier rounds.
_STRAGGLING_ROUNDS = 2


class Inbox:
    """Holds the open rounds of one run of rounds, and who is alive.

    `time_of(round)` is the date at which a round began, and `tell(mote, text, level)` logs.
    """

    def __init__(
        self,
        keyring: Keyring,
        liveness: Liveness,
        other_runs: OtherRuns,
        counters: Counter[str],
        time_of: Callable[[int], float],
        tell: Callable[[str, str, int], None],
    ) -> None:
        self.liveness = liveness
        self.rounds = OpenRounds(liveness.setup.numbers, 0, liveness.setup.round_s)
        self.downlink = Downlink(liveness.setup.mote_settings)
        self.witnesses = Witnesses()
        self.findings: list[Finding] = []
        """Those that the roster lacks. Each rests on an authentic record."""
        self._other_runs = other_runs
        self._clones = CloneSpotter()
        self._keyring = keyring
        self._counters = counters
        self._time_of = time_of
        self._tell = tell
        self.rekey(keyring.roster)

    def begin(self, first: int) -> None:
        """Start afresh at this round."""
        setup = self.liveness.setup
        self.rounds = OpenRounds(setup.numbers, first, setup.round_s)
        self.liveness.restart_count()
        self._other_runs.begin(first)

    def rekey(self, roster: Roster) -> None:
        """Take only this roster's keys from now on, even if the setup still has others."""
        self._keyring.follow(roster)
        self._choose_columns()
        for row in self.liveness.fleet(0).rows[len(self.liveness.rows) :]:
            if self._keyring.key_id(mote := int(row["number"])) in roster.revoked_keys:
                self.liveness.stranger(mote, MoteState.REVOKED, None, row["rssi_dbm"])

    def find(self, finding: Finding) -> None:
        if finding not in self.findings and finding not in self._keyring.roster.findings:
            self.findings.append(finding)

    def change(self, setup: Setup) -> bool:
        """Go on with another setup. True if the motes need new settings."""
        if not np.array_equal(setup.numbers, self.liveness.setup.numbers):
            self.rounds = self.rounds.for_motes(setup.numbers, setup.round_s)
        self.liveness = self.liveness.for_setup(setup)
        self._choose_columns()
        downlink = Downlink(setup.mote_settings)
        if downlink.body == self.downlink.body:
            return False
        self.downlink = downlink
        self.liveness.await_settings()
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
            if kind == JOIN and (key_id := self._keyring.meet(mote, record)):
                return self._take_stranger(kind, key_id, number, rssi_dbm)
            self._counters["frames_forged"] += 1
        elif column is None:
            return self._take_stranger(kind, self._keyring.key_id(mote), number, rssi_dbm)
        elif kind == JOIN:
            self._witness(column, mote, number)
            return WELCOME, mote
        elif refusal := self._refusal(record, kind, column, mote, number, link):
            self._counters[refusal] += 1
        elif kind == REPORT:
            self._take_report(record, column, number, rssi_dbm)
        else:
            return self._take_heartbeat(record, column, mote, number, rssi_dbm)
        return None

    def close_round(self, listening: list[str]) -> Readings:
        """Close the oldest open round, given the links that listened throughout its reports."""
        rounds, liveness = self.rounds, self.liveness
        lost, repaired = rounds.repair()
        liveness.lose_reports(lost)
        self._counters["bits_repaired"] += repaired
        silent_is_quiet, trusted, unbiased, went_silent = liveness.presence(rounds.open, listening)
        for column in went_silent.tolist():
            rounds.retract(column, liveness.last_heard(column))
        self._clones.forget_before(rounds.open + 1)
        return rounds.close(silent_is_quiet, trusted, unbiased)

    def _choose_columns(self) -> None:
        roster = self._keyring.roster
        sound = roster.by_number.keys() - roster.revoked_numbers
        numbers = enumerate(self.liveness.setup.numbers.tolist())
        self._columns = {mote: column for column, mote in numbers if mote in sound}

    def _take_unreadable(self, record: bytes) -> None:
        mote = frames.outdated_sender(record) or 0
        if mote not in self._columns or not self._keyring.verify(mote, record):
            self._counters["frames_malformed"] += 1
            return
        self._counters["frames_outdated"] += 1
        if self.liveness.outdate(column := self._columns[mote], self.rounds.open):
            text = "runs an earlier version of Earbit; flash it again"
            self._tell(self.liveness.setup.ids[column], text, logging.WARNING)

    def _witness(self, column: int, mote: int, number: int) -> None:
        """A mote that has been in step with this run can only have been nudged ahead since."""
        newest = self.rounds.newest
        if self.liveness.last_heard(column) >= 0:
            return
        if number > newest + 1:
            self.witnesses.hear(mote, number)
        if self._other_runs.hear(mote, number, newest, len(self._columns)):
            self.find(Finding(kind="outrun"))

    def _refusal(
        self, record: bytes, kind: int, column: int, mote: int, number: int, link: str
    ) -> str | None:
        """The counter of an authentic record that is of no use."""
        rounds = self.rounds
        if not rounds.oldest <= number <= rounds.newest:
            self._witness(column, mote, number)
            if number > rounds.newest:
                return "frames_early"
            straggles = rounds.oldest - number <= _STRAGGLING_ROUNDS
            return "frames_late" if straggles else "frames_replayed"
        in_time = number >= rounds.open
        if in_time:
            self.liveness.reach(column, number, link)  # a duplicate too shows who can hear the mote
            interval = self.liveness.setup.mote_settings["heartbeat_rounds"]
            if self._clones.hear(kind, mote, number, record, interval):
                self.find(Finding(kind="cloned", number=mote, salt=self._keyring.key_id(mote)[1]))
        if not rounds.is_new(kind, column, number):
            return "frames_duplicate" if in_time else "frames_replayed"
        return None

    def _take_report(self, record: bytes, column: int, number: int, rssi: int) -> None:
        rounds = self.rounds
        history, decided, details, clock = records.read_report(record)
        repaired = rounds.report(column, number, history, decided, details, clock)
        self._counters["bits_repaired"] += repaired
        if number < rounds.open:
            self.liveness.lose_reports(np.array([column]))
            self._counters["frames_late"] += 1
            return
        self._counters["reports"] += 1
        self.liveness.report(column, number, self._time_of(number + 1), rssi, decided > 0)

    def _take_heartbeat(
        self, record: bytes, column: int, mote: int, number: int, rssi: int
    ) -> tuple[int, int] | None:
        beat = records.read_heartbeat(record)
        self._counters["heartbeats"] += 1
        self.rounds.heartbeat(column, number, beat.history, beat.decided)
        pending = beat.settings_digest != self.downlink.digest
        time = self._time_of(number + 1)
        is_newest = self.liveness.heartbeat(column, number, time, rssi, beat, pending)
        return (COMMAND, mote) if pending and is_newest and number >= self.rounds.open else None

    def _take_stranger(
        self, kind: int, key_id: KeyId, number: int, rssi: int
    ) -> tuple[int, int] | None:
        """An unplaced mote may join, so that it is heard and shown. A revoked one may not."""
        roster, (mote, salt) = self._keyring.roster, key_id
        revoked = key_id in roster.revoked_keys
        self._counters["frames_revoked" if revoked else "frames_unplaced"] += 1
        if not revoked and key_id not in roster.by_key:
            self.find(Finding(kind="unknown", number=mote, salt=salt))
        if key_id != self._keyring.key_id(mote):
            return None  # its number is another board's
        fresh = kind != JOIN and self.rounds.open <= number <= self.rounds.newest
        time = self._time_of(number + 1) if fresh else None
        state = MoteState.REVOKED if revoked else MoteState.UNPLACED
        if (fresh or kind == JOIN) and self.liveness.stranger(mote, state, time, rssi):
            what = "a revoked key" if revoked else "a key of this site, but no position"
            self._tell(f"#{mote}", f"was heard with {what}", logging.WARNING)
        return (WELCOME, mote) if kind == JOIN and not revoked else None
