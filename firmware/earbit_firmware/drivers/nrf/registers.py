"""Register access. Addresses are heap objects on a board, so each is made once, at import."""

from machine import mem32

_TRIES = 20_000  # about half a second, where the longest wait is under a millisecond


def wait_for_register(address: int, mask: int, value: int) -> None:
    """Counts tries, not ticks, because the ticks may be what has stopped."""
    for _ in range(_TRIES):
        if mem32[address] & mask == value:
            return
    raise OSError("register %x did not respond" % address)
