"""The air between the radios: airtime, range, collisions and loss.

Received power follows log-distance path loss with log-normal spreads for each link and each frame.
At 2.4 GHz a frame is heard if it is above the receiver's sensitivity, and the radio's `capture_db`
above each frame that overlaps it on its channel. An SX1262 is told of each frame as it begins, and
judges for itself.
"""

import math
import random
import struct
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from typing import Protocol

from earbit.physics.ground import OPEN, Ground, radio_loss_db
from earbit_hil.chip import wire
from earbit_hil.runtime.timeline import MICROSECONDS, Timeline
from earbit_protocol.advert import advert_frame
from earbit_protocol.radios import (
    BLE_RADIO,
    ESPNOW_RADIO,
    LORA_RADIO,
    RADIOS,
    LoraProfile,
    RadioProfile,
)

Position = tuple[float, float]

ESPNOW, BLE, LORA = ESPNOW_RADIO.name, BLE_RADIO.name, LORA_RADIO.name
BROADCAST = b"\xff" * 6
ADVERTISING_CHANNELS = (37, 38, 39)
_BETWEEN_CHANNELS_US = 150  # BLE's inter-frame space
_PRIVATE_SYNC_WORD = 0x1424  # an SX1262's own
_FAINTEST_DB = -10  # against the sensitivity. A LoRa frame fainter still harms no other


@dataclass(eq=False)
class Transmission:
    radio: str
    channel: int  # LoRa's is its frequency in Hz
    payload: bytes  # for BLE, the advertising data
    position: Position
    address: bytes = b"\x02\x00\x00\x00\x00\x01"
    destination: bytes = BROADCAST
    header: int = 0x42  # BLE only: non-connectable, from a random address
    power_dbm: float = ESPNOW_RADIO.power_dbm
    sender: str = ""  # the board's name; empty if injected
    start_us: int = 0
    cut_short: bool = False
    heard_by: list[str] = field(default_factory=list)
    signal: bytes = b""  # LoRa only: a `wire.LORA_SIGNAL`
    serial: int = 0

    @property
    def airtime_us(self) -> int:
        if self.signal:
            return int(struct.unpack(wire.LORA_SIGNAL, self.signal)[0])
        return RADIOS[self.radio].airtime_us(len(self.payload))

    @property
    def frequency_hz(self) -> int:
        return self.channel if self.signal else RADIOS[self.radio].frequency_hz

    @property
    def earbit_frame(self) -> bytes:
        """The payload, without BLE's wrapping."""
        return (advert_frame(self.payload) or b"") if self.radio == BLE else self.payload

    @property
    def end_us(self) -> int:
        return self.start_us + self.airtime_us

    @property
    def time_s(self) -> float:
        return self.start_us / MICROSECONDS


class Receiver(Protocol):
    name: str
    position: Position

    def is_tuned_to(self, frame: Transmission) -> bool:
        """Whether it listened on the frame's channel from start to end."""

    def receive(self, frame: Transmission, rssi_dbm: float, intact: bool) -> None: ...


class LoraEar(Protocol):
    name: str
    position: Position
    shielded: bool

    def begin(self, frame: Transmission, rssi_dbm: float, intact: bool) -> None: ...
    def cut(self, frame: Transmission) -> None: ...


class Air:
    def __init__(self, timeline: Timeline, rng: random.Random, ground: Ground = OPEN) -> None:
        self.loss = 0.0  # the chance that a receiver misses a frame that it could have heard
        self.path_loss_exponent = ground.radio_exponent
        self.fading_db = ground.radio_fading_sd_db
        # If set, it is asked about each frame and receiver's name, and True loses that frame.
        self.block: Callable[[Transmission, str], bool] | None = None
        self.receivers: dict[Receiver, None] = {}  # a set that keeps its order
        self.lora_ears: list[LoraEar] = []
        self.timeline = timeline
        self.rng = rng
        self._link_sd_db = ground.radio_link_sd_db
        self._obstacles_db: dict[frozenset[Position], float] = defaultdict(self._draw_obstacles_db)
        self._recent: list[Transmission] = []
        self._serials = count(1)
        self._captures: list[list[Transmission]] = []

    def sniff(self) -> list[Transmission]:
        """A list that from now on gains every frame sent, as it ends."""
        self._captures.append([])
        return self._captures[-1]

    def inject(
        self,
        payload: bytes,
        radio: str | RadioProfile = ESPNOW,
        channel: int = 1,
        position: Position = (0, 0),
    ) -> None:
        """Send a frame from no board, now. On BLE it goes out on each advertising channel."""
        time_us = self.timeline.now_us
        profile = RADIOS[radio] if isinstance(radio, str) else radio
        for each in ADVERTISING_CHANNELS if profile.name == BLE else (channel,):
            frame = Transmission(profile.name, each, payload, position)
            if isinstance(profile, LoraProfile):
                frame.channel, frame.power_dbm = profile.frequency_hz, profile.power_dbm
                frame.signal = _lora_signal(profile, len(payload))
            self.timeline.at(time_us, self.transmit, frame)
            time_us += frame.airtime_us + _BETWEEN_CHANNELS_US

    def transmit(
        self, frame: Transmission, done: Callable[[Transmission], None] | None = None
    ) -> None:
        now_us = frame.start_us = self.timeline.now_us
        # A frame matters until all that it overlaps have ended.
        since_us = min(
            (old.start_us for old in self._recent if old.end_us >= now_us), default=now_us
        )
        self._recent = [old for old in self._recent if old.end_us >= since_us]
        self._recent.append(frame)
        self.timeline.at(frame.end_us, self._finish, frame, done)
        if frame.signal:
            self._begin_lora(frame)

    def cut(self, frame: Transmission) -> None:
        """Its sender has stopped before the end."""
        frame.cut_short = True
        for ear in self.lora_ears if frame.signal else ():
            ear.cut(frame)

    def confirm(self, serial: int, name: str) -> None:
        """An SX1262 has received this frame."""
        for frame in self._recent:
            if frame.serial == serial:
                frame.heard_by.append(name)

    def busy_until_us(self, channel: int, position: Position, slot_us: int) -> int:
        """Carrier sense, which cannot notice a frame that began within the last slot."""
        now_us = self.timeline.now_us
        ends = [
            frame.end_us
            for frame in self._recent
            if frame.channel == channel
            and frame.start_us + slot_us <= now_us < frame.end_us
            and self.mean_dbm(frame, position) >= RADIOS[frame.radio].sensitivity_dbm
        ]
        return max(ends, default=0)

    def mean_dbm(self, frame: Transmission, position: Position) -> float:
        return frame.power_dbm - self._loss_db(frame.position, position, frame.frequency_hz)

    def loss_db(self, one: Position, other: Position, radio: RadioProfile = ESPNOW_RADIO) -> float:
        """The mean loss between two places, the same both ways."""
        return self._loss_db(one, other, radio.frequency_hz)

    def _loss_db(self, one: Position, other: Position, frequency_hz: int) -> float:
        loss_db = radio_loss_db(math.dist(one, other), self.path_loss_exponent, frequency_hz)
        if self._link_sd_db:
            loss_db += self._obstacles_db[frozenset((one, other))]
        return loss_db

    def _draw_obstacles_db(self) -> float:
        return self.rng.gauss(0, self._link_sd_db)

    def _begin_lora(self, frame: Transmission) -> None:
        frame.serial = next(self._serials)
        _, _, _, bandwidth_hz, factor, *_ = struct.unpack(wire.LORA_SIGNAL, frame.signal)
        # Each further spreading factor gains 2.5 dB.
        faintest_dbm = LORA_RADIO.sensitivity_dbm + _FAINTEST_DB - 2.5 * (factor - 7)
        faintest_dbm += 10 * math.log10(bandwidth_hz / LORA_RADIO.bandwidth_hz)
        for ear in self.lora_ears:
            if ear.name != frame.sender and not ear.shielded:
                rssi_dbm = self.mean_dbm(frame, ear.position) + self.rng.gauss(0, self.fading_db)
                if rssi_dbm >= faintest_dbm:
                    ear.begin(frame, rssi_dbm, not self._is_lost(frame, ear.name))

    def _is_lost(self, frame: Transmission, name: str) -> bool:
        blocked = self.block is not None and self.block(frame, name)
        return blocked or frame.cut_short or self.rng.random() < self.loss

    def _finish(self, frame: Transmission, done: Callable[[Transmission], None] | None) -> None:
        overlapping = [
            other
            for other in self._recent
            if other is not frame
            and other.end_us > frame.start_us
            and other.start_us < frame.end_us
        ]
        for receiver in list(self.receivers):
            if receiver.name != frame.sender and receiver.is_tuned_to(frame):
                self._propagate(frame, receiver, overlapping)
        for capture in self._captures:
            capture.append(frame)
        if done:
            done(frame)

    def _propagate(
        self, frame: Transmission, receiver: Receiver, overlapping: list[Transmission]
    ) -> None:
        position = receiver.position
        rssi_dbm = self.mean_dbm(frame, position) + self.rng.gauss(0, self.fading_db)
        if rssi_dbm < RADIOS[frame.radio].sensitivity_dbm:
            return
        if any(other.sender == receiver.name for other in overlapping):
            return  # it was sending
        collided = any(
            other.channel == frame.channel
            and self.mean_dbm(other, position) > rssi_dbm - RADIOS[frame.radio].capture_db
            for other in overlapping
        )
        intact = not (collided or self._is_lost(frame, receiver.name))
        if intact:
            frame.heard_by.append(receiver.name)
        receiver.receive(frame, rssi_dbm, intact)


def _lora_signal(radio: LoraProfile, payload_bytes: int) -> bytes:
    timing = radio.airtime_us(payload_bytes), radio.preamble_symbols
    modulation = radio.frequency_hz, radio.bandwidth_hz, radio.spreading_factor, radio.low_data_rate
    return struct.pack(wire.LORA_SIGNAL, *timing, *modulation, 0, _PRIVATE_SYNC_WORD)
