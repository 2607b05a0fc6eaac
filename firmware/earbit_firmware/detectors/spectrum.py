"""A fixed-point spectrum of each frame of 256 samples, in 14 bands from 62 Hz to 8 kHz.

The 256 real samples go through a complex FFT of 128 points. Each frame is first scaled to 18 bits,
so faint and loud sound keep the same precision, and no product with a 13-bit twiddle overflows.
Words in `work` carry a bias of 2**20. See `viper` for the rules that kernels keep.

Viper keeps only a function's first two arguments in registers, so those are its busiest names.
"""

# mypy: disable-error-code="no-untyped-def, valid-type, index"

from array import array
from math import cos, pi

from earbit_firmware.detectors.viper import micropython, ptr16, ptr32

BANDS = 14  # about half an octave each
FRAME_WORDS = 2 * BANDS  # each band's magnitude and roughness
WORK_WORDS = 384  # 128 complex points, the frame's scale, and the magnitudes of bins 1 to 127
BAND_ENDS = b"\x02\x03\x05\x07\x0a\x0e\x13\x1a\x23\x2f\x3f\x54\x6a\x80"  # in bins of 62.5 Hz


def make_fft_table() -> array:
    """256 of 4096 * (1 - cos), which is both twiddle and Hann window; 128 reversals; band ends."""
    table = array("H", (round(4096 - 4096 * cos(pi * step / 128)) for step in range(256)))
    for sample in range(128):
        table.append(sum((sample >> bit & 1) << (8 - bit) for bit in range(1, 7)) + (sample & 1))
    for end in BAND_ENDS:
        table.append(end)
    return table


@micropython.viper
def load_frame(words: ptr32, table: ptr16, block: object, start: int):
    """Remove the mean, apply the window, scale, and store in bit-reversed order.

    The first stage of butterflies needs no twiddle, so it is done on the way.
    """
    samples = ptr16(block)
    middle = start + 128
    mean = 128
    index = 128
    while index:
        index -= 1
        mean += (samples[start + index] ^ 0x8000) + (samples[middle + index] ^ 0x8000)
    mean >>= 8
    peak = 0
    index = 128
    while index:
        index -= 1
        early = (samples[start + index] ^ 0x8000) - mean
        late = (samples[middle + index] ^ 0x8000) - mean
        peak |= ((early >> 31) ^ early) | ((late >> 31) ^ late)
    shift = 0
    while index < 11:
        shift -= (0 - (peak >> (index + 5))) >> 31
        index += 1
    words[256] = shift
    index = 128
    while index:
        index -= 1
        early = ((samples[start + index] ^ 0x8000) - mean) * table[index] >> shift
        late = ((samples[middle + index] ^ 0x8000) - mean) * table[index + 128] >> shift
        early = (early + late + 0x200001) >> 1
        top = table[index + 256]
        words[top] = early
        words[top + 2] = early - late


@micropython.viper
def transform_frame(words: ptr32, top: int, table: ptr16):
    """The other six stages of radix-2 butterflies. Each stage halves its results.

    `top` is an argument only to give it a register. Its value does not matter.
    """
    span = 4
    turn = 64
    while span < 256:
        first = 0
        angle = 0
        while first < span:
            cosine = 4096 - table[angle]
            sine = table[angle + 64] - 4096
            top = first
            while top < 256:
                bottom = top + span
                real = words[bottom] - 0x100000
                imaginary = words[bottom + 1] - 0x100000
                turned = (real * cosine + imaginary * sine) >> 12
                value = (words[top] + turned + 0x100001) >> 1
                words[top] = value
                words[bottom] = value - turned
                turned = (imaginary * cosine - real * sine) >> 12
                value = (words[top + 1] + turned + 0x100001) >> 1
                words[top + 1] = value
                words[bottom + 1] = value - turned
                top = bottom + span
            first += 2
            angle += turn
        span += span
        turn >>= 1


@micropython.viper
def sum_bands(words: ptr32, table: ptr16, out: object, place: int):
    """From `place` on, each band's sum of |X[k]| and of ||X[k]| - |X[k - 1]||, divided by 4.

    X is the windowed frame's DFT. A magnitude is the larger part plus 3/8 of the smaller. Each
    is also left in words[256 + k], at the frame's own scale.
    """
    sums = ptr32(out)
    down = 12 - words[256]
    previous = 0
    point = 1
    band = 384
    while point < 128:
        total = 0
        roughness = 0
        while point < table[band]:
            ahead = point + point
            behind = 256 - ahead
            odd_real = (words[ahead + 1] + words[behind + 1] - 0x200000) >> 1
            odd_imaginary = (words[behind] - words[ahead]) >> 1
            cosine = 4096 - table[point]
            sine = table[point + 64] - 4096
            real = words[ahead] + words[behind] - 0x200000
            real += (odd_real * cosine + odd_imaginary * sine) >> 11
            imaginary = words[ahead + 1] - words[behind + 1]
            imaginary += (odd_imaginary * cosine - odd_real * sine) >> 11
            real ^= real >> 31
            imaginary ^= imaginary >> 31
            gap = real - imaginary
            size = ((real + imaginary) * 11 + (gap ^ (gap >> 31)) * 5) >> 4
            gap = size - previous
            previous = size
            words[point + 256] = size
            total += size
            roughness += gap ^ (gap >> 31)
            point += 1
        sums[place] = (total << 3) >> down
        sums[place + 1] = (roughness << 3) >> down
        place += 2
        band += 1
