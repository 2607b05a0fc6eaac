"""The `espnow` module, after ports/esp32/modespnow.c."""

import random

import uctypes

from .. import libc, wire
from ..console import POLLIN, POLLOUT
from ..core import Core
from ..ticks import Ticks
from .wifi import Wifi

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAX_DATA_LEN = 1470  # ESP_NOW_MAX_DATA_LEN_V2 in IDF's esp_now.h, as are the peers and errors
_MAX_PEERS = 20
_FRAME_OVERHEAD = 14  # bytes of the receive buffer, beside the payload
_MAX_IN_FLIGHT = 32  # IDF's default number of transmit buffers
_CALLBACK_US = (100, 900)  # until the Wi-Fi task runs recv_cb, which reads the ticks; a guess
ETIMEDOUT = 116  # newlib's
_ERRORS = ("NOT_INIT", "ARG", "NO_MEM", "FULL", "NOT_FOUND", "INTERNAL", "EXIST", "IF", "CHAN")
# The interpreter's own bytearray object, whose length `recvinto` changes in place.
_BYTEARRAY = {"free": 9 | uctypes.UINT32, "length": 16 | uctypes.UINT32}


def _error(name: str) -> OSError:
    return OSError(-12389 - _ERRORS.index(name), "ESP_ERR_ESPNOW_" + name)


def espnow_module(core: Core, ticks: Ticks, wifi: Wifi) -> "dict[str, Any]":
    singleton = ESPNow(core, ticks, wifi)
    return {
        "ESPNow": lambda: singleton,
        "MAX_DATA_LEN": MAX_DATA_LEN,
        "MAX_TOTAL_PEER_NUM": _MAX_PEERS,
        "ADDR_LEN": 6,
        "KEY_LEN": 16,
    }


class _FixedDict(dict):  # type: ignore[type-arg]
    """The port locks `peers_table`, so a program cannot prune it."""

    def _refuse(self, *arguments: object) -> "Any":
        raise TypeError

    clear = pop = popitem = __delitem__ = _refuse


class ESPNow:
    def __init__(self, core: Core, ticks: Ticks, wifi: Wifi) -> None:
        self._core = core
        self._ticks = ticks
        self._wifi = wifi
        self._settings = {"rxbuf": 2 * (MAX_DATA_LEN + 16), "timeout_ms": 300000}
        self._capacity = self._used = self._active_since = 0  # no capacity means not active
        self._queue: list[tuple[bytes, bytearray, int, int]] = []
        self._peers: dict[bytes, int] = {}
        self._sent = self._answered = self._failed = self._received = self._dropped = 0
        self._data: list[Any] = [None, bytearray(MAX_DATA_LEN)]
        self.peers_table: dict[bytes, tuple[int, int]] = _FixedDict()
        self._ring: bytearray | None = None  # only takes the heap that the real one does
        self._out_of_step = False
        core.receivers[wire.FRAME + wire.ESPNOW] = self._arrive
        core.receivers[wire.SENT] = self._answer

    def active(self, on: "Any" = None) -> bool:
        self._core.call()
        if on and not self._capacity:
            if not self._wifi.interfaces:
                raise _error("IF")
            self._capacity = self._settings["rxbuf"] & 0xFFFF
            self._ring = bytearray(self._capacity)
            self._active_since = self._core.now
        elif on is not None and not on:
            self._core.catch_up_on_frames()
            self._capacity = self._used = 0
            self._ring, self._out_of_step = None, False
            self._queue.clear()
            self._peers.clear()
            self._sent = self._answered
        return bool(self._capacity)

    def config(self, query: str = "", **settings: int) -> "int | None":
        for name in list(settings) + ([query] if query else []):
            if name not in self._settings:
                raise ValueError("unknown config param")
        self._settings.update(settings)
        return self._settings.get(query)

    def add_peer(self, mac: bytes, lmk: None = None, channel: int = 0, ifidx: int = 0) -> None:
        mac = self._address(mac)
        if mac in self._peers:
            raise _error("EXIST")
        if len(self._peers) == _MAX_PEERS:
            raise _error("FULL")
        self._peers[mac] = channel

    def del_peer(self, mac: bytes) -> None:
        if self._peers.pop(self._address(mac), None) is None:
            raise _error("NOT_FOUND")

    def peer_count(self) -> "tuple[int, int]":
        return len(self._peers), 0

    def send(self, mac: bytes, message: "Any", sync: "Any" = True) -> bool:
        core = self._core
        mac = self._address(mac)
        data = message.encode() if isinstance(message, str) else bytes(message)
        if sync:
            self._await_answers()
        failed = self._failed
        self._check_sendable(mac, data)
        self._sent += 1
        if core.conditions["shielded"]:
            self._answered += 1
        else:
            channel, power_dbm = self._wifi.settings["channel"], int(self._wifi.settings["txpower"])
            core.post(wire.SEND, wire.ESPNOW, channel, power_dbm, b"\x00" + mac + data)
        if sync:
            self._await_answers()
        return not sync or self._failed == failed

    def stats(self) -> "tuple[int, int, int, int, int]":
        self._core.call()
        self._core.catch_up_on_frames()
        return self._sent, self._answered, self._failed, self._received, self._dropped

    def any(self) -> bool:
        self._enter()
        return bool(self.ready() & POLLIN)

    def ready(self) -> int:
        self._core.catch_up_on_frames()
        return (POLLIN if self._queue else 0) | (POLLOUT if self._answered == self._sent else 0)

    def recvinto(self, result: "list[Any]", timeout_ms: "int | None" = None) -> int:
        core = self._core
        self._enter()
        buffer = result[1]
        room = _resize(buffer, -1)
        core.catch_up_on_frames()
        if timeout_ms is None:
            timeout_ms = self._settings["timeout_ms"]
        deadline = self._ticks.after_ms(timeout_ms) if timeout_ms else 0
        while not self._queue:
            if core.now >= deadline:
                return 0
            core.wait(deadline)
        mac, data, rssi, time_ms = self._queue.pop(0)
        self._used -= _FRAME_OVERHEAD + len(data)
        # A read that finds only a frame's header empties the ring. The Wi-Fi task then adds the
        # rest of that frame, which the next read takes for a header.
        torn = core.has_fault("torn-frame")
        if torn or self._out_of_step or len(data) > room:
            if torn:
                core.conditions["faults"].remove("torn-frame")
            self._out_of_step = torn
            self._queue.clear()
            self._used = 0
            raise ValueError("ESPNow.recv(): buffer error")
        libc.memcpy(buffer, data, len(data))
        _resize(buffer, len(data))
        self.peers_table[mac] = rssi, time_ms  # a 64-bit tuple is as large as a board's list
        result[0] = mac
        if len(result) >= 4:
            result[2], result[3] = rssi, time_ms
        return len(data)

    def irecv(self, timeout_ms: "int | None" = None) -> "Any":
        return self._data if self.recvinto(self._data, timeout_ms) else (None, None)

    def recv(self, timeout_ms: "int | None" = None) -> "Any":
        mac, data = self.irecv(timeout_ms)
        return [mac, bytes(data)] if mac else (None, None)

    def _enter(self) -> None:
        self._core.call()
        if not self._capacity:
            raise _error("NOT_INIT")

    def _address(self, mac: bytes) -> bytes:
        self._enter()
        if len(mac) != 6:
            raise ValueError("invalid buffer length")
        return bytes(mac)

    def _check_sendable(self, mac: bytes, data: bytes) -> None:
        core = self._core
        if mac not in self._peers:
            raise _error("NOT_FOUND")
        if not 0 < len(data) <= MAX_DATA_LEN:
            raise _error("ARG")
        if 0 not in self._wifi.interfaces:
            raise _error("IF")
        if self._peers[mac] not in (0, self._wifi.settings["channel"]):
            raise _error("CHAN")
        deadline = self._ticks.after_ms(2000)
        while (
            core.has_fault("no-mem")
            or core.has_fault("no-mem-until-reset")
            or self._sent - self._answered >= _MAX_IN_FLIGHT
        ):
            if core.now >= deadline:
                raise _error("NO_MEM")
            core.wait(deadline)

    def _await_answers(self) -> None:
        deadline = self._ticks.after_ms(100)
        while self._answered < self._sent:
            if self._core.now >= deadline:
                raise OSError(ETIMEDOUT)
            self._core.wait(deadline)

    def _answer(self) -> None:
        if self._answered < self._sent:
            self._answered += 1
            self._failed += not self._core.link.received[2]

    def _arrive(self) -> None:
        link = self._core.link
        payload = link.payload()
        _, time, rssi, intact, start, _ = link.received
        if not (intact and self._capacity and start >= self._active_since):
            return
        share = self._wifi.share_heard()
        if share < 100 and random.randrange(100) >= share:
            return
        data = payload[7:]
        if self._used + _FRAME_OVERHEAD + len(data) >= self._capacity - 1:
            self._dropped += 1
            return
        self._used += _FRAME_OVERHEAD + len(data)
        self._received += 1
        # The arrival time is a raw 32-bit count, unlike ticks_ms.
        stamped = time + random.randint(*_CALLBACK_US)
        time_ms = self._ticks.count_us(stamped) // 1000 & 0xFFFFFFFF
        self._queue.append((bytes(payload[1:7]), data, rssi, time_ms))


def _resize(buffer: "Any", length: int) -> int:
    """Set a bytearray's length without moving it (-1: all of its room), and return it."""
    if not isinstance(buffer, bytearray):
        return libc.size_of(buffer)
    header = uctypes.struct(id(buffer), _BYTEARRAY)
    room = header.length + header.free
    header.length = room if length < 0 else length
    header.free = room - header.length
    return header.length
