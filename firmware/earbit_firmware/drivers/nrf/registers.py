"""Register access. Addresses are heap objects on a board, so each is made once, at import."""

from machine import mem32


def wait_for_register(address: int, mask: int, value: int, tries: int = 20_000) -> None:
    """Counts tries, not ticks, because the ticks may be what has stopped."""
    for _ in range(tries):
        if mem32[address] & mask == value:
            return
    raise OSError("register %x did not respond" % address)
