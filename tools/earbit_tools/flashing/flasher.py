"""The steps from a board on a port to a tested mote or gateway."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from earbit.errors import InputError
from earbit.provision import gateway_files, mote_files
from earbit.provision.image import CONFIG_FILE
from earbit.provision.remote import BoardError, Remote
from earbit.site import Site, SiteMote
from earbit_protocol.auth import KEY_BYTES
from earbit_tools.flashing.flash_record import FlashRecord
from earbit_tools.flashing.identify import Identity, suitable_profile
from earbit_tools.flashing.install import copy_files, install, mote_held, uninstall
from earbit_tools.flashing.selftest import problems, run_self_test

_MEASURED = ["level_db", "gateway_rssi_dbm", "heap_free_kib"]
COLUMNS = ["mote", "board", "board_id", "micropython", *_MEASURED]


@dataclass(frozen=True)
class Flasher:
    site: Site
    profile_name: str | None = None
    self_test: bool = True
    say: Callable[[str], None] = lambda message: None

    def flash(self, remote: Remote, identity: Identity, role: SiteMote | str) -> dict[str, Any]:
        """Make the board this mote, or a gateway for this radio. Returns a record of COLUMNS."""
        mote, radio = (role, None) if isinstance(role, SiteMote) else (None, role)
        flashed, board_id = FlashRecord(self.site), identity.board_id
        try:
            profile = suitable_profile(identity, self.site, self.profile_name, radio)
            former = flashed.mote_on(board_id)
            if mote:
                files = mote_files(self.site, mote.id, profile, identity.arch)
                self._vet(remote, flashed, board_id, mote)
            else:
                files = gateway_files(self.site, str(radio), profile, identity.arch)
        except InputError:
            remote.reset()  # asking stopped whatever it ran
            raise
        self.say(f"{identity.machine}, MicroPython {identity.version_text}: copying")
        # The keys go on last, so that nothing which cuts the test short can leave one behind.
        config = json.loads(files[CONFIG_FILE])
        install(remote, files | {CONFIG_FILE: _without_keys(config)})
        if former and former != mote:
            flashed.vacate(former)
            self.say(f"This board was {former.id}, which now has a new key and needs a board.")
        try:
            findings = self._test(remote, config["beacon_key"]) if self.self_test else {}
            if mote:
                flashed.bind(board_id, mote)
            copy_files(remote, {CONFIG_FILE: files[CONFIG_FILE]})
        except BaseException:
            with suppress(BoardError):
                uninstall(remote)
            raise
        remote.reset()
        if mote:
            flashed.bind(board_id, mote, finished=True)
        about = mote.id if mote else "gateway", profile.name, board_id, identity.version_text
        return dict(zip(COLUMNS, (*about, *_measured(findings)), strict=True))

    def _vet(self, remote: Remote, flashed: FlashRecord, board_id: str, mote: SiteMote) -> None:
        """Refuse another board's key. A board that is this mote stays so, even if wiped now."""
        if flashed.mote_on(board_id) == mote or mote_held(remote, self.site) == mote:
            flashed.bind(board_id, mote, has_key=True)
        else:
            flashed.check(board_id, mote)

    def _test(self, remote: Remote, beacon_key: str) -> dict[str, Any]:
        self.say("Verified; testing")
        remote.reset()
        findings = run_self_test(remote, beacon_key)
        if found := problems(findings):
            raise BoardError("the board failed its test and is left idle: " + ", and ".join(found))
        return findings


def _measured(findings: dict[str, Any]) -> tuple[float | None, ...]:
    level_db = round(findings["level_db"], 1) if "level_db" in findings else None
    heap_free_kib = findings["heap_free_bytes"] // 1024 if findings else None
    return level_db, findings.get("gateway_rssi_dbm"), heap_free_kib


def _without_keys(config: dict[str, Any]) -> bytes:
    """No mote has number 0, so a host takes no notice of a board that runs with this."""
    no_key = bytes(KEY_BYTES).hex()
    blanks = {"mote": 0, "salt": "", "key": no_key, "beacon_key": no_key}
    config = {name: blanks.get(name, value) for name, value in config.items()}
    return json.dumps(config, separators=(",", ":"), ensure_ascii=False).encode()
