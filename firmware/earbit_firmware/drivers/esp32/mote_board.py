"""An ESP32 as a mote."""

from machine import ADC, Pin

from earbit_firmware.drivers.esp32.espnow_radio import EspNowRadio
from earbit_firmware.drivers.esp32.i2s import I2sMicrophone
from earbit_firmware.drivers.esp32.watchdog import Esp32Watchdog

_RECEIVE_BYTES = 2048


class Esp32MoteBoard:
    def __init__(self, config: dict) -> None:
        self.radio = EspNowRadio(config["channel"], _RECEIVE_BYTES)
        # The first start is the slowest and takes its memory for good, so it precedes the audio.
        self.radio.start()
        self.radio.stop()
        self._battery = config.get("battery")
        self._watchdog = Esp32Watchdog()
        self.feed_watchdog = self._watchdog.feed
        self.microphone = I2sMicrophone(config["pins"])

    def tend(self) -> None:
        """An ESP32 needs no attention between rounds."""

    def battery_mv(self) -> int:
        if not self._battery:
            return 0
        adc = ADC(Pin(self._battery["pin"]), atten=ADC.ATTN_11DB)
        return round(adc.read_uv() * self._battery["divider"] / 1000)

    def close(self) -> None:
        self._watchdog.relax()
        self.microphone.stop()
        self.radio.stop()
