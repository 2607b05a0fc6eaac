"""An nRF52840 as a gateway, which needs a LoRa module."""

from struct import pack

from machine import mem32

from earbit_firmware.drivers.divider import connect_divider
from earbit_firmware.drivers.nrf.board import NrfBoard

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from earbit_firmware.interfaces import GatewayRadio

_DEVICE_ID = 0x10000060  # in the Product Specification's FICR


class NrfGatewayBoard(NrfBoard):
    def __init__(self, config: dict, make_radio: "Callable[[dict], GatewayRadio]") -> None:
        super().__init__(config)
        connect_divider(config.get("battery"))
        self.radio = make_radio(config)

    @staticmethod
    def unique_id() -> bytes:
        """The one in `machine` is empty on this port."""
        return pack(">HI", mem32[_DEVICE_ID + 4] & 0xFFFF, mem32[_DEVICE_ID] & 0xFFFFFFFF)

    def close(self) -> None:
        self.feed_watchdog()
        self.radio.stop()
