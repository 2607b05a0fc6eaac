"""Changes files so that a crash or power cut leaves either the old one or the whole new one."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TextIO


@contextmanager
def atomic_text(path: Path, mode: int = 0o666) -> Iterator[TextIO]:
    """A UTF-8 stream that replaces `path` if the block ends well. `mode` is for a new file."""
    if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
        with path.open("w", encoding="utf-8", newline="") as stream:
            yield stream
        return
    path = path.resolve()
    if path.exists():
        mode &= path.stat().st_mode
    temporary = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8", newline="") as stream:
            yield stream
            stream.flush()
            os.fsync(descriptor)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
    sync_folder(path.parent)


def write_atomically(path: Path, text: str, mode: int = 0o666) -> None:
    with atomic_text(path, mode) as stream:
        stream.write(text)


def set_aside(path: Path) -> Path:
    """Rename a damaged file, and give its new path."""
    return path.rename(aside_name(path))


def aside_name(path: Path) -> Path:
    """The first free NAME.damaged-N."""
    names = (path.with_name(f"{path.name}.damaged-{number}") for number in count(1))
    return next(name for name in names if not name.exists())


def sync_folder(folder: Path) -> None:
    if os.name == "posix":  # Windows cannot open a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
