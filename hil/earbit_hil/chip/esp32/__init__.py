"""An ESP32, S3, C3 or C6 under stock MicroPython."""

import binascii
import hashlib
import time

from ..console import Console
from ..core import MILLION, Core
from ..modules import pick
from ..pins import pin_class
from ..sound import Sound
from ..ticks import Ticks
from .ble import bluetooth_module
from .espnow import espnow_module
from .i2s import i2s_class
from .wifi import Wifi

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_RESET_CAUSES = {"power": 1, "reset": 2, "watchdog": 3, "soft": 5}


class Esp32:
    absent_modules = ""

    def __init__(self, core: Core, ticks: Ticks, sound: Sound, console: Console) -> None:
        self._core = core
        self._ticks = ticks
        self._sound = sound

    def modules(self) -> "dict[str, dict[str, Any]]":
        core = self._core
        wifi = Wifi(core)
        pin = pin_class(core, "invalid pin", {"IN": 1, "OUT": 3, "PULL_DOWN": 1, "PULL_UP": 2})
        return {
            "machine": {
                "Pin": pin,
                "I2S": i2s_class(core, self._sound),
                "WDT": _watchdog_class(core),
                "ADC": _adc_class(core),
                "unique_id": lambda: binascii.unhexlify(core.config["address"]),
                "freq": lambda hz=None: 160000000 if hz is None else None,
                "reset_cause": lambda: _RESET_CAUSES[core.config["cause"]],
                "PWRON_RESET": 1,
                "HARD_RESET": 2,
                "WDT_RESET": 3,
                "DEEPSLEEP_RESET": 4,
                "SOFT_RESET": 5,
            },
            "network": wifi.module(),
            "espnow": espnow_module(core, self._ticks, wifi),
            "bluetooth": bluetooth_module(core),
            "hashlib": pick(hashlib, "md5 sha1"),
            "time": dict(
                pick(time, "gmtime localtime mktime"),
                time=lambda: (core.now - core.config["now"]) // MILLION,
            ),
        }

    def after_boot_py(self) -> None:
        """Nothing happens between boot.py and main.py that a program could notice."""


def _watchdog_class(core: Core) -> type:
    class WDT:
        def __init__(self, id: int = 0, timeout: int = 5000) -> None:
            if id != 0 or timeout <= 0:
                raise ValueError("WDT timeout too short")
            core.start_watchdog(timeout * 1000)

        def feed(self) -> None:
            core.call()
            core.feed_watchdog()

    return WDT


def _adc_class(core: Core) -> type:
    class ADC:
        ATTN_0DB, ATTN_2_5DB, ATTN_6DB, ATTN_11DB = 0, 1, 2, 3

        def __init__(self, pin: "Any", *, atten: int = 3) -> None:
            self._pin = pin if isinstance(pin, int) else pin.number
            if self._pin not in core.config["adc1_pins"] + core.config["adc2_pins"]:
                raise ValueError("invalid pin")
            self.atten(atten)

        def atten(self, atten: int) -> None:
            self._full_scale_uv = (950000, 1250000, 1750000, 2450000)[atten]

        def read_uv(self) -> int:
            core.call()
            if self._pin in core.config["adc2_pins"] and core.radio_is_on("wifi"):
                raise OSError(116)
            return min(self._full_scale_uv, core.conditions["adc_uv"])

        def read_u16(self) -> int:
            return self.read_uv() * 65535 // self._full_scale_uv

    return ADC
