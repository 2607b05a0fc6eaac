"""A mote in a site with relays, of which it may be one."""

from time import ticks_ms

from earbit_firmware.mote.sentry import Sentry
from earbit_firmware.network.batcher import Batcher
from earbit_firmware.network.member import Member
from earbit_firmware.network.node import Node
from earbit_protocol.schedule import SCHEDULES
from earbit_protocol.settings import digest_settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from earbit_protocol.auth import Key

# A lithium-ion cell. Its charge is only roughly in line with its voltage, which is enough to
# tell a tired relay from a fresh one.
_EMPTY_MV, _FULL_MV = 3300, 4200


class RelayMote(Sentry):
    _session: Member
    _reporter: Batcher

    def _connect(self, config: dict, beacon_key: "Key", salt: bytes) -> Member:
        radio: Any = self._board.radio  # it is bundled only with a SlotRadio
        node = Node(radio, SCHEDULES[config["radio"]], self._number, beacon_key, ticks_ms())
        return Member(node, self._key, self._round_ms, ticks_ms(), salt)

    def _make_reporter(self) -> Batcher:
        return Batcher(self._key, self._session.node)

    def _report(self, round_number: int, bit: int | None, details: bytes, sureness: int) -> None:
        batcher, detector = self._reporter, self._detector
        sound = detector.told[2] if detector.told else 0
        batcher.record(round_number, bit, details, sureness, sound)
        if batcher.is_summary_due(round_number):
            battery_mv = self._board.battery_mv()
            if battery_mv:
                charge = (battery_mv - _EMPTY_MV) / (_FULL_MV - _EMPTY_MV)
                self._session.node.battery = max(0, min(1, charge))
            state = detector.floor_db, detector.threshold_db, battery_mv
            batcher.sum_up(round_number, *state, digest_settings(self._body))
