"""An nRF52840 as a mote."""

from machine import ADC, Pin, mem32, reset

from earbit_firmware.drivers.nrf.pdm import PdmMicrophone
from earbit_firmware.drivers.nrf.radio import NrfRadio
from earbit_firmware.drivers.nrf.startup import (
    has_usb_power,
    start_fast_crystal,
    start_slow_crystal,
    stop_softdevice,
)

_WATCHDOG_START = 0x40010000
_WATCHDOG_RUNNING = 0x40010400
_WATCHDOG_TIMEOUT = 0x40010504
_WATCHDOG_FEED = 0x40010600
_WATCHDOG_FOOD = 0x6E524635
_WATCHDOG_S = 120  # it cannot be changed or stopped, so it has to outlast a copy by mpremote
_SUPPLY_MV = 3300


class NrfMoteBoard:
    def __init__(self, config: dict) -> None:
        mem32[_WATCHDOG_FEED] = _WATCHDOG_FOOD  # it may still run from before a reset
        self._deaf_to_usb = stop_softdevice()
        start_fast_crystal()
        if config.get("slow_crystal", True):
            start_slow_crystal()
        if config.get("dcdc"):
            import nrf

            nrf.dcdc(True)
        self._had_usb = has_usb_power()
        self._battery = config.get("battery")
        self.radio = NrfRadio()
        self.microphone = PdmMicrophone(config["pins"])
        if not mem32[_WATCHDOG_RUNNING]:
            mem32[_WATCHDOG_TIMEOUT] = _WATCHDOG_S * 32768
            mem32[_WATCHDOG_START] = 1

    def feed_watchdog(self) -> None:
        mem32[_WATCHDOG_FEED] = _WATCHDOG_FOOD

    def tend(self) -> None:
        start_fast_crystal()
        # With the SoftDevice off, only a reset makes the board notice a USB cable.
        had_usb, self._had_usb = self._had_usb, has_usb_power()
        if self._deaf_to_usb and self._had_usb and not had_usb:
            reset()

    def battery_mv(self) -> int:
        if not self._battery:
            return 0
        share = ADC(Pin(self._battery["pin"])).read_u16() / 65535
        return round(share * _SUPPLY_MV * self._battery["divider"])

    def close(self) -> None:
        self.feed_watchdog()
        self.microphone.stop()
        self.radio.stop()
