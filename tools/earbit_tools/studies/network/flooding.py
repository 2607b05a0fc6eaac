"""Flooding as Meshtastic does it, with batching added. Receivers are always on.

A board waits for a clear channel, and repeats each record once. Those that heard it weakly, and
so are far, go first; one that hears enough others repeat it keeps quiet. An author that hears
nobody repeat its record tries again. (FloodingRouter and RadioInterface in meshtastic/firmware.)
"""

from collections import Counter

import numpy as np

from earbit_protocol.frames import split_frame
from earbit_tools.studies.network.firmware import fill_frame
from earbit_tools.studies.network.rival import Holder, Rival
from earbit_tools.studies.network.world import World

_SLOT_US = 10_200  # at SF7: 2.5 symbols to sense the channel, and 7.6 ms to turn round
# A contention window has 2**bits slots. Meshtastic's (3, 8) is twice as quick, but loses 8% of the
# forest's reports; these give frames time to fill.
_WINDOW_BITS = (9, 10)
_SNR_DB = (-20, 10)  # that these belong to
_RETRY_US = 4_500_000 + 304 * _SLOT_US  # Meshtastic's time for processing, and its wait
_TRIES = 3
_ENOUGH_COPIES = 3  # Meshtastic's 2 loses a tenth of the forest's reports, and more gain nothing


class Flooding(Rival):
    def __init__(self, world: World) -> None:
        super().__init__(world, [_Flooder(world, node) for node in range(len(world.boards))])


class _Flooder(Holder):
    def __init__(self, world: World, address: int) -> None:
        super().__init__(world, address)
        self._board = world.boards[address]
        self._radio, self._rng = self._board.radio, world.air.rng
        self._copies: Counter[bytes] = Counter()
        self._tries: Counter[bytes] = Counter()  # of its own records
        self._is_waiting = False
        self._radio.on_frame = self._hear
        self._radio.start()

    def post(self, record: bytes) -> None:
        self._tries[record] += 1
        self._copies[record] = 1
        super().post(record)
        self._contend(_WINDOW_BITS[1])

    def _hear(self) -> None:
        frame, rssi_dbm, _ = self._radio.receive() or (b"", 0, 0)
        for record in split_frame(frame):
            copies = self._copies[record] = self._copies[record] + 1
            if copies == 1:
                super().post(record)
                if self.address < self._world.site.gateways:
                    self._world.deliver(record)
            elif copies >= _ENOUGH_COPIES or record in self._tries:
                self.withdraw(record)
        if self._since_us and not self._is_waiting:
            snr_db = rssi_dbm - self._radio.profile.noise_dbm
            self._contend(round(np.interp(snr_db, _SNR_DB, _WINDOW_BITS)))

    def _contend(self, bits: int, from_us: int = 0) -> None:
        if not self._is_waiting:
            self._is_waiting = True
            wait_us = self._rng.randrange(_SLOT_US << bits)
            self._timeline.at(max(from_us, self._timeline.now_us) + wait_us, self._send, bits)

    def _send(self, bits: int) -> None:
        self._is_waiting, radio = False, self._radio
        records = fill_frame(self.held(), radio.profile.frame_bytes)
        if not (records and self._board.is_alive):
            return
        busy_us = radio.clear_at_us()
        if not busy_us and radio.is_ready() and radio.send(b"".join(records)):
            for record in records:
                self.withdraw(record)
                if 0 < self._tries.get(record, 0) < _TRIES:
                    self._timeline.at(self._timeline.now_us + _RETRY_US, self._retry, record)
        self._contend(bits, busy_us)

    def _retry(self, record: bytes) -> None:
        if self._copies[record] == 1:
            self.post(record)
