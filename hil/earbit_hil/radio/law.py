"""Holds one sender to the law, from what it puts on the air."""

import struct
from collections import deque

from earbit_hil.chip import wire
from earbit_hil.radio.air import Transmission
from earbit_hil.runtime.timeline import MICROSECONDS
from earbit_protocol.radios import RADIOS
from earbit_protocol.regions import REGIONS

_HOUR_US = 3600 * MICROSECONDS  # over which the law counts a duty cycle


class Inspector:
    """It outlives the board's resets, as the law does."""

    def __init__(self, notes: list[str]) -> None:
        self._notes = notes
        self._sent: deque[tuple[int, int]] = deque()  # end and length, within the last hour
        self._sent_us = 0

    def inspect(self, frame: Transmission, now_us: int) -> None:
        duty_cycle = self._lora_duty(frame) if frame.signal else RADIOS[frame.radio].duty_cycle
        if duty_cycle >= 1:
            return
        end_us = now_us + frame.airtime_us
        self._sent.append((end_us, frame.airtime_us))
        self._sent_us += frame.airtime_us
        while self._sent[0][0] <= end_us - _HOUR_US:
            self._sent_us -= self._sent.popleft()[1]
        if self._sent_us > duty_cycle * _HOUR_US:
            self._note(f"{frame.radio}: more airtime in this hour than the law allows")

    def _lora_duty(self, frame: Transmission) -> float:
        bandwidth_hz = struct.unpack(wire.LORA_SIGNAL, frame.signal)[3]
        for region in REGIONS.values():
            channel = region.frequency_hz, region.bandwidth_hz
            if channel == (frame.channel, bandwidth_hz) and frame.power_dbm <= region.most_dbm:
                return region.duty_cycle
        self._note("lora: a frequency, bandwidth or power that no region allows")
        return 1

    def _note(self, text: str) -> None:
        if text not in self._notes:
            self._notes.append(text)
