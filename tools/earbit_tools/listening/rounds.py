"""What a mote would have decided, round by round, over a recording."""

from collections.abc import Iterable, Iterator
from typing import Any

from earbit.errors import InputError
from earbit.files.audio import Samples
from earbit.model.readings import SOUND_NAMES
from earbit_firmware.detectors import make_detector
from earbit_firmware.detectors.combined import CombinedDetector
from earbit_firmware.detectors.unusual import SOUND_ATTRIBUTES, QuarterSphereDetector
from earbit_protocol.records import (
    FAULT_CLIPPING,
    FAULT_LEARNING,
    FAULT_SILENT,
    pack_details,
    read_details,
)
from earbit_tools.listening.lanes import feed_rounds

_FAULT_NAMES = {FAULT_SILENT: "silent", FAULT_CLIPPING: "clipping", FAULT_LEARNING: "learning"}


def listen(sound: Iterable[Samples], settings: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """One record for each whole round. `settings` are those of `make_detector`."""
    try:
        detector = make_detector(settings)
    except ValueError as error:
        raise InputError(str(error)) from error
    for number, _ in enumerate(feed_rounds(detector, sound)):
        bit = detector.decide()
        fault = next((name for flag, name in _FAULT_NAMES.items() if detector.faults & flag), None)
        record: dict[str, Any] = {
            "round": number,
            "time_s": number * detector.round_ms / 1000,
            "level_db": round(detector.level_db, 3),
            "threshold_db": None if bit is None else round(detector.threshold_db, 3),
            "bit": bit,
            "fault": fault,
            **_details(detector.told, detector.round_ms),
        }
        if isinstance(detector, CombinedDetector):
            record["probability"] = detector.probability
        if isinstance(detector, QuarterSphereDetector):
            record["threshold_db"] = None  # its boundary is a sphere, not a level
            record["moved"] = [SOUND_ATTRIBUTES[index] for index in detector.moved]
        yield record


def _details(told: tuple[float, int, int] | None, round_ms: int) -> dict[str, Any]:
    """As they would arrive by radio."""
    if not told:
        return dict.fromkeys(["sound", "over_threshold_db", "onset_s"])
    level_db, onset_ms, sound = read_details(
        int.from_bytes(pack_details(*told, round_ms), "little"), round_ms
    )
    return {"sound": SOUND_NAMES[sound], "over_threshold_db": level_db, "onset_s": onset_ms / 1000}
