"""The steps from a board on a port to a tested mote or gateway."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from earbit.errors import InputError
from earbit.provision import gateway_files, mote_files
from earbit.provision.remote import BoardError, Remote
from earbit.site import Site, SiteMote
from earbit_tools.flashing.flash_record import FlashRecord
from earbit_tools.flashing.identify import Identity, suitable_profile
from earbit_tools.flashing.install import install, uninstall
from earbit_tools.flashing.selftest import problems, run_self_test

COLUMNS = ["mote", "board", "board_id", "micropython", "level_db", "gateway_rssi_dbm"]


@dataclass(frozen=True)
class Flasher:
    site: Site
    profile_name: str | None = None
    self_test: bool = True
    say: Callable[[str], None] = lambda message: None

    def flash(self, remote: Remote, identity: Identity, role: SiteMote | str) -> dict[str, Any]:
        """Make the board this mote, or a gateway for this radio. Returns a record of COLUMNS."""
        mote, radio = (role, None) if isinstance(role, SiteMote) else (None, role)
        try:
            profile = suitable_profile(identity, self.site.path, self.profile_name, radio)
            if isinstance(role, SiteMote):
                files = mote_files(self.site, role.id, profile, identity.arch)
            else:
                files = gateway_files(self.site, role, profile, identity.arch)
        except InputError:
            remote.reset()  # asking stopped whatever it ran
            raise
        self.say(f"{identity.machine}, MicroPython {identity.version_text}: copying")
        flashed = FlashRecord(self.site)
        flashed.record(identity.board_id, None)
        install(remote, files)
        remote.reset()
        findings = self._test(remote) if self.self_test else {}
        if mote and flashed.board_of(mote):
            self.say(
                f"Board {flashed.board_of(mote)} also holds the key of {mote.id}. Keep it switched "
                "off, or shut it out with `earbit mote replace` and flash this one again."
            )
        flashed.record(identity.board_id, mote)
        about = (mote.id if mote else "gateway", profile.name, identity.board_id)
        level_db = round(findings["level_db"], 1) if "level_db" in findings else None
        values = *about, identity.version_text, level_db, findings.get("gateway_rssi_dbm")
        return dict(zip(COLUMNS, values, strict=True))

    def _test(self, remote: Remote) -> dict[str, Any]:
        self.say("Verified; testing")
        findings = run_self_test(remote)
        if found := problems(findings):
            uninstall(remote)  # the next board is likely to get the same key
            raise BoardError("the board failed its test and is left idle: " + ", and ".join(found))
        remote.reset()
        return findings
