"""Reads where and roughly when a person clapped, from a table or a map file."""

from typing import NamedTuple

CLOCK_WITHIN_S = 60.0  # a time that a person notes, or at which they mark a waypoint


class Clap(NamedTuple):
    """A spot at which there was one bang or several, at about this time on the onsets' clock."""

    x: float
    y: float
    time_s: float
    within_s: float = CLOCK_WITHIN_S
    """How far off the time may well be. Bangs are looked for three times as far."""
    name: str = ""
