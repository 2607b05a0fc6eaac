"""The files beside a store that see it through a full disk and through damage."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from earbit.files.atomic import aside_name, set_aside, sync_folder
from earbit.store.database import beside, size_of

_RESERVE_BYTES = 256 << 10  # SQLite's 32 kB index of its journal, and some fifty pages


class HighWater:
    """The highest incident id and round that the store was given, whatever became of it.

    They are the name of an empty file. Renaming needs no room, and leaves nothing to be garbled.
    """

    def __init__(self, store_path: Path) -> None:
        self._folder, self._prefix = store_path.parent, f".{store_path.name}.reached-"
        pattern = re.compile(re.escape(self._prefix) + r"(\d+)-(\d+)")
        # A backup that is copied over the site brings a second one.
        found = [match for one in self._folder.iterdir() if (match := pattern.fullmatch(one.name))]
        self._names = [match[0] for match in found]
        self.incident = max((int(match[1]) for match in found), default=0)
        self.round = max((int(match[2]) for match in found), default=0)

    @property
    def is_known(self) -> bool:
        return bool(self._names)

    def rise_to(self, incident: int, number: int) -> None:
        """A new incident id is on the disk when this returns, unless the disk takes nothing."""
        is_new_id = incident > self.incident
        self.incident, self.round = max(incident, self.incident), max(number, self.round)
        path = self._folder / f"{self._prefix}{self.incident}-{self.round}"
        with suppress(OSError):  # the store's own failure tells of that
            for name in self._names:
                with suppress(FileNotFoundError):
                    (self._folder / name).replace(path)
            if not path.exists():
                path.touch()
            self._names = [path.name]
            if is_new_id:
                sync_folder(self._folder)


def hold_reserve(store_path: Path) -> None:
    """Keep some room on the disk, to give back for a start or a stop when it is full."""
    reserve = beside(store_path, "reserve")
    with suppress(OSError):
        if size_of(reserve) < _RESERVE_BYTES:
            reserve.write_bytes(os.urandom(_RESERVE_BYTES))  # so that it cannot be packed


def release_reserve(store_path: Path) -> None:
    with suppress(OSError):
        beside(store_path, "reserve").unlink()


def set_store_aside(store_path: Path) -> Path:
    """Its journal goes with it. SQLite writes nothing more to a file that was renamed."""
    kept = set_aside(store_path)
    with suppress(FileNotFoundError):
        beside(store_path, "wal").rename(beside(kept, "wal"))
    return kept


def clear_journal(store_path: Path) -> None:
    """SQLite would play the journal of a store that is gone into the next one."""
    if size_of(beside(store_path, "wal")):
        set_aside(beside(store_path, "wal"))
    for ending in "wal", "shm":
        beside(store_path, ending).unlink(missing_ok=True)


def copy_journal(store_path: Path) -> Path | None:
    """SQLite reads a journal up to its first bad page, and then writes over the rest."""
    journal = beside(store_path, "wal")
    with suppress(OSError):
        if size_of(journal):
            return shutil.copyfile(journal, aside_name(journal))
    return None
