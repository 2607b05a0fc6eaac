"""An nRF52840 under stock MicroPython, which has no driver for its radio or its microphone."""

from ..console import Console
from ..core import Core
from ..heap import Heap
from ..pins import pin_class
from ..sound import Sound
from ..spi import spi_class
from ..ticks import Ticks
from .bus import Bus, Peripheral
from .pdm import Pdm
from .radio import Radio
from .saadc import Saadc, adc_class
from .system import Clock, Uart, Usb, Watchdog

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_RESET_CAUSES = {"power": 16, "reset": 2, "watchdog": 1, "soft": 2}  # ports/nrf, modmachine.c


class Nrf:
    absent_modules = "cryptolib"

    def __init__(
        self, core: Core, ticks: Ticks, sound: Sound, console: Console, heap: Heap
    ) -> None:
        self._core = core
        constants = {"IN": 0, "OUT": 1, "PULL_DISABLED": 0, "PULL_DOWN": 1, "PULL_UP": 3}
        self._pin = pin_class(core, "not a valid pin identifier", constants)
        self._pin.high, self._pin.low = self._pin.on, self._pin.off
        bus = self._bus = Bus(core)
        clock = self._clock = Clock(core, ticks)
        self._usb = Usb(core, bus, clock, console)
        self._saadc = Saadc(core, bus, self._pin)
        high, low = divmod(int(core.config["address"], 16), 1 << 32)
        # FICR's DEVICEID and DEVICEADDR
        identity = {0x60: low ^ 0xA5A5A5A5, 0x64: high | 0xC0DE0000}
        identity.update({0xA4: low, 0xA8: high | 0xFFFF0000})
        bus.peripherals = {  # by their base addresses in the Product Specification
            0x10000000: Peripheral(core, identity),
            0x40000000: clock,
            0x40001000: Radio(core, bus, clock),
            0x40002000: Uart(core, console),
            0x40007000: self._saadc,
            0x40010000: Watchdog(core),
            0x4001D000: Pdm(core, bus, clock, sound, self._pin),
            0x40027000: self._usb,
        }

    def modules(self) -> "dict[str, dict[str, Any]]":
        core = self._core
        modules: dict[str, dict[str, Any]] = {
            "machine": {
                "Pin": self._pin,
                "SPI": spi_class(core, self._pin),
                "ADC": adc_class(self._saadc),
                "mem32": self._bus,
                "unique_id": lambda: b"",
                "reset_cause": lambda: _RESET_CAUSES[core.config["cause"]],
                "HARD_RESET": 0,
                "WDT_RESET": 1,
                "SOFT_RESET": 2,
                "PWRON_RESET": 16,
            },
            "uctypes": {"addressof": self._bus.addressof},
            "nrf": {"dcdc": self._dcdc},
        }
        if core.config["softdevice"]:
            modules["ble"] = {
                "enabled": lambda: int(self._bus.softdevice_on),
                "enable": self._enable_softdevice,
                "disable": self._disable_softdevice,
                "address": self._address,
            }
        return modules

    def after_boot_py(self) -> None:
        """USB starts now, and turns the SoftDevice on, except after a soft reset."""
        config = self._core.config
        self._bus.softdevice_on = config["softdevice"] and config["cause"] != "soft"
        self._usb.check_cable()

    def _enable_softdevice(self) -> None:
        self._bus.softdevice_on = True

    def _disable_softdevice(self) -> None:
        self._core.call()
        if self._bus.softdevice_on:
            self._bus.softdevice_on = False
            self._clock.stop_crystal()

    def _address(self) -> str:
        self._enable_softdevice()
        digits: str = self._core.config["address"]
        return ":".join(digits[index : index + 2] for index in range(0, 12, 2))

    def _dcdc(self, on: "Any" = None) -> bool:
        if on is not None:
            if self._bus.softdevice_on:
                self._core.hang("POWER: written while the SoftDevice is on")
            self._core.retained["dcdc"] = bool(on)
        return self._core.retained.get("dcdc", False)
