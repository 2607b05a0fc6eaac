"""The per-sample work that every detector does. See `viper` for the rules that kernels keep."""

from earbit_firmware.detectors.viper import micropython, ptr16, ptr32


@micropython.viper
def survey_block(block: object, count: int, out: object):  # type: ignore[no-untyped-def]
    """Look at every 13th sample: out = [how many are at a rail, 0 if the block is flat].

    A rail is the outer 1% of the range. Flat means within one step of the first sample.
    """
    samples = ptr16(block)
    index = 0
    first = samples[0] ^ 0x8000
    clipped = 0
    moved = 0
    while index < count:
        value = samples[index] ^ 0x8000
        clipped -= (((value + 328) & 0xFFFF) - 656) >> 31
        value -= first
        moved |= value * value
        index += 13
    words = ptr32(out)
    words[0] = clipped
    words[1] = (moved >> 1) & 0x1FFFFFFF


@micropython.viper
def sum_squares(block: object, count: int, out: object):  # type: ignore[no-untyped-def]
    """out = [2**26 + sum(x), low, high], where sum(x * x) = low + 65536 * high.

    Each is below 2**27 for 1600 samples. `wrapped` may overflow, but only its low bits are kept.
    Taking samples in pairs saves a fifth of the instructions.
    """
    samples = ptr16(block)
    total = ((samples[count - 1] ^ 0x8000) - 0x8000) * (count & 1)
    wrapped = total * total
    high = wrapped >> 16
    count &= 0xFFFE
    while count:
        count -= 2
        value = (samples[count] ^ 0x8000) - 0x8000
        other = (samples[count + 1] ^ 0x8000) - 0x8000
        total += value + other
        value = value * value + other * other
        wrapped += value
        high += (value >> 16) & 0xFFFF
    words = ptr32(out)
    words[0] = total + 0x4000000
    words[1] = (wrapped - (high << 16)) & 0x3FFFFFFF
    words[2] = high
