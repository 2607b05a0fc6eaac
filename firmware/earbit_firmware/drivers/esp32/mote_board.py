"""An ESP32 as a mote."""

from machine import ADC, Pin

from earbit_firmware.drivers.divider import connect_divider
from earbit_firmware.drivers.esp32.board import Esp32Board
from earbit_firmware.drivers.esp32.i2s import I2sMicrophone

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from earbit_firmware.interfaces import MoteRadio


class Esp32MoteBoard(Esp32Board):
    def __init__(self, config: dict, make_radio: "Callable[[dict], MoteRadio]") -> None:
        self.radio = make_radio(config)
        # The first start is the slowest and takes its memory for good, so it precedes the audio.
        self.radio.start()
        self.radio.stop()
        self._battery = config.get("battery")
        connect_divider(self._battery)
        # LoRa's frames are timed by a pin's handler.
        is_watched = getattr(self.radio, "is_awake", lambda: False)
        self.microphone = I2sMicrophone(config["pins"], is_watched)
        super().__init__()

    def ticks_on_rc(self) -> bool:
        return False  # only in sleep

    def battery_mv(self) -> int:
        if not self._battery:
            return 0
        adc = ADC(Pin(self._battery["pin"]), atten=ADC.ATTN_11DB)
        return round(adc.read_uv() * self._battery["divider"] / 1000)

    def close(self) -> None:
        super().close()
        self.microphone.stop()
        self.radio.stop()
