"""BLE advertisements, for a gateway that serves nRF52840 motes."""

from time import ticks_diff, ticks_ms

from bluetooth import BLE

from earbit_protocol.advert import advert_data, advert_frame
from earbit_protocol.radios import BLE_RADIO

TYPE_CHECKING = False
if TYPE_CHECKING:
    from earbit_firmware.interfaces import Ticks

_IRQ_SCAN_RESULT = 5  # as the `bluetooth` module documents it
_SCAN_US = 30_000  # interval and window alike, so that it listens all the time
_INTERVAL_US = 100_000  # the least that the original ESP32 allows
_ON_AIR_MS = 20  # the first advertisement goes out within 10 ms; a second would be stale
_MAX_HEARD = 128  # more than the controller's own backlog of 100


class BleRadio:
    frame_bytes = BLE_RADIO.frame_bytes
    copies = 4  # there is no carrier sense
    start_ms = 0

    def __init__(self, config: dict) -> None:
        self.restarts = 0
        self._ble = BLE()
        self._heard: list[tuple[bytes, int, Ticks]] = []
        self._dropped = 0
        self._sent: Ticks | None = None

    def start(self) -> None:
        self._ble.active(True)
        self._ble.irq(self._on_event)
        self._ble.gap_scan(0, _SCAN_US, _SCAN_US, False)

    def stop(self) -> None:
        self._sent = None
        self._ble.active(False)

    def is_ready(self) -> bool:
        if self._sent is not None and ticks_diff(ticks_ms(), self._sent) >= _ON_AIR_MS:
            self._sent = None
            self._ble.gap_advertise(None)  # type: ignore[arg-type]  # the stubs omit None
        return self._sent is None

    def send(self, frame: bytes) -> None:
        self._ble.gap_advertise(_INTERVAL_US, advert_data(frame), connectable=False)
        self._sent = ticks_ms()

    def receive(self) -> "tuple[bytes, int, Ticks] | None":
        return self._heard.pop(0) if self._heard else None

    def dropped(self) -> int:
        return self._dropped

    def _on_event(self, event: int, data: tuple) -> None:
        """Runs on the BLE task, with buffers that last only until it returns."""
        frame = advert_frame(bytes(data[4])) if event == _IRQ_SCAN_RESULT else None
        if frame is None:
            return
        if len(self._heard) < _MAX_HEARD:
            self._heard.append((frame, data[3], ticks_ms()))
        else:
            self._dropped += 1
