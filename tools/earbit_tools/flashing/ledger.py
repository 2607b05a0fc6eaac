"""Which board each mote's key went to, so that a batch can resume."""

import json

from filelock import FileLock

from earbit.errors import InputError
from earbit.files.atomic import write_atomically
from earbit.files.text import read_text
from earbit.site import Mote, Site
from earbit.site.settings_file import check_format

_FILE = "flashed.json"
_FORMAT = 1


class Ledger:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._path = site.path / _FILE

    def board_of(self, mote: Mote) -> str | None:
        return self._read().get(str(mote.number))

    def mote_on(self, board_id: str) -> Mote | None:
        numbers = (int(number) for number, board in self._read().items() if board == board_id)
        return next(filter(None, map(self._site.roster.by_number.get, numbers)), None)

    def waiting(self) -> list[Mote]:
        """The enabled motes that no board has been flashed as."""
        boards = self._read()
        return [m for m in self._site.motes if m.enabled and str(m.number) not in boards]

    def record(self, board_id: str, mote: Mote | None) -> None:
        """The board is now this mote, or with None, no mote at all."""
        with FileLock(self._path.with_name(f".{_FILE}.lock"), timeout=30):
            boards = {number: board for number, board in self._read().items() if board != board_id}
            if mote:
                boards[str(mote.number)] = board_id
            content = {"format": _FORMAT, "boards": boards}
            write_atomically(self._path, json.dumps(content, indent=1) + "\n")

    def _read(self) -> dict[str, str]:
        if not self._path.exists():
            return {}
        try:
            content = json.loads(read_text(self._path))
            check_format(content, _FORMAT, self._path)
            return {str(int(number)): board for number, board in content["boards"].items()}
        except (json.JSONDecodeError, AttributeError, KeyError) as error:
            raise InputError(
                f"{self._path} is damaged; delete it to start the batch afresh"
            ) from error
