"""Plug in, flash, next: gives each new board the next mote that has none.

A board with outdated firmware is flashed as the mote that it already is.
"""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from serial.tools.list_ports import comports

from earbit.errors import EarbitError, InputError
from earbit.provision.remote import Remote
from earbit.site import Site
from earbit_tools.flashing.flash_record import FlashRecord
from earbit_tools.flashing.flasher import Flasher
from earbit_tools.flashing.identify import identify
from earbit_tools.flashing.install import mote_held

_POLL_S = 0.2  # soon enough that a person who plugs in a board does not wait
# A board on native USB vanishes for a moment at each reset, which is not an unplugging.
_UNPLUGGED_S = 2.5


def flash_batch(flasher: Flasher, port: str | None) -> Iterator[dict[str, Any]]:
    """Without `port`, only boards plugged in from now on are touched."""
    seen = {} if port else dict.fromkeys(_ports(None), 0)
    while True:
        flasher = replace(flasher, site=Site.open(flasher.site.path))
        flashed = FlashRecord(flasher.site)
        if not (to_go := (outdated := flashed.outdated()) + (waiting := flashed.waiting())):
            break
        wanted = f"the board of {outdated[0].id}" if outdated else f"a board for {waiting[0].id}"
        flasher.say(f"Plug in {wanted} ({len(to_go)} to go; Ctrl-C pauses)")
        remote, mote = Remote(_await_new_port(seen, port)), to_go[0]
        try:
            identity = identify(remote)
            owner = flashed.mote_on(identity.board_id) or mote_held(remote, flasher.site)
            if owner in to_go or (owner is None and waiting):
                mote = owner or waiting[0]
                yield flasher.flash(remote, identity, mote)
                flasher.say(f"Label this board {mote.id} and unplug it.")
            else:
                remote.reset()
                known = f"is {owner.id} already" if owner else "is no mote of this site"
                flasher.say(f"That board {known}. Unplug it.")
        except EarbitError as error:
            flasher.say(f"{mote.id} is not done: {error}. Unplug this board.")
    if unaccounted := flashed.unaccounted():
        raise InputError(
            f"the keys of {len(unaccounted)} motes may be on boards that this folder does not know "
            "of, as after a restore or a copy. Give new keys to those that have no board, and run "
            f"the batch again. For all of them, that is: {flashed.remedy(unaccounted)}"
        )
    flasher.say("Every mote of the site has a board.")


def _ports(only: str | None) -> set[str]:
    if only and Path(only).is_absolute():
        return {only} if Path(only).exists() else set()
    usb = {port.device for port in comports() if port.vid is not None}
    return usb & {only} if only else usb


def _await_new_port(seen: dict[str, int], only: str | None) -> str:
    """A port that is not in `seen`, which counts each one's polls away and forgets it in time."""
    while True:
        present = _ports(only)
        for port in list(seen):
            seen[port] = 0 if port in present else seen[port] + 1
            if seen[port] * _POLL_S > _UNPLUGGED_S:
                del seen[port]
        if new := sorted(present - seen.keys()):
            seen[new[0]] = 0
            return new[0]
        time.sleep(_POLL_S)
