"""The daemon's end of a gateway that `earbit bridge` links through a broker."""

from earbit.daemon.links.mailbox import Mailbox
from earbit.daemon.mqtt import Address, Connection, client_id

_DEFAULT_PREFIX = "earbit/gateway"


def topics(address: Address) -> tuple[str, str]:
    """(from the gateway, to the gateway)"""
    prefix = address.prefix or _DEFAULT_PREFIX
    return f"{prefix}/up", f"{prefix}/down"


class MqttLink:
    """It is open from the start, and stays so: the connection mends itself."""

    def __init__(self, address: Address, mailbox: Mailbox, owner: str) -> None:
        self.name = repr(address)
        self._mailbox = mailbox
        up, self._down = topics(address)
        self._connection = Connection(address, client_id("link", up, owner))
        self._connection.subscribe(up, lambda _, data: mailbox.put(self, "data", data))
        mailbox.put(self, "opened")
        self._connection.start()

    def write(self, data: bytes) -> None:
        self._connection.publish(self._down, data)  # never queued: a late time would be wrong

    def close(self) -> None:
        self._connection.close()
        self._mailbox.put(self, "closed", reason="was closed")
