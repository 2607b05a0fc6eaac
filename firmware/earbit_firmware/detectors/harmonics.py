"""Kernels that find an engine's harmonics, which are too close for the bins of a 16 ms frame.

Four frames are pooled into one long frame of 256 samples at 4 kHz, whose bins are 15.6 Hz wide. Its
*ripple* is how far each bin's level stands over the mean level of the nine around it. Noise of any
colour has the same ripple, and it is new in every frame. An engine's has evenly spaced peaks that
last. See `viper` for the rules that kernels keep.
"""

# mypy: disable-error-code="no-untyped-def, valid-type, index"

from array import array
from math import sqrt

from earbit_firmware.detectors.viper import micropython, ptr16, ptr32

# A long frame's words: a pitch for each of two combs, and from word 5 on the ripple of that bin, in
# 144ths of an octave plus 4096. Bins 5 to 120 (78 to 1875 Hz) make four zones of 29.
RIPPLE_WORDS = 121
COMBS = 2
ZONES = 4
ZONE_BINS = 29
# A round's words are those of its last long frame, and then these sums.
DEPTHS = 121  # of each zone's |ripple|
FLICKERS = 125  # of its change from one long frame to the next
STRENGTHS = 129  # of each comb's score
HOLDS = 131  # for each comb, how often the period stayed the same
GLIDES = 133  # and how often it moved by one sample at most
HARMONIC_WORDS = 135


def make_comb_table() -> array:
    """For each period, in samples at 4 kHz: the teeth's spacing in 256ths of a bin, and a gain.

    The gain undoes the root of the number of teeth, so that noise favours no pitch.
    """
    table = array("H", bytes(256))
    for period in range(14, 54):  # 286 Hz down to 75 Hz: a two-stroke engine that is not idling
        table[period] = round(65536 / period)
        table[period + 64] = round(256 / sqrt(period))
    return table


@micropython.viper
def pool_frame(start: int, place: int, block: object, pooled: ptr16):
    """From `place` on, the 64 means of four samples that the frame at `start` has."""
    samples = ptr16(block)
    end = start + 256
    while start < end:
        total = (samples[start] ^ 0x8000) + (samples[start + 1] ^ 0x8000)
        total += (samples[start + 2] ^ 0x8000) + (samples[start + 3] ^ 0x8000)
        pooled[place] = (total >> 2) ^ 0x8000
        place += 1
        start += 4


@micropython.viper
def take_ripple(words: ptr32, ripple: ptr32, place: int):
    """From the magnitudes that `sum_bands` left, which become levels, to the ripple at `place`.

    A level is 16 * log2(magnitude), with a straight line between powers of two.
    """
    around = 0
    point = 257
    while point < 381:
        size = words[point] + 16
        level = 0
        bits = 8
        while bits:
            shift = ((15 - (size >> bits)) >> 31) & bits
            size >>= shift
            level += shift
            bits >>= 1
        level = (level << 4) + size
        words[point] = level
        around += level
        if point > 264:
            ripple[point - 260 + place] = words[point - 4] * 9 - around + 4096
            around -= words[point - 8]
        point += 1


@micropython.viper
def find_pitches(ripple: ptr32, place: int, table: ptr16):
    """Of each comb's periods, the one whose teeth gather the most ripple, as 64 * score + period.

    The first comb ends at 1 kHz, which is what is left of a saw far away. The second has all bins.
    """
    ripple[place] = 0
    ripple[place + 1] = 0
    period = 14
    while period < 54:
        spacing = table[period]
        tooth = (place << 8) + spacing + 128
        end = (place + 64) << 8
        total = 0
        comb = place
        while comb < place + 2:
            while tooth < end:
                total = ripple[tooth >> 8] - 4096 + total
                tooth += spacing
            gain = (total * table[period + 64] >> 8 << 6) + period - ripple[comb]
            ripple[comb] += ~(gain >> 31) & gain
            end += 57 << 8
            comb += 1
        period += 1


@micropython.viper
def add_ripple(words: ptr32, ripple: ptr32, place: int, follows: int):
    """Add the long frame at `place` to the round. A minute's sums stay under 2**28.

    The round's first is taken to follow a flat ripple of the same pitch.
    """
    point = 5
    zone = 0
    while zone < 4:
        depth = 0
        flicker = 0
        end = point + 29
        while point < end:
            value = ripple[place + point]
            gap = value - (words[point] if follows else 4096)
            words[point] = value
            value -= 4096
            depth += (value >> 31) ^ value
            flicker += (gap >> 31) ^ gap
            point += 1
        words[zone + 121] += depth
        words[zone + 125] += flicker
        zone += 1
    comb = 0
    while comb < 2:
        value = ripple[place + comb]
        words[comb + 129] += value >> 6
        gap = (value & 63) - words[comb] if follows else 0
        words[comb] = value & 63
        if gap == 0:
            words[comb + 131] += 1
        if gap * gap <= 1:
            words[comb + 133] += 1
        comb += 1
