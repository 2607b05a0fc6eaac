"""The supervised detector: it fires when a round is loud enough and sounds like what is wanted."""

from earbit_firmware.detectors.features import SpectralDetector
from earbit_firmware.detectors.model import SoundModel
from earbit_protocol.model_file import wanted_labels


class ClassifierDetector(SpectralDetector):
    """Options: `model`, a file; `wanted`, labels that replace those named at training."""

    def __init__(self, settings: dict) -> None:
        options = settings.get("options", {})
        try:
            with open(options.get("model", "model.bin"), "rb") as file:
                self.model = SoundModel(file.read())
        except OSError:
            raise ValueError("the classifier has no model") from None
        labels = self.model.labels
        wanted = wanted_labels(self.model.header, options.get("wanted"))
        self._wanted = [index for index, label in enumerate(labels) if label in wanted]
        self._min_probability = settings.get("min_probability", 0.5)
        self.probability: float | None = None  # of the wanted classes, if the round was loud
        super().__init__(settings)

    def decide(self, offset_db: float = 0) -> int | None:
        self.probability = None
        return super().decide(offset_db)

    def judge(self, offset_db: float) -> int | None:
        loud = super().judge(offset_db)
        if not loud:
            return loud
        probabilities = self.model.probabilities(self.features())
        self.probability = sum(probabilities[index] for index in self._wanted)
        return int(self.probability >= self._min_probability)
