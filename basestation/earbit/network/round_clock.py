"""The site's round clock, laid over the host's monotonic clock."""

from typing import NamedTuple


class RoundSchedule(NamedTuple):
    """Round `first` began at `began_s`, and the others follow without a gap."""

    first: int
    began_s: float
    round_ms: int

    def at(self, now: float) -> tuple[int, int]:
        """(the round under way, ms since it began)"""
        # The microsecond keeps `at(start_of(n))` in round n despite rounding.
        rounds, phase_ms = divmod(int((now - self.began_s) * 1000 + 1e-3), self.round_ms)
        return self.first + rounds, phase_ms

    def start_of(self, number: int) -> float:
        return self.began_s + (number - self.first) * self.round_ms / 1000

    def deadline_of(self, number: int) -> float:
        """Reports on a round count until the next one ends."""
        return self.start_of(number + 2)
