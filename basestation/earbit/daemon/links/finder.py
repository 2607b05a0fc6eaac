"""Which ports may have a gateway behind them now. Only the handshake tells for certain."""

import glob
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

import serial

from earbit.daemon.mqtt import SCHEMES, Address
from earbit.errors import InputError

# Espressif's own USB, and the bridge chips on ESP32 boards: Silicon Labs, WCH and FTDI.
_GATEWAY_VENDORS = (0x303A, 0x10C4, 0x1A86, 0x0403)
# Names that the system deals out in the order of arrival.
_FLEETING_NAMES = ("/dev/ttyUSB", "/dev/ttyACM", "/dev/cu.usb", "/dev/tty.usb", "COM")
_LISTINGS = 3  # tries, since a listing fails if a device is unplugged meanwhile

UsbLister = Callable[[], list[str]]


def usb_ports() -> list[str]:
    from serial.tools.list_ports import comports

    for _ in range(_LISTINGS):
        with suppress(TypeError):  # pyserial's, if a device is unplugged while it reads of it
            return sorted(port.device for port in comports() if port.vid in _GATEWAY_VENDORS)
    return []


def is_bridge(port: str) -> bool:
    return port.partition("://")[0].lower() in SCHEMES


def check_ports(ports: Sequence[str]) -> None:
    """Refuse what could never be opened. A port that is only absent may yet be plugged in."""
    for port in ports:
        scheme = port.partition("://")[0].lower()
        if is_bridge(port):
            Address.parse(port)
        elif "@" in port.partition(":")[2]:  # as a port's name, it would be logged
            raise InputError("only a port that starts with mqtt:// or mqtts:// has a password")
        elif not port.strip():
            raise InputError("a port's name is empty")
        elif "://" in port and not (
            scheme.isalnum() and find_spec(f"{serial.__name__}.urlhandler.protocol_{scheme}")
        ):
            raise InputError(f"{scheme}:// is no kind of port; use socket, rfc2217, mqtt or mqtts")
        elif scheme in ("socket", "rfc2217") and not _has_host_and_port(port):
            raise InputError(f"a {scheme} port looks like {scheme}://host:4000")


def find_ports(wanted: Sequence[str], list_usb: UsbLister) -> dict[str, bool]:
    """The ports to try, each with whether the user named it.

    USB is searched if none is named, or if a named one may have come back under another name.
    """
    found: dict[str, bool] = {}
    search = not wanted
    for port in wanted:
        if "://" not in port and set(port) & set("*?["):
            found |= dict.fromkeys(sorted(glob.glob(port)), False)  # noqa: PTH207
        else:
            found[port] = True
            search |= port.startswith(_FLEETING_NAMES) and not _is_present(port, list_usb)
    for port in list_usb() if search else ():
        found.setdefault(port, False)
    by_device: dict[str, str] = {}
    for port in sorted(found, key=lambda port: not found[port]):
        by_device.setdefault(port if "://" in port else os.path.realpath(port), port)
    return {port: found[port] for port in by_device.values()}


def _is_present(port: str, list_usb: UsbLister) -> bool:
    return Path(port).exists() if os.name == "posix" else port in list_usb()


def _has_host_and_port(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return bool(parts.hostname and parts.port)
    except ValueError:
        return False
