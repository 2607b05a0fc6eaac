"""ESP-NOW broadcasts. The receiver draws 100 mA for as long as Wi-Fi is on."""

from espnow import MAX_DATA_LEN, ESPNow
from network import WLAN

TYPE_CHECKING = False
if TYPE_CHECKING:
    from earbit_firmware.interfaces import Ticks

_BROADCAST = b"\xff" * 6
_TICKS_MASK = 0x3FFFFFFF  # ticks have 30 bits
_MAX_FAILURES = 5


class EspNowRadio:
    copies = 2
    frame_bytes = 250  # what every version of ESP-NOW carries
    start_ms = 100

    def __init__(self, channel: int, buffer_bytes: int) -> None:
        self.restarts = 0
        self._channel = channel
        self._failures = 0
        self._wlan = WLAN(WLAN.IF_STA)
        self._link = ESPNow()
        self._link.config(rxbuf=buffer_bytes)
        # Any smaller, and one long frame from a stranger would empty the receive buffer.
        self._heard: list = [None, bytearray(MAX_DATA_LEN), 0, 0]

    def start(self) -> None:
        self._wlan.active(True)
        self._wlan.config(channel=self._channel)
        self._wlan.config(pm=WLAN.PM_NONE)
        self._link.active(True)
        self._link.add_peer(_BROADCAST)

    def stop(self) -> None:
        self._link.active(False)
        self._wlan.active(False)

    def is_ready(self) -> bool:
        return True

    def send(self, frame: bytes) -> None:
        """Waits for the frame to leave, since a queue of them is what wedges the driver."""
        try:
            self._link.send(_BROADCAST, frame, True)
            self._failures = 0
        except OSError:
            self._failures += 1
            if self._failures >= _MAX_FAILURES:
                raise  # the supervisor resets the board
            self.restarts += 1
            self.stop()
            self.start()

    def receive(self) -> "tuple[bytes, int, Ticks] | None":
        heard = self._heard
        if not self._link.recvinto(heard, 0):
            return None
        return bytes(heard[1]), heard[2], heard[3] & _TICKS_MASK

    def dropped(self) -> int:
        return self._link.stats()[4]
