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
    """out = [sum of u, sum of the low halves of u * u, sum of the high halves], u = x + 32768.

    Each is below 2**30 for up to 16,384 samples, so none overflows or leaves the small integers.
    """
    value = 0
    index = 0
    total = 0
    low = 0
    high = 0
    samples = ptr16(block)
    while index < count:
        value = samples[index] ^ 0x8000
        total += value
        value *= value
        low += value & 0xFFFF
        high += (value >> 16) & 0xFFFF
        index += 1
    words = ptr32(out)
    words[0] = total
    words[1] = low
    words[2] = high
