"""Opens the SQLite file, checks its format, and packs the values that go in it as blobs."""

import json
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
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
_UNREADABLE = "a value in it cannot be read"
_NEEDS_WRITING = " (even reading it needs a folder that this user can write)"
_HINTS = {
    sqlite3.SQLITE_IOERR: " (the disk is full or failing)",
    sqlite3.SQLITE_CANTOPEN: _NEEDS_WRITING,
    sqlite3.SQLITE_READONLY: _NEEDS_WRITING,
}
# The fields of a `Fix` that are kept, each with its column, in the order of the table.
FIX_COLUMNS = {
    **{name: name for name in ("x", "y", "radius_m", "strength", "outside")},
    "track_id": "track",
    **{name: name for name in ("speed_m_s", "heading_deg", "bearing_deg", "bang")},
}


class StoreError(EarbitError):
    """The store cannot be read or written."""


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn SQLite's complaints about the file or the disk into errors that name the file."""
    try:
        yield
    except (sqlite3.ProgrammingError, sqlite3.IntegrityError):
        raise
    except sqlite3.DatabaseError as error:
        if not hasattr(error, "sqlite_errorcode"):  # Python's own, which quotes the whole value
            raise damaged(path, _UNREADABLE) from error
        code = error.sqlite_errorcode & 0xFF
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise damaged(path, error) from error
        raise StoreError(f"{path}: {error}{_HINTS.get(code, '')}") from error


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    """For unpacking values, in which SQLite itself notices no damage."""
    try:
        yield
    except (zlib.error, ValueError, LookupError, TypeError) as error:
        raise damaged(path, _UNREADABLE) from error


def damaged(path: Path, cause: object) -> StoreError:
    return StoreError(
        f"{path} is damaged ({cause}); restore a backup, or move it away to start a new one"
    )


def connect(path: Path, create: bool = False) -> sqlite3.Connection:
    """Open the store. One that does not exist yet reads as empty, unless it is to be created."""
    with explained(path):
        if create or path.exists():
            connection = _open(path)
            try:
                version = _format_of(connection, path)
                is_new = not version
                if create and is_new:
                    # It takes effect only before the first table; retention then frees space.
                    connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
                if create:  # also for a restored backup, or its readers would lock the daemon out
                    connection.execute("PRAGMA journal_mode = WAL")
                if not is_new:
                    return _brought_up(_durable(connection), version, create)
                if create:
                    return _make_tables(_durable(connection))
            except BaseException:
                connection.close()
                raise
            connection.close()
        return _make_tables(_open(":memory:"))


def _open(path: Path | str) -> sqlite3.Connection:
    return sqlite3.connect(path, _WAIT_S, isolation_level=None, check_same_thread=False)


def _durable(connection: sqlite3.Connection) -> sqlite3.Connection:
    connection.execute("PRAGMA synchronous = FULL")  # a commit survives a power cut
    connection.execute(f"PRAGMA journal_size_limit = {_WAL_LIMIT_BYTES}")
    return connection


def _brought_up(connection: sqlite3.Connection, version: int, for_good: bool) -> sqlite3.Connection:
    if version < FORMAT and for_good:
        connection.executescript(f"BEGIN IMMEDIATE; {upgrade_script(version)} COMMIT;")
    elif version < FORMAT:
        connection.execute("PRAGMA temp_store = MEMORY")
        view_as_newest(connection, version)
    return connection


def _format_of(connection: sqlite3.Connection, path: Path) -> int:
    """0 for a file with no tables."""
    tables, application, version = connection.execute(
        "SELECT (SELECT count(*) FROM sqlite_master), application_id, user_version"
        " FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if tables and application != APPLICATION_ID:
        raise InputError(f"{path} is not an Earbit store")
    if version > FORMAT:
        raise InputError(
            f"{path} has format {version}, and this Earbit reads up to {FORMAT}; upgrade Earbit"
        )
    return version if tables else 0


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
