"""The `bluetooth` module, as far as advertising and scanning go. The controller is the host's."""

import binascii

from .. import wire
from ..core import Core

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_IRQ_SCAN_RESULT, _IRQ_SCAN_DONE = 5, 6  # extmod/modbluetooth.h
_START_US = 100000  # a guess, as for Wi-Fi
_ENODEV, _EINVAL = 19, 22  # py/mperrno.h
_ADV_IND, _ADV_SCAN_IND = 0, 6  # types of PDU, in the Bluetooth specification
_EVENT_TYPES = {0: 0, 1: 1, 6: 2, 2: 3, 4: 4}  # HCI's number for each type of PDU
_BACKLOG = 100  # reports that the original ESP32's controller holds


def bluetooth_module(core: Core) -> "dict[str, Any]":
    singleton = BLE(core)
    return {"BLE": lambda: singleton}


class BLE:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._handler: Any = None
        self._scan = 0  # counts scans, and is negative between them
        self._backlog = 0
        self._data = b""
        self._address = binascii.unhexlify(core.config["address"])
        # A handler's buffers are overwritten by the next report.
        self._report = memoryview(bytearray(6 + 31))
        core.receivers[wire.FRAME + wire.BLE] = self._arrive

    def active(self, on: "Any" = None) -> bool:
        core = self._core
        core.call()
        if on and not core.radio_is_on("ble"):
            core.power_radio("ble", True)
            core.advance(core.now + _START_US)
        elif on is not None and not on and core.radio_is_on("ble"):
            self.gap_advertise(None)
            self.gap_scan(None)
            core.power_radio("ble", False)
        return core.radio_is_on("ble")

    def config(self, query: str) -> "tuple[int, bytes]":
        if query != "mac":
            raise ValueError("unknown config param")
        self._enter()
        return 0, self._address

    def irq(self, handler: "Any") -> None:
        self._handler = handler

    def gap_advertise(
        self,
        interval_us: "int | None" = 500000,
        adv_data: "Any" = None,
        *,
        resp_data: "Any" = None,
        connectable: bool = True,
    ) -> None:
        self._enter()
        self._core.post(wire.ADVERTISE, 0)
        if interval_us is None:
            return
        data = self._data if adv_data is None else bytes(adv_data)
        shortest_us = 20000 if connectable else self._core.config["advertising_min_us"]
        if len(data) > 31 or not shortest_us <= interval_us <= 10240000:
            raise OSError(_EINVAL)
        self._data = data
        header = bytes((_ADV_IND if connectable else _ADV_SCAN_IND,))
        self._core.work(1000)
        self._core.post(
            wire.ADVERTISE, interval_us // 625 * 625, payload=header + self._address + data
        )

    def gap_scan(
        self,
        duration_ms: "int | None" = 0,
        interval_us: int = 1280000,
        window_us: int = 11250,
        active: bool = False,
    ) -> None:
        core = self._core
        self._enter()
        self._end_scan(self._scan)
        if duration_ms is None:
            return
        if not 2500 <= window_us <= interval_us:
            raise OSError(_EINVAL)
        if core.has_fault("stalled-scan"):
            core.conditions["faults"].remove("stalled-scan")
        scan = self._scan = 1 - self._scan
        core.attentive = True
        core.post(wire.SCAN, interval_us, window_us)
        if duration_ms:
            core.at(core.now + duration_ms * 1000, lambda: self._end_scan(scan))

    def _enter(self) -> None:
        self._core.call()
        if not self._core.radio_is_on("ble"):
            raise OSError(_ENODEV)

    def _end_scan(self, scan: int) -> None:
        if scan == self._scan > 0:
            self._scan = -scan
            self._core.attentive = False
            self._core.post(wire.SCAN, 0)
            if self._handler:
                self._core.schedule(self._handler, _IRQ_SCAN_DONE, ())

    def _arrive(self) -> None:
        core = self._core
        payload = core.link.payload()
        stalled = core.has_fault("stalled-scan") or core.has_fault("stalled-scan-until-reset")
        wanted = self._scan > 0 and self._handler and payload[0] & 15 in _EVENT_TYPES
        if wanted and core.link.received[3] and not stalled and self._backlog < _BACKLOG:
            self._backlog += 1
            core.schedule(self._deliver, payload, core.link.received[2])

    def _deliver(self, payload: bytearray, rssi: int) -> None:
        self._backlog -= 1
        report, size = self._report, len(payload) - 1
        report[:size] = payload[1:]
        kind = _EVENT_TYPES[payload[0] & 15]
        self._handler(
            _IRQ_SCAN_RESULT, (payload[0] >> 6 & 1, report[:6], kind, rssi, report[6:size])
        )
