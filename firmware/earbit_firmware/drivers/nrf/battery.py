"""The battery's voltage, by the SAADC's registers.

`machine.ADC` takes 8 bits in 3 us, against a supply that sags with the battery.
"""

from struct import unpack

from machine import mem32
from uctypes import addressof

from earbit_firmware.drivers.divider import connect_divider
from earbit_firmware.drivers.nrf.registers import wait_for_register

# Registers and values are from the Product Specification's chapters on the SAADC and POWER.
_SAADC = 0x40007000
_ENABLE = 0x500
_INPUT = 0x510
_POINTER = 0x62C
_STEPS = ((0x000, 0x100), (0x004, 0x104), (0x008, 0x114))  # START, SAMPLE, STOP, and their events
_SETUP = (
    # CONFIG: a burst, 40 us for a source of up to 800 k, the 0.6 V reference, a gain of 1/6
    (0x518, 0x01050000),
    (0x5F0, 2),  # RESOLUTION: 12 bits
    (0x5F4, 3),  # OVERSAMPLE: the mean of 8
    (0x630, 1),  # MAXCNT
)
_MV_PER_STEP = 3600 / 4096
_INPUTS = (None, 2, 3, 4, 5, 28, 29, 30, 31)  # the pin of each PSELP
_VDDH_FIFTH = 13
_ON_VDDH = 0x40000640  # MAINREGSTATUS


class NrfBattery:
    def __init__(self, wiring: dict | None) -> None:
        self._wiring = wiring
        self._result = bytearray(4)
        connect_divider(wiring)

    def read_mv(self) -> int:
        """0 if it is not measured. The SAADC is off between readings, to save its current."""
        wiring = self._wiring
        if not wiring or (wiring["pin"] == "vddh" and not mem32[_ON_VDDH] & 1):
            return 0
        pin = wiring["pin"]
        mem32[_SAADC + _INPUT] = _VDDH_FIFTH if pin == "vddh" else _INPUTS.index(pin)
        mem32[_SAADC + _POINTER] = addressof(self._result)
        for offset, value in _SETUP:
            mem32[_SAADC + offset] = value
        mem32[_SAADC + _ENABLE] = 1
        for task, event in _STEPS:
            mem32[_SAADC + event] = 0
            mem32[_SAADC + task] = 1
            wait_for_register(_SAADC + event, 1, 1)
        mem32[_SAADC + _ENABLE] = 0
        return round(max(0, unpack("<hh", self._result)[0]) * _MV_PER_STEP * wiring["divider"])
