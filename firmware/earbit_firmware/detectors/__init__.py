"""Detectors turn a round of audio into one bit. A new one is a file and a line in `DETECTORS`."""

from earbit_firmware.detectors.energy import EnergyDetector

# The bundler reads this table, and adds the modules of the detectors that a board is to have.
DETECTORS = {
    "energy": "earbit_firmware.detectors.energy:EnergyDetector",
    "segments": "earbit_firmware.detectors.segments:SegmentsDetector",
    "classifier": "earbit_firmware.detectors.classifier:ClassifierDetector",
    "quarter-sphere": "earbit_firmware.detectors.unusual:QuarterSphereDetector",
}


def make_detector(settings: dict) -> EnergyDetector:
    """Raises ValueError if the detector is not installed or cannot use these settings."""
    name = settings.get("detector", "energy")
    try:
        module, class_name = DETECTORS[name].split(":")
        # In a board's bundle every class is a global here, and there are no modules to import.
        kind = globals().get(class_name) or getattr(
            __import__(module, None, None, [class_name]), class_name
        )
    except (KeyError, ImportError):
        raise ValueError("the detector '" + name + "' is not installed") from None
    return kind(settings)
