"""The sound at the board's microphone, as the host streams it."""

import struct

from uctypes import addressof

from . import libc, wire
from .core import Core

_RING_SAMPLES = 1 << 16  # the longest DMA buffer, and the longest step of the world
_SAMPLE_NS = 1000000000 // wire.SAMPLE_RATE
_SETTLING_SAMPLES = 4096  # 2**18 bit clocks, as for an INMP441


class Sound:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._ring = libc.calloc(_RING_SAMPLES, 2)
        self._settled_at = 0
        core.receivers[wire.AUDIO] = self._arrive

    def start(self) -> None:
        """The microphone's clock starts now, and it needs a while to settle."""
        self._settled_at = self._core.now * 1000 // _SAMPLE_NS + _SETTLING_SAMPLES

    def copy(self, buffer: object, count: int, end_ns: int) -> None:
        """Fill `buffer` with the `count` 16-bit samples that end at a true time."""
        first = end_ns // _SAMPLE_NS - count
        start = first % _RING_SAMPLES
        head = min(count, _RING_SAMPLES - start)
        libc.memcpy(buffer, self._ring + 2 * start, 2 * head)
        if head < count:
            libc.memcpy(addressof(buffer) + 2 * head, self._ring, 2 * (count - head))
        if first < self._settled_at:
            self._spoil(buffer, count, self._settled_at - first)

    def resample(self, count: int, end_ns: int, rate: int) -> "list[int]":
        """As `copy`, for another sample rate, by the nearest sample. This is slow."""
        needed = count * wire.SAMPLE_RATE // rate + 1
        source = bytearray(2 * needed)
        self.copy(source, needed, end_ns)
        samples = struct.unpack(f"<{needed}h", source)
        return [samples[1 + index * (needed - 1) // count] for index in range(count)]

    def _spoil(self, buffer: object, count: int, unsettled: int) -> None:
        """Full-scale swings that die away."""
        for index in range(min(count, unsettled)):
            swing = min(32767, 8 * (unsettled - index)) * (1 if index & 32 else -1)
            struct.pack_into("<h", buffer, 2 * index, swing)  # type: ignore[arg-type]

    def _arrive(self) -> None:
        link = self._core.link
        start = link.received[2] % _RING_SAMPLES
        size = link.received[5]
        head = min(size, 2 * (_RING_SAMPLES - start))
        link.read_to(self._ring + 2 * start, head)
        link.read_to(self._ring, size - head)
