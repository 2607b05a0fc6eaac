"""An nRF52840 as a mote."""

from earbit_firmware.drivers.nrf.battery import NrfBattery
from earbit_firmware.drivers.nrf.board import NrfBoard
from earbit_firmware.drivers.nrf.pdm import PdmMicrophone
from earbit_firmware.drivers.nrf.startup import ticks_on_rc

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from earbit_firmware.interfaces import MoteRadio


class NrfMoteBoard(NrfBoard):
    def __init__(self, config: dict, make_radio: "Callable[[dict], MoteRadio]") -> None:
        super().__init__(config)
        self.battery_mv = NrfBattery(config.get("battery")).read_mv
        self.ticks_on_rc = ticks_on_rc
        self.radio = make_radio(config)
        self.microphone = PdmMicrophone(config["pins"])

    def close(self) -> None:
        self.feed_watchdog()
        self.microphone.stop()
        self.radio.stop()
