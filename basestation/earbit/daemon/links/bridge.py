"""Links a gateway on this host to a daemon elsewhere, through an MQTT broker.

The bridge has no keys. It passes lines on, and keeps the motes' frames while the daemon is away.
"""

import logging
import math
import socket
from collections import deque
from collections.abc import Callable, Sequence

from earbit.daemon.links.finder import UsbLister, usb_ports
from earbit.daemon.links.mailbox import ByteLink, Mailbox, News
from earbit.daemon.links.mqtt_link import topics
from earbit.daemon.links.switchboard import Switchboard
from earbit.daemon.mqtt import Address, Connection, client_id
from earbit.daemon.notifier import Notifier
from earbit.network.calendar import monotonic
from earbit.network.gateway_link import QUIET_S, STALL_S
from earbit_protocol import lines

log = logging.getLogger(__name__)

MAX_BUFFER_BYTES = 8 << 20  # over ten minutes of a full serial link
_MESSAGE_BYTES = 16 << 10  # the most in one message, when the backlog is sent again
_TURN_S = 0.1  # the longest that a stop waits
_QUERY_S = 1.0  # between queries to the ports, until a gateway answers
_FROM_GATEWAY = (lines.LINE_HELLO, lines.LINE_FRAMES, lines.LINE_ACK)
_FROM_HOST = (lines.LINE_QUERY, lines.LINE_TIME, lines.LINE_DOWNLINK)


class Backlog:
    """The frame lines that the daemon may have missed.

    A broker that is back does not mean that the daemon is. So the proof of delivery is the
    daemon's own lines, which come twice a second: what went out well before one has arrived.
    """

    def __init__(self) -> None:
        self.size = 0
        self._lines: deque[tuple[float, bytes]] = deque()
        self._contact_s = -math.inf

    def in_contact(self, now: float) -> bool:
        return now - self._contact_s <= QUIET_S

    def keep(self, line: bytes, now: float) -> None:
        self._lines.append((now, line))
        self.size += len(line)
        while self.size > MAX_BUFFER_BYTES:
            self.size -= len(self._lines.popleft()[1])

    def hear_daemon(self, now: float) -> list[bytes]:
        """The messages to send again, if this ends an outage."""
        was_away, self._contact_s = not self.in_contact(now), now
        if was_away:
            self._lines = deque((now, line) for _, line in self._lines)
            step = _MESSAGE_BYTES // lines.MAX_LINE_BYTES
            kept = [line for _, line in self._lines]
            return [b"".join(kept[at : at + step]) for at in range(0, len(kept), step)]
        while self._lines and self._lines[0][0] < now - 2 * QUIET_S:
            self.size -= len(self._lines.popleft()[1])
        return []


class _Uplink:
    """The broker, as a source of news."""

    name = "broker"

    def __init__(self, address: Address, mailbox: Mailbox, owner: str) -> None:
        self._up, down = topics(address)
        self.connection = Connection(address, client_id("bridge", self._up, owner))
        self.connection.subscribe(down, lambda _, data: mailbox.put(self, "data", data))

    def write(self, data: bytes) -> None:
        self.connection.publish(self._up, data)

    def close(self) -> None:
        self.connection.close()


class Bridge:
    """Serves the first gateway that answers among `ports`, or on USB if there are none."""

    def __init__(
        self,
        address: Address,
        ports: Sequence[str] = (),
        dtr: bool = True,
        rts: bool = True,
        clock: Callable[[], float] = monotonic,
        list_usb: UsbLister = usb_ports,
    ) -> None:
        self.backlog = Backlog()
        self._clock = clock
        self._mailbox = Mailbox(clock)
        owner = f"{socket.gethostname()} {list(ports)}"  # a bridge has no site
        self._uplink = _Uplink(address, self._mailbox, owner)
        self._switchboard = Switchboard(self._mailbox, owner, list_usb)
        self._switchboard.want(ports, dtr, rts)
        self._splitters: dict[ByteLink, lines.LineSplitter] = {}
        self._heard_s: dict[ByteLink, float] = {}
        self._gateway: ByteLink | None = None
        self._had_contact = False
        self._stopping = False

    def stop(self) -> None:
        self._stopping = True

    def run(self) -> None:
        notifier, chores_at = Notifier(), -math.inf
        self._uplink.connection.start()
        notifier.ready()
        try:
            while not self._stopping:
                arrived, now = self._mailbox.take(_TURN_S)
                for news in arrived:
                    self._take(news)
                self._switchboard.poll(now)
                if now >= chores_at:
                    chores_at = now + _QUERY_S
                    self._do_chores(now)
                    notifier.alive()
        finally:
            self._switchboard.close()
            self._uplink.close()

    def _take(self, news: News) -> None:
        link = news.link
        if link is self._uplink:
            self._pass_down(news.data, news.time)
        elif news.what == "data":
            self._pass_up(link, news.data, news.time)
        elif self._switchboard.note(news) and news.what == "opened":
            self._splitters[link], self._heard_s[link] = lines.LineSplitter(), news.time
            link.write(lines.encode_line(lines.LINE_QUERY))
        elif link in self._splitters:
            del self._splitters[link], self._heard_s[link]
            if link is self._gateway:
                log.warning("%s: %s", link.name, news.reason)
                self._gateway = None

    def _pass_down(self, data: bytes, now: float) -> None:
        """Lines are built anew, so nothing else from the broker can reach the board's REPL."""
        decoded = map(lines.decode_line, data[: lines.MAX_UNACKNOWLEDGED_BYTES].split(b"\n"))
        good = [lines.encode_line(*line) for line in decoded if line and line[0] in _FROM_HOST]
        if not good:
            return
        if self._gateway:
            self._gateway.write(b"".join(good))
        for message in self.backlog.hear_daemon(now):
            self._uplink.write(message)

    def _pass_up(self, link: ByteLink, data: bytes, now: float) -> None:
        good = []
        for raw in self._splitters[link].feed(data):
            kind, payload = lines.decode_line(raw) or (b"", b"")
            if kind == lines.LINE_HELLO and self._gateway is None:
                log.info("%s: a gateway answers", link.name)
                self._switchboard.confirm(link.name)
                self._gateway = link
            if kind in _FROM_GATEWAY and link is self._gateway:
                self._heard_s[link] = now
                good.append(lines.encode_line(kind, payload))
                if kind == lines.LINE_FRAMES:
                    self.backlog.keep(good[-1], now)
        if good and self.backlog.in_contact(now):
            self._uplink.write(b"".join(good))

    def _do_chores(self, now: float) -> None:
        for link, heard_s in self._heard_s.items():
            if now - heard_s > STALL_S:
                self._switchboard.drop(link.name, "no gateway answers")
            elif self._gateway is None:
                link.write(lines.encode_line(lines.LINE_QUERY))
        if self._had_contact != self.backlog.in_contact(now):
            self._had_contact = not self._had_contact
            log.info(
                "the daemon %s", "answers" if self._had_contact else "is away; frames are kept"
            )
