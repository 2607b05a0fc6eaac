"""Which board each mote's key went to, so that a batch can resume."""

import json
from typing import NamedTuple

from filelock import FileLock

from earbit.errors import InputError
from earbit.files.atomic import write_atomically
from earbit.files.text import read_text
from earbit.site import Site, SiteMote
from earbit.site.settings_file import check_format
from earbit_protocol.frames import PROTOCOL_VERSION

_FILE = "flashed.json"
_FORMAT = 2


class _Entry(NamedTuple):
    board: str
    protocol: int


class FlashRecord:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._path = site.path / _FILE

    def board_of(self, mote: SiteMote) -> str | None:
        entry = self._read().get(str(mote.number))
        return entry and entry.board

    def mote_on(self, board_id: str) -> SiteMote | None:
        numbers = (int(number) for number, one in self._read().items() if one.board == board_id)
        return next(filter(None, map(self._site.roster.by_number.get, numbers)), None)

    def waiting(self) -> list[SiteMote]:
        """The enabled motes that no board has been flashed as."""
        boards = self._read()
        return [m for m in self._site.motes if m.enabled and str(m.number) not in boards]

    def outdated(self) -> list[SiteMote]:
        """The enabled motes whose boards speak an earlier version of the protocol."""
        old = {
            number for number, entry in self._read().items() if entry.protocol < PROTOCOL_VERSION
        }
        return [m for m in self._site.motes if m.enabled and str(m.number) in old]

    def record(self, board_id: str, mote: SiteMote | None) -> None:
        """The board is now this mote, or with None, no mote at all."""
        with FileLock(self._path.with_name(f".{_FILE}.lock"), timeout=30):
            entries = {n: entry for n, entry in self._read().items() if entry.board != board_id}
            if mote:
                entries[str(mote.number)] = _Entry(board_id, PROTOCOL_VERSION)
            content = {
                "format": _FORMAT,
                "boards": {number: entry.board for number, entry in entries.items()},
                "protocols": {number: entry.protocol for number, entry in entries.items()},
            }
            write_atomically(self._path, json.dumps(content, indent=1) + "\n")

    def _read(self) -> dict[str, _Entry]:
        if not self._path.exists():
            return {}
        try:
            content = json.loads(read_text(self._path))
            check_format(content, _FORMAT, self._path)
            protocols = content.get("protocols", {})  # format 1 had none, and knew only protocol 1
            return {
                str(int(number)): _Entry(board, protocols.get(number, 1))
                for number, board in content["boards"].items()
            }
        except (json.JSONDecodeError, AttributeError, KeyError) as error:
            raise InputError(
                f"{self._path} is damaged; delete it to start the batch afresh"
            ) from error
