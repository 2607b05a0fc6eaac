"""When in a round the sound rose most sharply, and whether that rise was a bang."""

# A block at 99 dB SPL. Louder ones count as this, so that all stays in small integers.
_MOST_ENERGY = 0x3FFF0000
# Gusts, engines and revving saws take longer than 64 ms to gain 10 dB.
_BANG_RISE = 10


class Onset:
    """Sets each block's power against the running mean of the four blocks or so before it."""

    def __init__(self) -> None:
        self.sample = 0  # the middle of the block that rose most, counted from the round's start
        self._rise = 0  # its ratio, with 4 fractional bits
        self._recent = 0  # four times the running mean

    def start_round(self) -> None:
        self.sample = self._rise = 0

    def add(self, high: int, low: int, first: int, count: int) -> None:
        """Take `count` samples from `first` on, whose energy is 65536 * high + low."""
        energy = _MOST_ENERGY if high >= _MOST_ENERGY >> 16 else high << 16 | low
        power = energy // count + 1  # the 1 keeps near silence from looking sharp
        recent = self._recent or power << 2
        rise = (power << 4) // (recent >> 2)
        if rise > self._rise:
            self._rise = rise
            self.sample = first + (count >> 1)
        self._recent = recent + power - (recent >> 2)

    def is_bang(self) -> bool:
        return self._rise >= _BANG_RISE << 4
