"""Opens the SQLite file, checks its format, and packs the values that go in it as blobs."""

import json
import os
import shutil
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earbit.errors import EarbitError, InputError
from earbit.store.migrations import FORMAT, upgrade_script, view_as_newest

APPLICATION_ID = int.from_bytes(b"Ebit", "big")
_WAIT_S = 10  # for another program's lock
_WAL_LIMIT_BYTES = 16 << 20  # the journal is cut back to this, once a backlog has swollen it
_PAGE_BYTES = 1024  # each commit rewrites some twenty part-filled pages, so small ones spare a card
_INDEX_BYTES = 32 << 10  # the least of the journal's index, which even a reader makes if it can
_UNREADABLE = "a value in it cannot be read"
_HINTS = {
    sqlite3.SQLITE_IOERR: " (the disk is full or failing)",
    sqlite3.SQLITE_READONLY: " (this user cannot write it, or its folder)",
}
# The queries are fixed, so SQLITE_ERROR means that a table or a column is gone.
_DAMAGE_CODES = sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR
DECODING_ERRORS = zlib.error, ValueError, LookupError, TypeError
_UNLOCKED_VFS = "unix-none" if os.name == "posix" else "win32-none"
# The fields of a `Fix` that are kept, each with its column, in the order of the table.
FIX_COLUMNS = {
    **{name: name for name in ("x", "y", "radius_m", "strength", "outside")},
    "track_id": "track",
    **{name: name for name in ("speed_m_s", "heading_deg", "bearing_deg", "bang")},
}


class StoreError(EarbitError):
    """The store cannot be read or written."""


class DamageError(StoreError):
    def __init__(self, path: Path, cause: object) -> None:
        remedy = "restore a backup, or move it away to start a new one"
        super().__init__(f"{path} is damaged ({cause}); {remedy}")
        self.cause = str(cause)


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn SQLite's complaints about the file or the disk into errors that name the file."""
    try:
        yield
    except (sqlite3.ProgrammingError, sqlite3.IntegrityError):
        raise
    except sqlite3.DatabaseError as error:
        if not hasattr(error, "sqlite_errorcode"):  # Python's own, which quotes the whole value
            raise DamageError(path, _UNREADABLE) from error
        code = error.sqlite_errorcode & 0xFF
        if code in _DAMAGE_CODES:
            raise DamageError(path, error) from error
        raise StoreError(f"{path}: {error}{_HINTS.get(code, '')}") from error


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    """For unpacking values, in which SQLite itself notices no damage."""
    try:
        yield
    except DECODING_ERRORS as error:
        raise DamageError(path, _UNREADABLE) from error


def beside(path: Path, ending: str) -> Path:
    """A file that belongs to the store, named as SQLite names its "wal" and "shm"."""
    return path.with_name(f"{path.name}-{ending}")


def size_of(path: Path) -> int:
    """0 if there is no such file."""
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def connect_to_read(path: Path) -> sqlite3.Connection:
    """A store that does not exist yet reads as empty. Its disk may be read-only, or full."""
    if not path.exists():
        return empty()
    if not path.stat().st_size:  # SQLite would take it for a new one, and delete its journal
        raise DamageError(path, "it is empty")
    has_room = shutil.disk_usage(path.parent).free >= _INDEX_BYTES
    can_write = has_room and os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)
    if not beside(path, "wal").exists():
        # With no journal there is no daemon. One that may write can still follow one that starts.
        access = "mode=rw" if can_write else "immutable=1"
    elif can_write or size_of(beside(path, "shm")) >= _INDEX_BYTES:
        access = "mode=ro"  # and so a journal that a crash left stays as it is
    else:
        access = f"mode=ro&vfs={_UNLOCKED_VFS}"
    with _opened(path, access) as connection:
        if _UNLOCKED_VFS in access:  # the journal's index is then kept in memory
            connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        if (version := _format_of(connection, path)) < FORMAT:
            connection.execute("PRAGMA temp_store = MEMORY")
            view_as_newest(connection, version)
        (page_bytes,) = connection.execute("PRAGMA page_size").fetchone()
        # SQLite would fill the last page with zeros. A journal may still have all of it.
        if size_of(path) % page_bytes and not size_of(beside(path, "wal")):
            raise DamageError(path, "it is cut short")
    return connection


def connect_to_salvage(path: Path) -> sqlite3.Connection:
    """To a damaged store that nobody writes. No file is made, changed or deleted."""
    has_journal = size_of(path) and size_of(beside(path, "wal"))
    access = f"mode=ro&vfs={_UNLOCKED_VFS}" if has_journal else "immutable=1"
    connection = _connect(f"{path.absolute().as_uri()}?{access}")
    connection.execute("PRAGMA locking_mode = EXCLUSIVE")
    connection.execute("PRAGMA writable_schema = ON")  # SQLite then reads a file that is cut short
    return connection


def connect_to_write(path: Path) -> sqlite3.Connection:
    """The daemon's connection, to a store that is made or upgraded if need be."""
    if not path.exists():
        _create(path)
    with _opened(path, "mode=rw") as connection:
        version = _format_of(connection, path)
        # Also for a restored backup, or its readers would lock the daemon out.
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")  # a commit survives a power cut
        connection.execute("PRAGMA secure_delete = OFF")  # Debian's would write zeros as it prunes
        connection.execute(f"PRAGMA journal_size_limit = {_WAL_LIMIT_BYTES}")
        if version < FORMAT:
            connection.executescript(f"BEGIN IMMEDIATE; {upgrade_script(version)} COMMIT;")
    return connection


def change(path: Path, sql: str, *values: object) -> int:
    """Commit one statement beside the daemon, and give the number of rows that it changed."""
    with _opened(path, "mode=rw") as connection, closing(connection):
        connection.execute("PRAGMA synchronous = FULL")
        return connection.execute(sql, values).rowcount


def empty() -> sqlite3.Connection:
    return _make_tables(_connect(":memory:"))


def _connect(uri: str) -> sqlite3.Connection:
    return sqlite3.connect(uri, _WAIT_S, isolation_level=None, check_same_thread=False, uri=True)


@contextmanager
def _opened(path: Path, access: str) -> Iterator[sqlite3.Connection]:
    """A connection that stays open unless the block fails."""
    with explained(path), ExitStack() as on_failure:
        yield on_failure.enter_context(closing(_connect(f"{path.absolute().as_uri()}?{access}")))
        on_failure.pop_all()


def _create(path: Path) -> None:
    """Under another name at first, so that a store without tables is always a damaged one."""
    draft = beside(path, "new")
    draft.unlink(missing_ok=True)
    with _opened(draft, "mode=rwc") as connection, closing(connection):
        connection.execute("PRAGMA journal_mode = MEMORY")
        # These take effect only before the first table. With the second, retention frees space.
        connection.execute(f"PRAGMA page_size = {_PAGE_BYTES}")
        connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
        _make_tables(connection)
    draft.rename(path)


def _format_of(connection: sqlite3.Connection, path: Path) -> int:
    tables, application, version = connection.execute(
        "SELECT (SELECT count(*) FROM sqlite_master), application_id, user_version"
        " FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if not tables:
        raise DamageError(path, "it has no tables")
    if application != APPLICATION_ID:
        raise InputError(f"{path} is not an Earbit store")
    if version > FORMAT:
        raise InputError(
            f"{path} has format {version}, and this Earbit reads up to {FORMAT}; upgrade Earbit"
        )
    return int(version)


def _make_tables(connection: sqlite3.Connection) -> sqlite3.Connection:
    schema = files("earbit.store").joinpath("schema.sql").read_text("utf-8")
    connection.executescript(
        f"BEGIN; {schema} PRAGMA application_id = {APPLICATION_ID}; {upgrade_script(1)} COMMIT;"
    )
    return connection


def pack_json(value: Any) -> bytes:
    return zlib.compress(json.dumps(value, separators=(",", ":")).encode(), 1)


def unpack_json(blob: bytes) -> Any:
    return json.loads(zlib.decompress(blob))


def pack_rows(rows: NDArray[np.void]) -> bytes:
    return zlib.compress(rows.tobytes(), 0)  # for the checksum


def unpack_rows(blob: bytes, dtype: np.dtype[np.void]) -> NDArray[np.void]:
    return np.frombuffer(zlib.decompress(blob), dtype).copy()
