"""A mote without audio, radio or clock. The firmware's own `Reporter` chooses what it says."""

import numpy as np

from earbit_firmware.mote.reporter import Reporter
from earbit_protocol import frames, records
from earbit_protocol.auth import Key
from earbit_protocol.settings import digest_settings, unpack_settings

# What every heartbeat says, as a healthy mote's might.
_FLOOR_DB = -60
_MARGIN_DB = 4
_BATTERY_MV = 3700


class SimulatedMote:
    def __init__(self, number: int, key: Key, settings: bytes, rng: np.random.Generator) -> None:
        self._number, self._key, self._rng = number, key, rng
        self._reporter: Reporter | None = None
        self._adopt(settings)

    def leave(self) -> None:
        """Lose the site's time. It joins again during the next round that it ends."""
        self._reporter = None

    def end_round(self, number: int, fired: bool, level_db: float, round_ms: int) -> list[bytes]:
        reporter = self._reporter
        if reporter is None:  # a mote says nothing of the round in which it joined
            self._reporter = Reporter(self._key, self._number)
            return []
        details = b""
        if fired and self._details:
            onset_ms = int(self._rng.integers(round_ms))
            details = records.pack_details(level_db, onset_ms, records.SOUND_OTHER, round_ms)
        report = reporter.record(number, fired, details)
        said = [report] if report else []
        if reporter.is_heartbeat_due(number, self._heartbeat_rounds):
            # Real thresholds wander, which matters for the size of the store.
            floor_db = _FLOOR_DB + int(self._rng.integers(-1, 2)) / 2
            state = floor_db, floor_db + _MARGIN_DB, _BATTERY_MV, digest_settings(self._settings)
            said.append(reporter.heartbeat(number, *state))
        return said

    def obey(self, command: bytes) -> None:
        settings = frames.record_body(command)
        if (
            self._reporter
            and settings != self._settings
            and frames.is_authentic(self._key, command)
        ):
            self._adopt(settings)
            self._reporter.heartbeat_wanted = True

    def _adopt(self, settings: bytes) -> None:
        values = unpack_settings(settings)
        self._settings = settings
        self._heartbeat_rounds, self._details = values["heartbeat_rounds"], values["details"]
