"""A gateway's end of the tree. It listens always, and gives a beacon in most cycles."""

from earbit_firmware.network.station import Station
from earbit_protocol.relaying import Hop

TYPE_CHECKING = False
if TYPE_CHECKING:
    from earbit_firmware.interfaces import SlotRadio, Ticks
    from earbit_protocol.auth import Key
    from earbit_protocol.schedule import Schedule


class Root(Station):
    """Its owner sets `clock`, and empties `inbox`. Without a clock it is silent."""

    def __init__(
        self,
        radio: "SlotRadio",
        schedule: "Schedule",
        address: int,
        beacon_key: "Key",
        now: "Ticks",
    ) -> None:
        super().__init__(radio, schedule, address, beacon_key, now)
        self.inbox: list[tuple[bytes, int]] = []  # (record, rssi_dbm), for the host

    def post(self, record: bytes) -> None:
        """Send mail down the tree."""
        self._mail.add(record)

    def _offer(self) -> tuple[int, bytes, int]:
        return 0, b"", 0

    def _slots_wanted(self) -> int:
        return -1  # mail may come at any time

    def _is_beacon_due(self) -> bool:
        return not self._leases.mask or (self._cycle + self.address) % 2 == 0

    def _meet(self, hop: Hop, rssi_dbm: int, at: "Ticks") -> bool:
        return self.clock is not None and self._lag_us(hop, at) is not None

    def _take(self, records: list[bytes], rssi_dbm: int) -> bool:
        self.inbox += [(record, rssi_dbm) for record in records]
        return True

    def _take_mail(self, record: bytes) -> None:
        """Mail comes only from the host."""
