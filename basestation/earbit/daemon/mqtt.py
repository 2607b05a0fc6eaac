"""A connection to an MQTT broker that mends itself. Only `deliver` waits for the broker."""

import hashlib
import logging
import socket
import threading
from collections.abc import Callable
from typing import Any, NamedTuple, Self
from urllib.parse import unquote, urlsplit

from earbit.errors import InputError
from earbit.network.keyring import Keyring
from earbit.site import Site

log = logging.getLogger(__name__)
# Of all that paho says, only a callback's exception is not also reported here.
_paho_log = log.getChild("paho")
_paho_log.setLevel(logging.ERROR)
_paho_log.addFilter(lambda record: "exception" in str(record.msg))

SCHEMES = {"mqtt": 1883, "mqtts": 8883}
_CLIENT_ID_LENGTH = 23  # the most that every broker must take, by [MQTT-3.1.3-5]
_KEEPALIVE_S = 15  # between pings, which sets how soon either end notices a dead connection
_RETRY_S = 1, 15  # the shortest and the longest wait
_FAREWELL_S = 1.0  # for each step of closing, so that a dead broker cannot hold up a stop


class Address(NamedTuple):
    """mqtt[s]://[user[:password]@]host[:port][/prefix]. Printing it leaves the login out."""

    scheme: str
    host: str
    port: int
    prefix: str
    user: str | None
    password: str | None

    @classmethod
    def parse(cls, url: str) -> Self:
        try:
            parts = urlsplit(url)
            port = parts.port or SCHEMES[parts.scheme]
            (parts.hostname or "").encode("idna")  # or it would end the network thread
        except (KeyError, ValueError):
            port = 0
        if (
            not port
            or parts.scheme not in SCHEMES
            or not parts.hostname
            or parts.query
            or "#" in url
            or "@" in parts.path
        ):
            raise InputError(
                "a broker's address looks like mqtt://host, or mqtts://user:password@host:8883/topic"
                " with any / ? # or @ in the password written as %2F %3F %23 or %40"
            )
        prefix = unquote(parts.path).strip("/")
        if set(prefix) & set("+#\0"):
            raise InputError("the topic in a broker's address cannot hold + or #")
        user, password = (part and unquote(part) for part in (parts.username, parts.password))
        return cls(parts.scheme, parts.hostname, port, prefix, user, password)

    def __repr__(self) -> str:
        return f"{self.scheme}://{self.host}:{self.port}/{self.prefix}".rstrip("/")


def owner_of(site: Site) -> str:
    """Tells a site from all others on a broker, even from a namesake or a copy of its folder."""
    return f"{Keyring(site.read_key()).site_tag.hex()} {site.path.resolve()}"


def client_id(*facts: object) -> str:
    """The same for the same facts, so that a broker ends the old connection as the new one comes.

    Otherwise the old one lingers until it times out, and its will follows what the new one said.
    """
    return f"earbit{hashlib.sha256(repr(facts).encode()).hexdigest()}"[:_CLIENT_ID_LENGTH]


class Connection:
    """Subscribe, then `start`. Callbacks run in the network thread.

    `will` is the (topic, payload) that is retained when this client goes, cleanly or not.
    `on_connect` runs after every connection, so it is the place to publish what must be retained.
    It runs again if the will is published meanwhile, as that of a host which this one replaced.
    """

    def __init__(
        self,
        address: Address,
        identity: str,
        will: tuple[str, str] | None = None,
        on_connect: Callable[[], None] | None = None,
    ) -> None:
        from paho.mqtt.client import Client
        from paho.mqtt.enums import CallbackAPIVersion

        self.address = address
        self.connected = threading.Event()
        self._will = will
        self._on_connect = on_connect
        self._topics: list[str] = []
        self._complaint = ""
        self._closing = False
        self._published: set[int] = set()  # message ids, since the last `deliver` began
        self._progress = threading.Condition()
        self._client = client = Client(CallbackAPIVersion.VERSION2, identity)
        client.enable_logger(_paho_log)
        client.suppress_exceptions = True  # logged, where they would end the network thread
        client.reconnect_delay_set(*_RETRY_S)
        if address.user:
            client.username_pw_set(address.user, address.password)
        if address.scheme == "mqtts":
            client.tls_set()
        if will:
            client.will_set(*will, qos=1, retain=True)
            self._topics.append(will[0])
            client.message_callback_add(will[0], self._deny_will)
        client.on_publish = self._note_published
        client.on_socket_open = _send_at_once
        client.on_connect = self._connected
        client.on_connect_fail = lambda *_: self._complain("cannot be reached")
        client.on_disconnect = self._disconnected

    def subscribe(self, topic: str, receive: Callable[[str, bytes], None]) -> None:
        """Have `receive(topic, payload)` called for each message, across reconnections."""
        self._topics.append(topic)
        self._client.message_callback_add(
            topic, lambda _client, _data, message: receive(message.topic, bytes(message.payload))
        )

    def start(self) -> None:
        self._client.connect_async(self.address.host, self.address.port, _KEEPALIVE_S)
        self._client.loop_start()

    def publish(self, topic: str, payload: str | bytes, retain: bool = False) -> None:
        """At QoS 0, so it is dropped while there is no connection."""
        self._client.publish(topic, payload, retain=retain)

    def deliver(self, topic: str, payload: str) -> bool:
        """Publish at QoS 1, one message at a time, and block until the broker has it.

        False if there is no connection, or if it is closed meanwhile. One that is only lost is
        waited for, since paho keeps the message and sends it again.
        """
        if not self.connected.is_set():
            return False
        with self._progress:
            self._published.clear()
        # Not `wait_for_publish`, which raises if the connection has just gone.
        number = self._client.publish(topic, payload, qos=1).mid
        with self._progress:
            self._progress.wait_for(lambda: number in self._published or self._closing)
            return number in self._published

    def close(self) -> None:
        with self._progress:
            self._closing = True
            self._progress.notify_all()
        if self._will and self.connected.is_set():
            farewell = self._client.publish(*self._will, qos=1, retain=True)
            if not farewell.rc:
                farewell.wait_for_publish(_FAREWELL_S)
        self._client.disconnect()
        # A network thread that is trying a dead host ends only when the attempt times out.
        stopper = threading.Thread(target=self._client.loop_stop, daemon=True)
        stopper.start()
        stopper.join(_FAREWELL_S)

    def _connected(self, _client: Any, _data: Any, _flags: Any, reason: Any, _: Any) -> None:
        if reason.is_failure:
            self._complain(f"refused the connection: {reason}")
            return
        log.info("connected to broker %r", self.address)
        self._complaint = ""
        for topic in self._topics:
            self._client.subscribe(topic, qos=1)
        self.connected.set()
        if self._on_connect:
            self._on_connect()

    def _deny_will(self, _client: Any, _data: Any, message: Any) -> None:
        """A retained one is from before this connection, and has been overwritten."""
        is_will = (message.topic, message.payload.decode(errors="replace")) == self._will
        if is_will and not message.retain and not self._closing and self._on_connect:
            self._on_connect()

    def _note_published(self, _client: Any, _data: Any, number: int, *_: Any) -> None:
        with self._progress:
            self._published.add(number)
            self._progress.notify_all()

    def _disconnected(self, *_: Any) -> None:
        if self.connected.is_set():
            self.connected.clear()
            self._complain("was lost")

    def _complain(self, complaint: str) -> None:
        if complaint != self._complaint and not self._closing:
            log.warning("broker %r %s; trying again", self.address, complaint)
        self._complaint = complaint


def _send_at_once(_client: Any, _data: Any, connection: Any) -> None:
    """Nagle's algorithm would hold a bridged beacon back by tens of milliseconds."""
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
