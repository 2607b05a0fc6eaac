"""What a round sounded like, in 35 numbers that do not depend on how loud it was."""

from math import log

from earbit_firmware.detectors.band import MAX_BLOCK_SAMPLES
from earbit_firmware.detectors.energy import EnergyDetector
from earbit_firmware.detectors.spectrum import (
    BANDS,
    FRAME_WORDS,
    WORK_WORDS,
    load_frame,
    make_fft_table,
    sum_bands,
    transform_frame,
)
from earbit_firmware.detectors.viper import make_words

FEATURES = BANDS + 3 * BANDS // 2
_NEARLY_FULL = 1 << 28


class SpectralDetector(EnergyDetector):
    """An energy detector that also keeps statistics of each band over the round's frames."""

    WORDS = EnergyDetector.WORDS + ("work", "frames")

    def __init__(self, settings: dict) -> None:
        self.magnitudes = [0] * BANDS
        self._peaks = [0] * BANDS
        self._changes = [0] * BANDS
        self._roughness = [0] * BANDS
        self._previous = [0] * BANDS
        self._table = make_fft_table()
        self.work = make_words(WORK_WORDS)
        self.frames = make_words(FRAME_WORDS * (MAX_BLOCK_SAMPLES >> 8))
        super().__init__(settings)

    def start_round(self) -> None:
        super().start_round()
        self.frame_count = 0
        self.halvings = 0
        self._halve(30)

    def measure(self, block: object, in_band: object, count: int) -> None:
        """The spectrum is of the whole sound, as in training; the band affects only the level."""
        super().measure(block, in_band, count)
        for frame in range(count >> 8):
            load_frame(block, frame << 8, self.work, self._table)
            transform_frame(self.work, self._table)
            sum_bands(self.work, self._table, self.frames, frame * FRAME_WORDS)

    def absorb(self, count: int) -> None:
        super().absorb(count)
        for frame in range(count >> 8):
            self._absorb_frame(frame * FRAME_WORDS)

    def _absorb_frame(self, place: int) -> None:
        frames, halvings, previous = self.frames, self.halvings, self._previous
        magnitudes, peaks, changes = self.magnitudes, self._peaks, self._changes
        roughness, follows = self._roughness, self.frame_count
        largest = 0
        for band in range(BANDS):
            magnitude = frames[place] >> halvings
            if follows:
                changes[band] += abs(magnitude - previous[band])
            previous[band] = magnitude
            if magnitude > peaks[band]:
                peaks[band] = magnitude
            roughness[band] += frames[place + 1] >> halvings
            magnitude += magnitudes[band]
            magnitudes[band] = magnitude
            largest |= magnitude
            place += 2
        self.frame_count += 1
        if largest >= _NEARLY_FULL:  # a long, loud round would leave the small integers
            self.halvings += 1
            self._halve(1)

    def _halve(self, times: int) -> None:
        for band in range(BANDS):
            self.magnitudes[band] >>= times
            self._peaks[band] >>= times
            self._changes[band] >>= times
            self._roughness[band] >>= times
            self._previous[band] >>= times

    def features(self) -> list[float]:
        """Logarithms of each band's share, then of three ratios for each pair of bands.

        The ratios, each to the band's mean, are its peak (bursts), its change from frame to frame
        (flutter) and its change from bin to bin (tones).
        """
        frames = self.frame_count or 1
        means = [total / frames + 1 for total in self.magnitudes]
        whole = sum(means)
        features = [log(mean / whole + 0.001) for mean in means]
        for totals, divisor in (
            (self._peaks, 1),
            (self._changes, frames),
            (self._roughness, frames),
        ):
            for band in range(0, BANDS, 2):
                low = totals[band] / divisor / means[band] + 0.02
                features.append(log(low * (totals[band + 1] / divisor / means[band + 1] + 0.02)))
        return features
