"""A serial port or pyserial URL, with a thread for each direction."""

import io
import os
import select
import socket
import threading
from collections import deque
from contextlib import suppress

import serial

from earbit.daemon.links.mailbox import Mailbox

BAUD_RATE = 115_200  # that of MicroPython's console on a UART
_READ_BYTES = 16 << 10  # over a second of the line, so that one read catches up
_POLL_S = 0.2  # the longest that the reader takes to notice a close
_MAX_WRITES = 16  # that wait for a blocked port; the oldest is then dropped
# Besides SerialException, which is an OSError, pyserial lets these through from a vanished port.
if os.name == "posix":
    import termios

    _PORT_ERRORS: tuple[type[Exception], ...] = (OSError, ValueError, termios.error)
else:
    _PORT_ERRORS = (OSError, ValueError)


class SerialLink:
    """One attempt at a port: it opens, reads until it fails or is closed, and says "closed"."""

    def __init__(self, name: str, mailbox: Mailbox, dtr: bool = True, rts: bool = True) -> None:
        self.name = name
        self._mailbox = mailbox
        self._lines = dtr, rts
        self._writes: deque[bytes] = deque(maxlen=_MAX_WRITES)
        self._wake = threading.Event()
        self._closing = threading.Event()
        self._reader = threading.Thread(target=self._run, name=f"read {name}", daemon=True)
        self._reader.start()

    def write(self, data: bytes) -> None:
        self._writes.append(data)
        self._wake.set()

    def close(self) -> None:
        self._closing.set()
        self._wake.set()

    def join(self, timeout_s: float) -> None:
        self._reader.join(timeout_s)

    def _run(self) -> None:
        reason = "was closed"
        try:
            port = open_port(self.name, *self._lines)
        except _PORT_ERRORS as error:
            self._mailbox.put(self, "closed", reason=f"cannot be opened: {_cause(error)}")
            return
        writer = threading.Thread(target=self._write_to, args=(port,), daemon=True)
        try:
            writer.start()
            self._mailbox.put(self, "opened")
            self._read_from(port)
        except _PORT_ERRORS as error:
            reason = f"was lost: {_cause(error)}"
        finally:
            self.close()
            writer.join(_POLL_S)
            close_port(port)
            self._mailbox.put(self, "closed", reason=reason)

    def _read_from(self, port: serial.SerialBase) -> None:
        while not self._closing.is_set():
            if port.timeout:
                data = port.read(min(port.in_waiting or 1, _READ_BYTES))  # type: ignore[attr-defined]
            else:
                ready = select.select([port], [], [], _POLL_S)[0]
                data = port.read(_READ_BYTES) if ready else b""
            if data:
                self._mailbox.put(self, "data", data)

    def _write_to(self, port: serial.SerialBase) -> None:
        """A port that cannot be written shows itself to the reader, or by its silence."""
        while self._wake.wait() and not self._closing.is_set():
            self._wake.clear()
            while self._writes:
                # TypeError and AttributeError: the reader closed the port under a blocked write.
                with suppress(*_PORT_ERRORS, TypeError, AttributeError):
                    port.write(self._writes.popleft())


def open_port(name: str, dtr: bool, rts: bool) -> serial.SerialBase:
    """RTS without DTR resets an ESP32, so the lines never pass through that state."""
    port = serial.serial_for_url(name, BAUD_RATE, timeout=_POLL_S, do_not_open=True)
    port.exclusive = True
    # POSIX asserts both lines on opening, whatever is asked. Windows would raise RTS first.
    port.dtr = port.rts = os.name == "posix"
    port.open()
    try:
        _set_lines(port, dtr, rts)
        with suppress(io.UnsupportedOperation):
            port.fileno()
            port.timeout = 0  # it can be waited on, and then read in bulk
        if connection := getattr(port, "_socket", None):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    except BaseException:
        port.close()
        raise
    return port


def close_port(port: serial.SerialBase) -> None:
    _set_lines(port, False, False)
    with suppress(*_PORT_ERRORS):
        port.close()


def _set_lines(port: serial.SerialBase, dtr: bool, rts: bool) -> None:
    with suppress(*_PORT_ERRORS):  # a pty has no such lines
        if not rts:
            port.rts = False
        port.dtr = dtr
        port.rts = rts


def _cause(error: Exception) -> str:
    if "exclusively lock" in str(error):
        return "another program has it"
    number = getattr(error, "errno", None) or getattr(error.__context__, "errno", None)
    if number and number > 0:
        return os.strerror(number) + "; see `earbit doctor`" * (number == 13)
    return str(error)
