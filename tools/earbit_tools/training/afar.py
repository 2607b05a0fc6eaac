"""Alters a clip into what a mote in a forest would hear of it.

Each round is altered by its own draw, and as if it looped, so that its echo fills its start.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from earbit.files.audio import SAMPLE_RATE_HZ, Samples
from earbit_tools.training.examples import loud_rounds

Wave = NDArray[np.float32]

_SPEED_OCTAVES = 0.35  # either way: another engine, or another animal of the kind
_ECHO_SHARE = 0.6  # of rounds; the rest stay dry, as near a source or in the open
_ECHO_S = (0.3, 1.5)  # to die by 60 dB; about 1 s is assumed of a forest
_DIRECT_DB = (-8, 6)  # over the echo; about -3 dB is assumed
_MOST_DULLING_DB_PER_KHZ = 5  # air and leaves, over a few hundred metres
_COLOURING_DB = 3  # the deviation in each octave, for the ground, the case and the microphone
_FAINT_SHARE = 0.7  # most of the ground that a mote covers is near the edge of its hearing
_FAINT_DB = (0, 16)  # the clip's loudest round over the background
_LOUD_DB = (16, 50)  # likewise, for the other rounds
_AUDIBLE_DB = -1  # a fainter round would hardly pass a mote's threshold
_RECORDED_SHARE = 0.6  # of backgrounds, if any were given; the others are noise of random colour
_BACKGROUND_RMS = (2, 20)  # 40 to 60 dB SPL, and mostly the former
_LOUDEST_RMS = 4000  # which leaves room for peaks
_OCTAVES_HZ = 62.5 * 2.0 ** np.arange(8)  # the octave bands' centres, up to half the sample rate


class Forest:
    """`backgrounds` are recordings to mix under the sounds."""

    def __init__(self, backgrounds: Sequence[Samples], round_ms: int) -> None:
        self._backgrounds = backgrounds
        self._round_ms = round_ms
        self._length = round_ms * SAMPLE_RATE_HZ // 1000
        self._rng = np.random.default_rng(0)

    def replay(self, sound: Samples) -> Samples:
        """(rounds, samples): the clip's loud rounds, cut afresh and played at another speed."""
        speed = 2 ** self._rng.uniform(-_SPEED_OCTAVES, _SPEED_OCTAVES)
        skip = int(self._rng.integers(self._length))
        return self.hear(loud_rounds(sound, round(self._round_ms * speed), skip))

    def hear(self, rounds: NDArray[Any]) -> Samples:
        """Those of the rounds that can still be heard, each squeezed to a round's length."""
        rng, powers = self._rng, rounds.var(axis=1, dtype=np.float32)
        heard = []
        for wave, power in zip(rounds, powers, strict=True):
            ratio_db = rng.uniform(*(_FAINT_DB if rng.random() < _FAINT_SHARE else _LOUD_DB))
            ratio_db += 10 * np.log10(power / powers.max())
            if ratio_db >= _AUDIBLE_DB:
                source = self._carry(wave.astype(np.float32)) * 10 ** (ratio_db / 20)
                heard.append(self._record(source + self._background()))
        return np.array(heard, np.int16).reshape(-1, self._length)

    def _carry(self, wave: Wave) -> Wave:
        rng, hz = self._rng, fft.rfftfreq(self._length, 1 / SAMPLE_RATE_HZ)
        gains_db = np.interp(hz, _OCTAVES_HZ, rng.normal(0, _COLOURING_DB, len(_OCTAVES_HZ)))
        gains_db -= _MOST_DULLING_DB_PER_KHZ * rng.random() ** 2 * hz / 1000
        response = 10 ** (gains_db / 20)
        if rng.random() < _ECHO_SHARE:
            response = response * fft.rfft(self._echo())
        spectrum = fft.rfft(wave)[: len(hz)]
        return normalised(fft.irfft(spectrum * response[: len(spectrum)], self._length))

    def _echo(self) -> Wave:
        rng, time_s = self._rng, np.arange(self._length, dtype=np.float32) / SAMPLE_RATE_HZ
        decay = 10 ** (-3 * time_s / rng.uniform(*_ECHO_S))
        echo = rng.standard_normal(self._length, np.float32) * decay
        echo[0] = np.linalg.norm(echo) * 10 ** (rng.uniform(*_DIRECT_DB) / 20)
        return echo.astype(np.float32)

    def _background(self) -> Wave:
        rng = self._rng
        if not self._backgrounds or rng.random() >= _RECORDED_SHARE:
            return coloured_noise(self._length, rng)
        sound = self._backgrounds[int(rng.integers(len(self._backgrounds)))]
        start = rng.integers(max(1, len(sound) - self._length))
        return normalised(np.resize(sound[start : start + self._length], self._length))

    def _record(self, wave: Wave) -> Wave:
        """In whole counts, with the microphone's own noise of one count."""
        quietest, loudest = _BACKGROUND_RMS
        gain = quietest * (loudest / quietest) ** self._rng.random() ** 2
        wave = wave * min(gain, _LOUDEST_RMS / wave.std())
        return np.rint(wave + self._rng.standard_normal(len(wave), np.float32)).clip(-32768, 32767)


def coloured_noise(length: int, rng: np.random.Generator) -> Wave:
    """Its level wanders by 4 dB from octave to octave, and tends to fall as outdoor noise does."""
    levels_db = np.cumsum(rng.normal(-1.5, 4, len(_OCTAVES_HZ)))
    gains_db = np.interp(fft.rfftfreq(length, 1 / SAMPLE_RATE_HZ), _OCTAVES_HZ, levels_db)
    white = fft.rfft(rng.standard_normal(length, np.float32))
    return normalised(fft.irfft(white * 10 ** (gains_db / 20), length))


def normalised(wave: NDArray[Any]) -> Wave:
    """With a mean of 0 and, unless it is silent, a power of 1."""
    centred = (wave - wave.mean()).astype(np.float32)
    return centred / (centred.std() or 1)
