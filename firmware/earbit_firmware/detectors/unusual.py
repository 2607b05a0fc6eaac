"""The quarter-sphere detector: it fires on what this mote has not been sensing lately."""

from math import isfinite

from earbit_firmware.detectors.energy import power_to_db
from earbit_firmware.detectors.timbre import TimbreDetector
from earbit_firmware.detectors.watcher import Watcher, judge_group, moved_attributes
from earbit_protocol.records import FAULT_LEARNING, FAULT_SENSOR

SOUND_ATTRIBUTES = ("60-400 Hz", "400-1600 Hz", "1600-4000 Hz", "4000-8000 Hz")
_BAND_GROUPS = ((0, 4), (4, 8), (8, 11), (11, 14))  # of the spectrum's bands, for each
_LEAST_CHANGE_DB = 3  # the rise that a source as loud as the background gives
_PATIENCE_MS = 1_200_000  # about as long as a saw runs on one tank


class QuarterSphereDetector(TimbreDetector):
    """The attributes are four band levels or, with the option `sensors`, what `read()` returns.

    That is a list of numbers, or one such list for each array of sensors (SensGru). With several
    arrays, the mote fires if most agree, and reports a sensor fault if few do.
    """

    def __init__(self, settings: dict) -> None:
        super().__init__(settings)
        self._options = {"window": 40, "method": "sta", "patience": _PATIENCE_MS // self.round_ms}
        self._options.update(settings.get("options", {}))
        self._read = None
        if "sensors" in self._options:
            try:
                self._read = __import__(self._options["sensors"]).read
            except Exception as error:  # noqa: BLE001 - the user's code may raise anything
                raise ValueError("the sensors file cannot be used: " + repr(error)) from None
        else:
            self._options.setdefault("min_change", [_LEAST_CHANGE_DB] * len(_BAND_GROUPS))
        if not 16 <= self._options["window"] <= 100:
            raise ValueError("a mote's window must be from 16 to 100 rounds")
        self._watchers: list[Watcher] = []
        self._attributes = 0
        self.moved: list[int] = []  # the attributes behind the last round's alarm

    def feed(self, block: bytearray | memoryview) -> None:
        if not self._read:
            super().feed(block)

    def decide(self) -> int | None:
        self.moved = []
        if not self._read:
            return super().decide()
        self.faults = 0
        try:
            arrays = self._read()
            arrays = (
                arrays if isinstance(arrays[-1], (list, tuple)) or arrays[-1] is None else [arrays]
            )
            readings = [_usable(array) for array in arrays]
        except Exception:  # noqa: BLE001 - as above; a failed sensor is reported, not fatal
            readings = []
        deviations = self._vote(readings)
        return None if deviations is None else int(bool(deviations))

    def judge(self) -> int | None:
        """Only a rise is a source. The energy test keeps the floor, and gives the level."""
        super().judge()
        self.faults = 0
        magnitudes = self.mean_magnitudes()
        levels = [power_to_db(sum(magnitudes[low:high]) ** 2) for low, high in _BAND_GROUPS]
        deviations = self._vote([levels])
        if deviations is None:
            return None
        return int(any(deviations[index] > 0 for index in self.moved))

    def _vote(self, readings: list) -> list[float] | None:
        """The deviations of an alarm, an empty list for none, and None for no answer."""
        if not self._watchers:
            self._attributes = max([len(reading) for reading in readings if reading] + [0])
            if self._attributes:
                self._watchers = [
                    Watcher(self._options, self._attributes, index)
                    for index in range(len(readings))
                ]
        readings = [r if r and len(r) == self._attributes else None for r in readings]
        if len(readings) != len(self._watchers) or not any(readings):
            self.faults = FAULT_SENSOR
            return None
        verdicts = judge_group(self._watchers, readings)
        states = [state for state, _ in verdicts]
        alone = len(states) == 1  # then the site's other motes do the confirming
        if None in states or ("outlier" in states and not alone):
            self.faults = FAULT_SENSOR
        if states.count("learning") + states.count(None) == len(states):
            self.faults |= FAULT_LEARNING
            return None
        for state, deviations in verdicts:
            if deviations:
                self.moved = moved_attributes(deviations)
                if alone or state == "event":
                    return deviations
        return []


def _usable(array: list | None) -> list[float] | None:
    if array is None or not all(value is not None and isfinite(value) for value in array):
        return None
    return [float(value) for value in array]
