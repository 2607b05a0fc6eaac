"""Writes a store. What the disk will not take waits in memory, and is written when it will."""

import os
import sqlite3
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from earbit.errors import InputError
from earbit.model.fleet import Fleet
from earbit.model.incidents import FarSound, Incident
from earbit.model.readings import Hints, Readings
from earbit.model.records import Event, Round, Setup, Span, Stretch
from earbit.store import database
from earbit.store.database import StoreError
from earbit.store.packing import pack_hints, pack_readings
from earbit.store.reader import Store

# A waiting round weighs its motes plus an overhead. This is an hour of a small site's rounds.
MAX_BACKLOG = 4_000_000
_ROUND_OVERHEAD = 1000
# A round whose time is further than this from its span's reckoning starts a new span.
_CLOCK_SLACK_S = 0.01
_BATCH_ROUNDS = 256  # in one transaction, when a backlog is written
_RESERVE_BYTES = 256 << 10  # given back on a full disk, so that SQLite can open its journal
_LOCK_WAIT_MS = 250  # for another program's write; the round then waits in memory
_PRUNED_TABLES = ("rounds", "repairs", "fixes", "telemetry", "events", "checkpoints")
_MAX_PRUNED_ROUNDS = 20_000  # at a time, so that pruning does not hold up a round
_SECONDS_PER_DAY = 86_400
_NO_FILE = -1, -1  # an identity that no file has, so that the next commit opens the path again
# A person's verdict is in the same row, and is left alone.
_INCIDENT_COLUMNS = (
    *("id", "first_round", "last_round", "x", "y", "radius_m", "open", "bang", "outside"),
    *("bearing_deg", "likely_radius_m", "wanted", "shots"),
)
_UPSERT_INCIDENT = (
    f"INSERT INTO incidents ({', '.join(_INCIDENT_COLUMNS)})"
    f" VALUES ({', '.join(f':{name}' for name in _INCIDENT_COLUMNS)}) ON CONFLICT (id)"
    f" DO UPDATE SET {', '.join(f'{name} = :{name}' for name in _INCIDENT_COLUMNS[2:])}"
)


@dataclass
class Addenda:
    """What is added to rounds that may already be stored."""

    events: list[Event] = field(default_factory=list)
    repairs: list[tuple[int, Readings]] = field(default_factory=list)
    telemetry: list[tuple[Any, ...]] = field(default_factory=list)
    far_sounds: list[FarSound] = field(default_factory=list)


class Snapshot(NamedTuple):
    """What the daemon resumes from, and what `earbit status` shows."""

    fleet: Fleet
    summary: dict[str, Any]
    blobs: dict[str, bytes]
    farewell: Addenda | None = None
    """At shutdown, what no later round can carry."""


@dataclass
class Entry:
    """A round, and all else that is committed with it."""

    round: Round
    clock_sure: bool = True
    incidents: list[Incident] = field(default_factory=list)
    incident_of_track: dict[int, int] = field(default_factory=dict)
    addenda: Addenda = field(default_factory=Addenda)
    checkpoint: bytes | None = None
    """The pipeline's state before this round, from `database.pack_json`."""
    keep_checkpoint: bool = False
    clock_correction: tuple[int, float] | None = None
    """(round, seconds): the unsure times since that round were found to be early by so much."""


class Writer(Store):
    """The daemon's end of the store. The caller sees to it that there is only one."""

    def __init__(self, path: str | Path, durable: bool = True) -> None:
        self._durable = durable
        super().__init__(path)
        self._file, self._folder = _identity(self.path), _identity(self.path.parent)
        self.failure: str | None = None
        """Why the last commit failed, if it did."""
        self.rounds_lost = 0
        self._backlog: deque[Entry] = deque()
        self._backlog_size = 0
        self._snapshot: Snapshot | None = None
        self._forget()

    def add(self, entry: Entry) -> None:
        self._backlog.append(entry)
        self._backlog_size += _size(entry)
        if self._backlog_size > MAX_BACKLOG:
            # Up to a checkpoint, so that the rounds after the gap can be replayed.
            starts = (at for at, one in enumerate(self._backlog) if at and one.checkpoint)
            for _ in range(next(starts, 1)):
                self._drop_oldest()
            self._backlog[0].keep_checkpoint = True

    def is_displaced(self) -> bool:
        """Whether the file was moved, deleted or replaced. The next commit then opens the path.

        SQLite would write on, into a file that nobody can find.
        """
        return _identity(self.path) != self._file and _identity(self.path.parent) == self._folder

    def add_snapshot(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    def commit(self) -> bool:
        """Write all that waits, and say whether it is on the disk."""
        try:
            self._follow_path()
            while self._backlog or self._snapshot:
                self._commit_batch()
        except StoreError as error:
            self.failure = str(error)
            self._forget()
            return False
        self.failure = None
        return True

    def next_ids(self) -> tuple[int, int]:
        """A track id and an incident id above all that are stored."""
        track, incident = self._query(
            "SELECT max((SELECT coalesce(max(track), 0) FROM fixes),"
            " (SELECT coalesce(max(track), 0) FROM incident_tracks)),"
            " (SELECT coalesce(max(id), 0) FROM incidents)"
        )[0]
        return track + 1, incident + 1

    def prune(self, retention_days: float) -> None:
        """Delete some of the rounds that have this much recorded time after them.

        Recorded time and not the date decides, so a clock that leaps ahead deletes nothing.
        The cut falls on a checkpoint, so that what stays can still be replayed.
        """
        self._follow_path()
        spans = self.spans()
        cut = _round_with_time_after(spans, retention_days * _SECONDS_PER_DAY)
        rows = self._query(
            "SELECT round FROM checkpoints WHERE kept AND round > ? AND round <= ? ORDER BY round",
            spans[0].first if spans else 0,
            cut,
        )
        if not rows:
            return
        cut = max(row[0] for row in rows if row[0] <= rows[0][0] + _MAX_PRUNED_ROUNDS)
        with database.explained(self.path), self._connection as connection:
            connection.execute("BEGIN IMMEDIATE")
            for table in _PRUNED_TABLES:
                connection.execute(f"DELETE FROM {table} WHERE round < ?", (cut,))
            connection.execute("DELETE FROM far_sounds WHERE first_round < ?", (cut,))
            connection.execute(
                "DELETE FROM hints WHERE round < (SELECT max(round) FROM hints WHERE round <= ?)",
                (cut,),
            )
        with database.explained(self.path):
            self._connection.executescript("PRAGMA incremental_vacuum")

    def _connect(self) -> sqlite3.Connection:
        """Even reading takes some room on the disk, so some is held back for a start without."""
        reserve = self.path.with_name(self.path.name + "-reserve")
        try:
            connection = database.connect(self.path, create=True)
        except StoreError:
            reserve.unlink(missing_ok=True)
            connection = database.connect(self.path, create=True)
        else:
            with suppress(OSError):
                if not reserve.exists() or reserve.stat().st_size < _RESERVE_BYTES:
                    reserve.write_bytes(os.urandom(_RESERVE_BYTES))  # so that it cannot be packed
        # Someone else's long write must not hold up a fix; the round can wait in memory.
        connection.execute(f"PRAGMA busy_timeout = {_LOCK_WAIT_MS}")
        if not self._durable:
            connection.execute("PRAGMA synchronous = OFF")
        return connection

    def _follow_path(self) -> None:
        if not self.is_displaced():
            return
        with suppress(sqlite3.Error):  # the newest rounds go with the moved file
            self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        self.close()
        self._file = _NO_FILE
        try:
            self._connection = self._connect()
        except (InputError, OSError) as error:
            raise StoreError(str(error)) from error
        self._file = _identity(self.path)
        self._setups.clear()
        self._forget()

    def _forget(self) -> None:
        """Drop what is remembered of the file, which a rollback makes untrue."""
        self._span: Span | None = None
        self._hints: Hints | None = None
        self._setup: tuple[Setup, int] | None = None

    def _drop_oldest(self) -> None:
        """Give up a round. Incidents are few and dear, so they pass to the next."""
        lost = self._backlog.popleft()
        self._backlog_size -= _size(lost)
        self.rounds_lost += 1
        heir = self._backlog[0]
        heir.incidents = list({one.id: one for one in lost.incidents + heir.incidents}.values())
        heir.incident_of_track |= lost.incident_of_track
        heir.clock_correction = heir.clock_correction or lost.clock_correction

    def _commit_batch(self) -> None:
        batch = [self._backlog[i] for i in range(min(len(self._backlog), _BATCH_ROUNDS))]
        snapshot = self._snapshot if len(batch) == len(self._backlog) else None
        with database.explained(self.path), self._connection as connection:
            connection.execute("BEGIN IMMEDIATE")
            for entry in batch:
                self._write_round(entry)
                self._write_incidents(entry)
                self._write_addenda(entry.addenda)
                if entry.checkpoint:
                    self._write_checkpoint(entry)
            if snapshot:
                self._write_snapshot(snapshot)
        for _ in batch:
            self._backlog_size -= _size(self._backlog.popleft())
        if snapshot:
            self._snapshot = None

    def _write_round(self, entry: Entry) -> None:
        record, execute = entry.round, self._connection.execute
        if entry.clock_correction:
            execute(
                "UPDATE spans SET start = start + ?2, clock_sure = ?3"
                " WHERE first >= ?1 AND NOT clock_sure",
                (*entry.clock_correction, entry.clock_sure),
            )
            self._span = None
        self._extend_spans(record, entry.clock_sure)
        execute(
            "INSERT INTO rounds VALUES (?, ?, ?, ?)",
            (record.number, pack_readings(record.bits), record.detected, record.site_noise),
        )
        hints = record.bits.hints
        if hints is not None and hints is not self._hints:
            execute("INSERT INTO hints VALUES (?, ?)", (record.number, pack_hints(hints)))
            self._hints = hints
        for rank, fix in enumerate(record.fixes):
            kept = (getattr(fix, name) for name in database.FIX_COLUMNS)
            execute(f"INSERT INTO fixes VALUES (?{', ?' * 11})", (record.number, rank, *kept))

    def _write_incidents(self, entry: Entry) -> None:
        for one in entry.incidents:
            self._connection.execute(_UPSERT_INCIDENT, one._asdict())
        for pair in entry.incident_of_track.items():
            self._connection.execute("INSERT OR IGNORE INTO incident_tracks VALUES (?, ?)", pair)

    def _write_checkpoint(self, entry: Entry) -> None:
        self._connection.execute(
            "DELETE FROM checkpoints"
            " WHERE NOT kept AND round = (SELECT max(round) FROM checkpoints)"
        )
        self._connection.execute(
            "INSERT INTO checkpoints VALUES (?, ?, ?)",
            (entry.round.number, entry.keep_checkpoint, entry.checkpoint),
        )

    def _write_addenda(self, addenda: Addenda) -> None:
        execute = self._connection.execute
        for event in addenda.events:
            execute("INSERT INTO events VALUES (?, ?, ?, ?)", (event.round, *event[2:]))
        for number, bits in addenda.repairs:
            execute("INSERT OR REPLACE INTO repairs VALUES (?, ?)", (number, pack_readings(bits)))
        for far in addenda.far_sounds:
            execute("INSERT OR REPLACE INTO far_sounds VALUES (?, ?)", far[:2])
        if addenda.telemetry:
            statement = f"INSERT INTO telemetry VALUES (?{', ?' * 11})"
            self._connection.executemany(statement, addenda.telemetry)

    def _write_snapshot(self, snapshot: Snapshot) -> None:
        if snapshot.farewell:
            self._write_addenda(snapshot.farewell)
        fleet = snapshot.fleet
        summary = snapshot.summary | {"time": fleet.time, "setup": self._setup_id(fleet.setup)}
        blobs = {"fleet": database.pack_rows(fleet.rows), "summary": database.pack_json(summary)}
        self._connection.executemany(
            "INSERT OR REPLACE INTO latest VALUES (?, ?)", (blobs | snapshot.blobs).items()
        )

    def _extend_spans(self, record: Round, clock_sure: bool) -> None:
        setup_id, listening = self._setup_id(record.setup), bool(record.bits.known.any())
        number, span = record.number, self._span
        if (
            span is not None
            and (span.last + 1, span.setup_id) == (number, setup_id)
            and (span.listening, span.clock_sure) == (listening, clock_sure)
            and abs(span.time_of(number) - record.time) < _CLOCK_SLACK_S
        ):
            self._span = span._replace(last=number)
            return
        span = Span(
            number, number, record.time, record.setup.round_s, setup_id, listening, clock_sure
        )
        self._connection.execute(
            "UPDATE spans SET last = (SELECT max(round) FROM rounds)"
            " WHERE first = (SELECT max(first) FROM spans)"
        )
        self._connection.execute(
            "INSERT INTO spans VALUES (?, NULL, ?, ?, ?, ?, ?)", (number, *span[2:])
        )
        self._span = span

    def _setup_id(self, setup: Setup) -> int:
        if self._setup is None or self._setup[0] is not setup:
            execute = self._connection.execute
            query = "SELECT id, content = ? FROM setups ORDER BY id DESC LIMIT 1"
            number, is_same = execute(query, (setup.text,)).fetchone() or (0, False)
            if not is_same:
                number += 1
                execute("INSERT INTO setups VALUES (?, ?)", (number, setup.text))
            self._setup = setup, number
        return self._setup[1]


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        stat = path.stat()
    except OSError:
        return None
    return stat.st_dev, stat.st_ino


def _size(entry: Entry) -> int:
    return len(entry.round.setup.ids) + _ROUND_OVERHEAD


def _round_with_time_after(spans: list[Span], seconds: float) -> int:
    for span in reversed(spans):
        if seconds <= span.end - span.start:
            part = span.within(Stretch(start=span.end - seconds))
            return part.first if part else span.last
        seconds -= span.end - span.start
    return 0
