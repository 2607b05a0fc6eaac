"""The host's end of a board's serial link: bytes in virtual time, or a pty in real time."""

import os
import tty
from collections.abc import Callable
from pathlib import Path

from earbit.errors import InputError
from earbit_hil.runtime.timeline import MICROSECONDS, Timeline

_CHUNK_BYTES = 32  # arrive together, which saves events and delays a byte by under 3 ms
_USB_FRAME_US = 1000  # at full speed. A write waits for the next frame, and takes one more
_KEPT_BYTES = 1 << 20  # bounds the memory of a port that nobody reads


class SerialPort:
    def __init__(
        self, timeline: Timeline, bytes_per_s: int, deliver: Callable[[bytes], None]
    ) -> None:
        self.bytes_per_s = bytes_per_s
        self.pty: Pty | None = None
        self._timeline = timeline
        self._deliver = deliver
        self._idle_at_us = 0
        self._unread = bytearray()
        self._listener: Callable[[bytes], object] | None = None

    def write(self, data: bytes) -> None:
        """Send to the board, at the speed of its link."""
        leaves_us = (self._timeline.now_us // _USB_FRAME_US + 2) * _USB_FRAME_US
        for start in range(0, len(data), _CHUNK_BYTES):
            chunk = data[start : start + _CHUNK_BYTES]
            duration_us = len(chunk) * MICROSECONDS // self.bytes_per_s
            self._idle_at_us = max(self._idle_at_us, leaves_us) + duration_us
            self._timeline.at(self._idle_at_us, self._deliver, chunk)

    def read(self) -> bytes:
        """What the board has sent since the last call (at most the last MiB)."""
        data = self.peek()
        self._unread.clear()
        return data

    def peek(self) -> bytes:
        """As `read`, but leave it there."""
        return bytes(self._unread)

    def listen(self, listener: Callable[[bytes], object] | None) -> None:
        """Also hand the board's bytes to `listener`, at the virtual time at which they arrive."""
        self._listener = listener

    def open_pty(self, link: str | Path) -> Path:
        """Make `link` a serial device, which works while the world runs in real time."""
        self.close()
        self.pty = Pty(Path(link))
        return self.pty.link

    def arrive(self, data: bytes) -> None:
        self._unread += data
        del self._unread[:-_KEPT_BYTES]
        if self.pty:
            self.pty.write(data)
        if self._listener:
            self._listener(data)

    def close(self) -> None:
        if self.pty:
            self.pty.close()
            self.pty = None


class Pty:
    """A pseudo-terminal behind a symbolic link, which mpremote treats as a real port."""

    def __init__(self, link: Path) -> None:
        if link.is_symlink() and not link.exists() and os.readlink(link).startswith("/dev/"):  # noqa: PTH115
            link.unlink()  # left by an emulator that was killed
        if os.path.lexists(link):
            raise InputError(f"{link} exists already; choose another path or remove it")
        if not link.parent.is_dir():
            raise InputError(f"{link}: there is no folder {link.parent}")
        self.link = link
        # The device end stays open here, so that it outlives each program that uses it.
        self._fd, self._device_fd = os.openpty()
        tty.setraw(self._device_fd)
        os.set_blocking(self._fd, False)
        link.symlink_to(os.ttyname(self._device_fd))

    def fileno(self) -> int:
        return self._fd

    def read(self) -> bytes:
        try:
            return os.read(self._fd, 4096)
        except BlockingIOError:
            return b""

    def write(self, data: bytes) -> None:
        try:
            os.write(self._fd, data)
        except BlockingIOError:
            return  # nobody is reading, and a UART's bytes are lost

    def close(self) -> None:
        self.link.unlink(missing_ok=True)
        os.close(self._fd)
        os.close(self._device_fd)
