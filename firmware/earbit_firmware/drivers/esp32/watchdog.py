"""The ESP32's watchdog, which nothing can stop once it runs."""

from machine import WDT

_RUNNING_MS = 10_000
_DEPLOYING_MS = 600_000


class Esp32Watchdog:
    def __init__(self) -> None:
        self.feed = WDT(timeout=_RUNNING_MS).feed

    def relax(self) -> None:
        """Leave mpremote time to copy. Making the watchdog again changes its timeout."""
        WDT(timeout=_DEPLOYING_MS).feed()
