"""An ESP32 as a gateway. It runs one radio protocol, since the two starve each other."""

from earbit_firmware.drivers.esp32.ble_radio import BleRadio
from earbit_firmware.drivers.esp32.espnow_radio import EspNowRadio
from earbit_firmware.drivers.esp32.watchdog import Esp32Watchdog

_RECEIVE_BYTES = 8192  # 250 reports


class Esp32GatewayBoard:
    def __init__(self, config: dict) -> None:
        self.radio: BleRadio | EspNowRadio = (
            BleRadio()
            if config["radio"] == "ble"
            else EspNowRadio(config["channel"], _RECEIVE_BYTES)
        )
        self._watchdog = Esp32Watchdog()
        self.feed_watchdog = self._watchdog.feed

    def close(self) -> None:
        self._watchdog.relax()
        self.radio.stop()
