"""The choosy detector: it fires on a loud round only if that is a wanted sound or a bang."""

from earbit_firmware.detectors.combined import CombinedDetector
from earbit_protocol.records import FAULT_DETECTOR, SOUND_OTHER


class ClassifierDetector(CombinedDetector):
    """Its bit depends on the spectrum, so it takes that in every round."""

    def __init__(self, settings: dict) -> None:
        super().__init__(settings)
        self.attention = int(self.classifies)

    def attention_after(self, bit: int | None) -> int:
        return 1

    def judge(self) -> int | None:
        loud = super().judge()
        if not self.classifies:  # the radio changed the round. Better unchoosy than deaf to saws
            self.faults |= FAULT_DETECTOR
            return loud
        return int(self.sound() != SOUND_OTHER) if loud else loud
