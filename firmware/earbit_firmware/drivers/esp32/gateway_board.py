"""An ESP32 as a gateway. It runs one radio protocol, since the two starve each other."""

from earbit_firmware.drivers.esp32.ble_radio import BleRadio
from earbit_firmware.drivers.esp32.espnow_radio import EspNowRadio
from earbit_firmware.drivers.esp32.watchdog import Esp32Watchdog

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from earbit_firmware.interfaces import GatewayRadio

_RECEIVE_BYTES = 8192  # 250 reports
# One for each of the protocol's RADIO_NAMES.
_RADIOS: "dict[str, Callable[[dict], GatewayRadio]]" = {
    "espnow": lambda config: EspNowRadio(config["channel"], _RECEIVE_BYTES),
    "ble": lambda config: BleRadio(),
}


class Esp32GatewayBoard:
    def __init__(self, config: dict) -> None:
        self.radio = _RADIOS[config["radio"]](config)
        self._watchdog = Esp32Watchdog()
        self.feed_watchdog = self._watchdog.feed

    def close(self) -> None:
        self._watchdog.relax()
        self.radio.stop()
