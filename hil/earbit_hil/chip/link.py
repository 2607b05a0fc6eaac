"""The board's end of its connection to the host."""

from array import array

from uctypes import addressof

from . import libc
from .wire import HEADER_BYTES

_BUFFER_BYTES = 8192  # more than a step usually sends; longer payloads go round it


class Link:
    """Buffers both ways, outside the heap, so that an exchange costs two system calls."""

    def __init__(self, fd: int) -> None:
        self._fd = fd
        self._header = array("l", [0] * 6)
        self._out = libc.calloc(_BUFFER_BYTES, 1)
        self._out_used = 0
        self._in = libc.calloc(_BUFFER_BYTES, 1)
        self._in_start = self._in_end = 0
        self.received = array("l", [0] * 6)
        self._received_at = addressof(self.received)

    def send(self, kind: int, time: int, a: int, b: int, c: int, payload: bytes) -> None:
        size = len(payload)
        if self._out_used + HEADER_BYTES + size > _BUFFER_BYTES:
            self.flush()
        header = self._header
        header[0] = kind
        header[1] = time
        header[2] = a
        header[3] = b
        header[4] = c
        header[5] = size
        libc.memcpy(self._out + self._out_used, header, HEADER_BYTES)
        self._out_used += HEADER_BYTES
        if size > _BUFFER_BYTES - HEADER_BYTES:
            self.flush()
            self._write(addressof(payload), size)
        elif size:
            libc.memcpy(self._out + self._out_used, payload, size)
            self._out_used += size

    def flush(self) -> None:
        self._write(self._out, self._out_used)
        self._out_used = 0

    def next_message(self) -> int:
        """Read a header into `received` and return its kind. The caller reads the payload."""
        self.read_to(self._received_at, HEADER_BYTES)
        return self.received[0]

    def payload(self) -> bytearray:
        data = bytearray(self.received[5])
        self.read_to(addressof(data), len(data))
        return data

    def read_to(self, address: int, size: int) -> None:
        while size:
            if self._in_start == self._in_end:
                self._in_start = 0
                self._in_end = libc.read(self._fd, self._in, _BUFFER_BYTES)
                if self._in_end <= 0:
                    libc.exit_now(0)  # the host has gone
            count = min(size, self._in_end - self._in_start)
            libc.memcpy(address, self._in + self._in_start, count)
            self._in_start += count
            address += count
            size -= count

    def _write(self, address: int, size: int) -> None:
        while size:
            count = libc.write(self._fd, address, size)
            if count <= 0:
                libc.exit_now(0)
            address += count
            size -= count
