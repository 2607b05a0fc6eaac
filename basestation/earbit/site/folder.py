"""A site's folder: making it, opening it and changing its motes."""

import json
import os
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from earbit.errors import InputError
from earbit.files.atomic import write_atomically
from earbit.files.text import read_text
from earbit.model.frame import Frame
from earbit.site import roster, settings
from earbit.site.roster import Roster, SiteMote
from earbit.site.section import validated
from earbit.site.settings import Settings
from earbit.site.settings_file import check_format, read_settings, render_settings

SETTINGS_FILE = "site.toml"
ROSTER_FILE = "motes.json"
KEY_FILE = "site.key"
STORE_FILE = "store.sqlite"
KEY_BYTES = 32  # as long as the SHA-256 digests that derive the other keys from it
_OWNER_ONLY = 0o600


@dataclass(frozen=True)
class Site:
    """The folder as it was when read. `changed_on_disk` tells when to open it again."""

    path: Path
    settings: Settings
    roster: Roster
    _stamp: object = field(default=None, repr=False, compare=False)

    @classmethod
    def create(
        cls,
        path: str | Path,
        ids: Sequence[str],
        positions: ArrayLike,
        frame: Frame | None = None,
        settings_by_table: Mapping[str, Any] | None = None,
    ) -> "Site":
        """Make a site with a new key. Settings go by table: {"motes": {"round_s": 0.5}}."""
        path = Path(path)
        if (path / SETTINGS_FILE).exists() or (path / STORE_FILE).exists():
            raise InputError(
                f"{path} already holds a site; choose another folder, or change "
                "its motes with `earbit mote`"
            )
        chosen = {"format": settings.FORMAT, "name": path.resolve().name}
        chosen |= settings_by_table or {}
        validated(Settings, chosen, "the new site's settings")
        points = np.asarray(positions, dtype=float).reshape(-1, 2).tolist()
        motes = Roster(frame=frame).added((i, x, y) for i, (x, y) in zip(ids, points, strict=True))
        path.mkdir(parents=True, exist_ok=True)
        if (path / KEY_FILE).exists():
            raise InputError(
                f"{path} holds a {KEY_FILE} but no {SETTINGS_FILE}. If motes were flashed from it, "
                f"restore {SETTINGS_FILE} (`format = 1` will do); if not, delete the key"
            )
        _write_roster(path, motes)
        write_atomically(path / KEY_FILE, secrets.token_hex(KEY_BYTES) + "\n", _OWNER_ONLY)
        # Owner-only too, because passwords and tokens go in it.
        write_atomically(path / SETTINGS_FILE, render_settings(chosen), _OWNER_ONLY)
        return cls.open(path)

    @classmethod
    def open(cls, path: str | Path) -> "Site":
        path = Path(path)
        if path.name == SETTINGS_FILE:
            path = path.parent
        if not (path / SETTINGS_FILE).is_file():
            raise InputError(
                f"{path} is not a site: it has no {SETTINGS_FILE}. Make one with `earbit init`"
            )
        stamp = _stamp(path)  # taken first, so that a change during the reading is seen later
        return cls(path, read_settings(path / SETTINGS_FILE), _read_roster(path), stamp)

    @property
    def name(self) -> str:
        return self.settings.name or self.path.resolve().name

    @property
    def motes(self) -> tuple[SiteMote, ...]:
        return self.roster.motes

    @property
    def frame(self) -> Frame | None:
        """None if the positions are local metres with no known place on Earth."""
        return self.roster.frame

    @property
    def store_path(self) -> Path:
        return self.path / STORE_FILE

    @property
    def key_path(self) -> Path:
        return self.path / KEY_FILE

    def read_key(self) -> bytes:
        """The site key. It is kept out of this object, and so out of logs."""
        path = self.key_path
        if not path.is_file():
            raise InputError(f"{path} is missing; restore it from a backup of the site")
        if os.name == "posix" and path.stat().st_mode & 0o077:
            raise InputError(f"{path} is open to other users; run: chmod 600 {path}")
        try:
            key = bytes.fromhex(path.read_text("ascii"))
        except ValueError:
            key = b""
        if len(key) != KEY_BYTES:
            raise InputError(f"{path} is damaged; restore it from a backup of the site")
        return key

    def changed_on_disk(self) -> bool:
        """Whether the settings or motes were written since. It costs two `stat` calls."""
        return _stamp(self.path) != self._stamp

    def change_motes(self, change: Callable[[Roster], Roster]) -> "Site":
        """Apply `change` to the roster on disk, under a lock so that no other change is lost."""
        from filelock import FileLock

        with FileLock(self.path / f".{ROSTER_FILE}.lock", timeout=30):
            changed = change(_read_roster(self.path))
            _write_roster(self.path, changed)
        return replace(self, roster=changed)


def _stamp(folder: Path) -> object:
    try:
        stats = [(folder / name).stat() for name in (SETTINGS_FILE, ROSTER_FILE)]
    except FileNotFoundError:
        return None
    return [(stat.st_ino, stat.st_mtime_ns, stat.st_size) for stat in stats]


def _read_roster(folder: Path) -> Roster:
    path = folder / ROSTER_FILE
    try:
        data = json.loads(read_text(path))
        check_format(data, roster.FORMAT, path)
    except (json.JSONDecodeError, AttributeError) as error:
        raise InputError(f"{path} is damaged ({error}); restore it from a backup") from error
    return validated(Roster, data, path)


def _write_roster(folder: Path, content: Roster) -> None:
    write_atomically(folder / ROSTER_FILE, content.model_dump_json(indent=1) + "\n")
