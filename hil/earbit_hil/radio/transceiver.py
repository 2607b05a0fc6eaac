"""What a board's radio hardware does unaided: Wi-Fi's carrier sense and BLE's controller."""

import math
import struct
from collections import deque
from collections.abc import Callable

from earbit_hil.chip import wire
from earbit_hil.radio.air import (
    ADVERTISING_CHANNELS,
    BLE,
    BROADCAST,
    ESPNOW,
    LORA,
    Air,
    Position,
    Transmission,
)
from earbit_hil.radio.law import Inspector
from earbit_hil.runtime.process import Message, pack

_RADIOS = {wire.ESPNOW: ESPNOW, wire.BLE: BLE}
_NUMBERS = {name: number for number, name in _RADIOS.items()}
_SIGNAL_BYTES = struct.calcsize(wire.LORA_SIGNAL)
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
        self.lora_dbm = 0  # of the last LoRa frame
        self._inspector = Inspector(self.notes)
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
        if message.kind == wire.HEARD:
            self._air.confirm(message.a, self.name)
        elif message.kind == wire.SEND and message.a == wire.LORA:
            self._send_lora(message)
        elif message.kind == wire.SEND:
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

    def begin(self, frame: Transmission, rssi_dbm: float, intact: bool) -> None:
        about = frame.start_us, round(4 * rssi_dbm), intact, frame.serial
        self._post(pack(wire.FRAME + wire.LORA, *about, frame.signal + frame.payload))

    def cut(self, frame: Transmission) -> None:
        self._post(pack(wire.CUT, self._timeline.now_us, frame.serial))

    def _register(self) -> None:
        if self._tuned or self._scan:
            self._air.receivers[self] = None
        else:
            self._air.receivers.pop(self, None)

    def _tune_off(self) -> None:
        self._tuned = None
        self._queue.clear()
        frame, self._sending = self._sending, None
        if frame and frame.end_us > self._timeline.now_us:
            self._air.cut(frame)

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
        self.transmit_us += frame.airtime_us
        self._inspector.inspect(frame, self._timeline.now_us)
        if self.shielded:
            frame.power_dbm = -math.inf
        self._air.transmit(frame, done)

    def _send_lora(self, message: Message) -> None:
        signal, data = message.payload[:_SIGNAL_BYTES], message.payload[_SIGNAL_BYTES:]
        frequency_hz = struct.unpack(wire.LORA_SIGNAL, signal)[2]
        frame = Transmission(LORA, frequency_hz, data, self.position, self.address, signal=signal)
        frame.power_dbm = self.lora_dbm = message.c
        frame.sender = self.name
        self._transmit(frame)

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
