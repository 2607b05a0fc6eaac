"""Running under systemd: the unit file, and the notifications that the unit waits for.

See systemd.service(5) and sd_notify(3).
"""

import logging
import math
import os
import socket
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from earbit.errors import InputError

log = logging.getLogger(__name__)

_UNIT = """\
[Unit]
Description=Earbit base station: {name}
# No wait for the network or the clock: a site must listen without either.
After=local-fs.target network.target
RequiresMountsFor={folder}
StartLimitIntervalSec=0

[Service]
Type=notify
ExecStart={command}
User={user}
{groups}WatchdogSec=60
TimeoutStartSec=300
TimeoutStopSec=30
Restart=always
RestartSec=5
# The rounds are in the store. Only messages go to the journal.
StandardOutput=null
StandardError=journal
SyslogIdentifier=earbit
UMask=0077
NoNewPrivileges=yes
ProtectSystem=full
ProtectKernelTunables=yes
ProtectControlGroups=yes

[Install]
WantedBy=multi-user.target
"""


def unit_text(
    name: str, folder: Path, command: Sequence[str], user: str, groups: Sequence[str]
) -> str:
    """A system unit that runs `command` for the site in `folder`."""
    program, *arguments = command
    # Variables are expanded in a command's arguments, but not in the program's path.
    words = [_word(program), *(_word(argument.replace("$", "$$")) for argument in arguments)]
    return _UNIT.format(
        name=" ".join(name.replace("\\", " ").split()).replace("%", "%%"),
        folder=_word(str(folder)),
        command=" ".join(words),
        user=user,
        groups=f"SupplementaryGroups={' '.join(groups)}\n" if groups else "",
    )


def _word(text: str) -> str:
    if not text.isprintable():
        raise InputError(f"{text!r} holds a control character, which a unit file cannot take")
    text = text.replace("%", "%%")
    if not set(text) & set(" \"'\\;"):
        return text
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


class Notifier:
    """Tells systemd how the daemon is. Outside systemd it does nothing. It never blocks."""

    def __init__(
        self,
        environment: Mapping[str, str] = os.environ,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        address = environment.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        watchdog_us = environment.get("WATCHDOG_USEC", "")
        ours = environment.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
        self._interval_s = int(watchdog_us) / 4e6 if watchdog_us.isdigit() and ours else None
        self._clock = clock
        self._fed_s = -math.inf

    def ready(self, status: str = "Listening") -> None:
        self._send(f"READY=1\nSTATUS={' '.join(status.split())}")

    def alive(self) -> None:
        """Feed the watchdog if that is due. Call it from the loop whose stall means a restart."""
        if self._interval_s is not None and self._clock() - self._fed_s >= self._interval_s:
            self._fed_s = self._clock()
            self._send("WATCHDOG=1")

    def stopping(self) -> None:
        self._send("STOPPING=1")

    def _send(self, message: str) -> None:
        if not self._address:
            return
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                channel.setblocking(False)
                channel.sendto(message.encode(), self._address)
        except OSError as error:
            log.warning("cannot notify systemd: %s", error)
