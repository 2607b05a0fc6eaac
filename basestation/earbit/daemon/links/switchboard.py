"""Keeps a link open to every port that may have a gateway, and tries again when one fails."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass

from earbit.daemon.links.finder import UsbLister, check_ports, find_ports, is_bridge, usb_ports
from earbit.daemon.links.mailbox import ByteLink, Mailbox, News
from earbit.daemon.links.mqtt_link import MqttLink
from earbit.daemon.links.serial_link import SerialLink
from earbit.daemon.mqtt import Address

log = logging.getLogger(__name__)

_SEARCH_S = 0.5  # between listings of the ports, and so the longest that a new board waits
_RETRY_S = 0.25, 5.0  # the shortest and the longest wait
# A port that was only found, and had no gateway, may be a mote that someone wants to flash.
_STRANGER_RETRY_S = 15.0, 300.0
_CLOSE_S = 1.0  # the wait for each port's reader to end


def open_link(port: str, mailbox: Mailbox, owner: str, dtr: bool, rts: bool) -> ByteLink:
    """`owner` tells this program from others that use the same broker."""
    if is_bridge(port):
        return MqttLink(Address.parse(port), mailbox, owner)
    return SerialLink(port, mailbox, dtr, rts)


def _link_name(port: str) -> str:
    return repr(Address.parse(port)) if is_bridge(port) else port


def close_links(links: Sequence[ByteLink]) -> None:
    for link in links:
        link.close()
    for link in links:
        if isinstance(link, SerialLink):
            link.join(_CLOSE_S)


@dataclass
class _Port:
    named: bool
    link: ByteLink | None = None
    had_gateway: bool = False
    was_opened: bool = False
    was_silent: bool = False
    retry_at: float = -math.inf
    retry_s: float = 0.0
    complaint: str = ""


class Switchboard:
    def __init__(self, mailbox: Mailbox, owner: str, list_usb: UsbLister = usb_ports) -> None:
        self.named: list[str] = []
        """The names of the links that the user asked for, as against those that were found."""
        self._owner = owner
        self._mailbox = mailbox
        self._list_usb = list_usb
        self._wanted: Sequence[str] = ()
        self._lines = True, True
        self._ports: dict[str, _Port] = {}
        self._links: dict[str, ByteLink] = {}  # those that are open, by name
        self._search_at = -math.inf

    def want(self, ports: Sequence[str], dtr: bool = True, rts: bool = True) -> None:
        check_ports(ports)
        self._wanted, self._search_at = ports, -math.inf
        if (dtr, rts) != self._lines:
            self._lines = dtr, rts
            for name in self._links:
                self.drop(name, "")

    def poll(self, now: float) -> None:
        if now < self._search_at:
            return
        self._search_at = now + _SEARCH_S
        found = find_ports(self._wanted, self._list_usb)
        self.named = [_link_name(port) for port, named in found.items() if named]
        for name, port in list(self._ports.items()):
            if name not in found:
                if port.link:
                    port.link.close()
                if not isinstance(port.link, SerialLink):
                    del self._ports[name]
        for name, named in found.items():
            port = self._ports.setdefault(name, _Port(named))
            if port.link is None and now >= port.retry_at:
                port.link = open_link(name, self._mailbox, self._owner, *self._lines)
                port.was_opened = port.was_silent = False

    def note(self, news: News) -> bool:
        """Follow the opening and closing of links. False for the end of one that never opened."""
        port = next((port for port in self._ports.values() if port.link is news.link), None)
        if news.what == "opened":
            self._links[news.link.name] = news.link
            if port:
                port.was_opened = True
            return True
        if port:
            self._plan_retry(port, news)
        return self._links.pop(news.link.name, None) is not None

    def confirm(self, name: str) -> None:
        """A gateway has answered on this link."""
        if port := self._ports.get(name):
            port.had_gateway, port.retry_s, port.complaint = True, 0.0, ""

    def drop(self, name: str, complaint: str) -> None:
        """Close a serial link, so that it is opened afresh."""
        link, port = self._links.get(name), self._ports.get(name)
        if port and isinstance(link, SerialLink):
            self._complain(port, name, complaint)
            port.was_silent = True
            link.close()

    def write(self, name: str, data: bytes) -> None:
        if link := self._links.get(name):
            link.write(data)

    def close(self) -> None:
        self._mailbox.close()
        close_links([port.link for port in self._ports.values() if port.link])

    def _plan_retry(self, port: _Port, news: News) -> None:
        is_stranger = port.was_silent and not (port.named or port.had_gateway)
        shortest_s, longest_s = _STRANGER_RETRY_S if is_stranger else _RETRY_S
        port.retry_s = min(max(2 * port.retry_s, shortest_s), longest_s)
        port.link, port.retry_at = None, news.time + port.retry_s
        if not port.was_opened:
            self._complain(port, news.link.name, f"{news.reason}; trying again")

    def _complain(self, port: _Port, name: str, complaint: str) -> None:
        if complaint and complaint != port.complaint:
            log.warning("%s: %s", name, complaint)
        port.complaint = complaint
