"""An ESP32 as a gateway. It runs one radio protocol, since Wi-Fi and BLE starve each other."""

from machine import unique_id

from earbit_firmware.drivers.esp32.board import Esp32Board

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from earbit_firmware.interfaces import GatewayRadio


class Esp32GatewayBoard(Esp32Board):
    def __init__(self, config: dict, make_radio: "Callable[[dict], GatewayRadio]") -> None:
        self.radio = make_radio(config)
        super().__init__()

    def unique_id(self) -> bytes:
        return unique_id()

    def close(self) -> None:
        super().close()
        self.radio.stop()
