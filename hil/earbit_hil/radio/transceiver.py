"""What a board's radio hardware does unaided: Wi-Fi's carrier sense and BLE's controller."""

import math
from collections import deque
from collections.abc import Callable

from earbit_hil.chip import wire
from earbit_hil.radio.air import (
    ADVERTISING_CHANNELS,
    BLE,
    BROADCAST,
    ESPNOW,
    Air,
    Position,
    Transmission,
)
from earbit_hil.runtime.process import Message, pack
from earbit_hil.runtime.timeline import MICROSECONDS
from earbit_protocol.radios import RADIOS

_RADIOS = {wire.ESPNOW: ESPNOW, wire.BLE: BLE}
_NUMBERS = {name: number for number, name in _RADIOS.items()}
_HOUR_US = 3600 * MICROSECONDS  # over which the law counts a duty cycle
# 802.11b: a sender waits for DIFS and then for up to 31 slots of silence.
_SLOT_US, _DIFS_US, _SLOTS = 20, 50, 32
_DRIVER_DELAY_US = (100, 500)  # a guess
_ADVERTISING_JITTER_US = 10_000  # advDelay, in the Bluetooth specification
_ADVERTISING_DBM = 9  # the most that the original ESP32 has
_CHANNEL_GAP_US = 300  # a guess
_RETUNE_US = 1500  # a scanner is deaf for this long on each new channel; a guess


class Transceiver:
    def __init__(
        self, air: Air, name: str, position: Position, address: bytes, post: Callable[[bytes], None]
    ) -> None:
        self.name = name
        self.position = position
        self.address = address
        self.transmit_us = 0
        self.shielded = False
        self.notes: list[str] = []
        self._hour = self._hour_us = 0
        self._air = air
        self._timeline = air.timeline
        self._post = post
        self._tuned: tuple[str, int, int] | None = None  # radio, channel, since when
        self._scan: tuple[int, int, int] | None = None  # interval, window, since when
        self._advertisement: Message | None = None
        self._queue: deque[Transmission] = deque()
        self._sending: Transmission | None = None

    @property
    def is_scanning(self) -> bool:
        return self._scan is not None

    def obey(self, message: Message) -> None:
        now_us = self._timeline.now_us
        if message.kind == wire.SEND:
            self._send(message)
        elif message.kind == wire.ADVERTISE:
            self._advertisement = message if message.a else None
            self._plan_advertisement(message, now_us)
        elif message.kind == wire.SCAN:
            self._scan = (message.a, message.b, now_us) if message.a else None
        elif message.a == wire.OFF:
            self._tune_off()
        else:
            self._tuned = (_RADIOS[message.a], message.b, now_us)
        self._register()

    def switch_off(self) -> None:
        self._scan = self._advertisement = None
        self._tune_off()
        self._register()

    def is_tuned_to(self, frame: Transmission) -> bool:
        if self.shielded or frame.destination not in (BROADCAST, self.address):
            return False
        if self._scan and frame.radio == BLE:
            interval_us, window_us, since_us = self._scan
            turn, phase_us = divmod(frame.start_us - since_us, interval_us)
            return (
                turn >= 0
                and frame.channel == ADVERTISING_CHANNELS[turn % 3]
                and _RETUNE_US <= phase_us <= window_us - frame.airtime_us
            )
        tuned = self._tuned
        return bool(
            tuned and tuned[:2] == (frame.radio, frame.channel) and tuned[2] <= frame.start_us
        )

    def receive(self, frame: Transmission, rssi_dbm: float, intact: bool) -> None:
        kind = wire.FRAME + _NUMBERS[frame.radio]
        payload = bytes([frame.header]) + frame.address + frame.payload
        self._post(pack(kind, frame.end_us, round(rssi_dbm), intact, frame.start_us, payload))

    def _register(self) -> None:
        if self._tuned or self._scan:
            self._air.receivers[self] = None
        else:
            self._air.receivers.pop(self, None)

    def _tune_off(self) -> None:
        self._tuned = None
        self._queue.clear()
        if self._sending and self._sending.end_us > self._timeline.now_us:
            self._sending.cut_short = True

    def _frame(self, radio: str, channel: int, power_dbm: int, payload: bytes) -> Transmission:
        frame = Transmission(radio, channel, payload[7:], self.position, self.address)
        frame.header, frame.power_dbm, frame.sender = payload[0], power_dbm, self.name
        if radio == BLE:
            frame.address = payload[1:7]
        else:
            frame.destination = payload[1:7]
        return frame

    def _transmit(
        self, frame: Transmission, done: Callable[[Transmission], None] | None = None
    ) -> None:
        self._sending = frame
        self._meter(frame)
        if self.shielded:
            frame.power_dbm = -math.inf
        self._air.transmit(frame, done)

    def _meter(self, frame: Transmission) -> None:
        hour = self._timeline.now_us // _HOUR_US
        before_us = self._hour_us if hour == self._hour else 0
        self._hour, self._hour_us = hour, before_us + frame.airtime_us
        self.transmit_us += frame.airtime_us
        if before_us <= RADIOS[frame.radio].duty_cycle * _HOUR_US < self._hour_us:
            self.notes.append(f"{frame.radio}: more airtime in this hour than the law allows")

    def _send(self, message: Message) -> None:
        frame = self._frame(_RADIOS[message.a], message.b, message.c, message.payload)
        if frame.radio == BLE:
            self._transmit(frame)
            return
        self._queue.append(frame)
        if len(self._queue) == 1:
            self._back_off(frame, self._timeline.now_us + self._air.rng.randint(*_DRIVER_DELAY_US))

    def _back_off(self, frame: Transmission, from_us: int) -> None:
        wait_us = _DIFS_US + _SLOT_US * self._air.rng.randrange(_SLOTS)
        self._timeline.at(from_us + wait_us, self._contend, frame)

    def _contend(self, frame: Transmission) -> None:
        if frame not in self._queue:
            return
        busy_until_us = self._air.busy_until_us(frame.channel, self.position, _SLOT_US)
        if busy_until_us:
            self._back_off(frame, busy_until_us)
        else:
            self._transmit(frame, self._sent)

    def _sent(self, frame: Transmission) -> None:
        if frame not in self._queue:
            return
        self._queue.popleft()
        succeeded = frame.destination == BROADCAST or bool(frame.heard_by)
        self._post(pack(wire.SENT, frame.end_us, succeeded))
        if self._queue:
            self._back_off(self._queue[0], frame.end_us)

    def _plan_advertisement(self, message: Message, from_us: int) -> None:
        if message is self._advertisement:
            time_us = from_us + self._air.rng.randrange(_ADVERTISING_JITTER_US)
            self._timeline.at(time_us, self._advertise, message, 0)

    def _advertise(self, message: Message, turn: int) -> None:
        if message is not self._advertisement:
            return
        now_us = self._timeline.now_us
        frame = self._frame(BLE, ADVERTISING_CHANNELS[turn], _ADVERTISING_DBM, message.payload)
        self._transmit(frame)
        if turn == 0:
            self._plan_advertisement(message, now_us + message.a)
        if turn < 2:
            self._timeline.at(frame.end_us + _CHANNEL_GAP_US, self._advertise, message, turn + 1)
