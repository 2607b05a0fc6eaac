"""What is wrong with a whole site, as against one mote."""

from typing import NamedTuple

HEARING = "hearing"
"""The key of the one trouble that stands for all missing gateways and motes."""


class Trouble(NamedTuple):
    key: str
    """The same for as long as it is the same trouble, even as that gets better or worse."""
    title: str
    """A few words."""
    text: str
    """The cause and the cure, in sentences."""
    gravity: int = 1
    """Orders the states of one key. A person is told again when it changes."""
    grace_s: float = 0.0
    """How long it may last before a person is told."""
    lasts: bool = True
    """False for a mishap, which happens once and has no end to tell of."""
