"""The notifications that a systemd unit waits for. See sd_notify(3)."""

import logging
import math
import os
import socket
import time
from collections.abc import Callable, Mapping

log = logging.getLogger(__name__)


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

    def ready(self) -> None:
        self._send("READY=1\nSTATUS=Listening")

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
