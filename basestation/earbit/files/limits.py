"""The largest inputs that Earbit takes. Anything larger is refused before the work starts."""

from pathlib import Path

from earbit.errors import InputError
from earbit.model.layout import MAX_MOTES as MAX_MOTES

MAX_ROUNDS = 10_000_000
MAX_ROWS = 100_000_000
MAX_HOLES = 100
MAX_CORNERS = 100_000
MAX_ID_LENGTH = 100
MAX_COORDINATE_M = 1e8  # more than the Earth's girth
MAX_TABLE_BYTES = 1024**3
MAX_DOCUMENT_BYTES = 100 * 1024**2  # workbooks and map files, which are parsed whole


def read_bytes(path: Path, limit: int) -> bytes:
    """The whole file, which may be a pipe, unless it has more than `limit` bytes."""
    try:
        check_size(path, path.stat().st_size, limit)
        with path.open("rb") as stream:
            data = stream.read() if path.is_file() else stream.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    check_size(path, len(data), limit)
    return data


def check_size(path: Path, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"{path} is over the limit of {limit // 1024**2:,} MiB; split it")
