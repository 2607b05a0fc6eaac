"""Who sends in which slot. A child asks for one, and keeps it for as long as it works."""

from random import randint

from earbit_protocol.schedule import SLOTS, door_slot

_LEASE_WAVES = 3  # a child speaks in every wave, and one may be missed
_CLASHES = 2  # failures in a row. One alone is more likely to be fading
_NEAREST = 4  # the free slots before the parent's, of which one is drawn


class Leases:
    """The slots in which a parent listens: its door, and one for each child."""

    def __init__(self, address: int) -> None:
        self.door = door_slot(address)
        self.mask = 1 << self.door
        self._leases: dict[int, tuple[int, int]] = {}  # (slot, waves left), by child

    def grant(self, child: int, slot: int, taken: int) -> bool:
        """Unless it is another's, or has a bit in `taken`. Either way, its old slot is freed."""
        self.release(child)
        if (self.mask | taken) >> slot & 1:
            return False
        self._leases[child] = slot, _LEASE_WAVES
        self.mask |= 1 << slot
        return True

    def release(self, child: int) -> None:
        if child in self._leases:
            self.mask ^= 1 << self._leases.pop(child)[0]

    def age(self) -> None:
        """Once a wave."""
        for child, (slot, left) in list(self._leases.items()):
            self._leases[child] = slot, left - 1
            if not left:
                self.release(child)


class OwnSlot:
    """A child's side: it stays after a success, and draws again after clashes, as in ALOHA-Q."""

    def __init__(self) -> None:
        self.number = 0
        self.is_granted = False
        self._failures = 0

    def draw(self, before: int, taken: int) -> None:
        """A free one shortly before that slot, so that a record climbs several hops a cycle."""
        slots = [(before - back) % SLOTS for back in range(1, SLOTS + 1)]
        free = [slot for slot in slots if not taken >> slot & 1] or slots
        reach = len(free) if self._failures else min(len(free), _NEAREST)
        self.number = free[randint(0, reach - 1)]

    def learn(self, acknowledged: bool) -> None:
        """From a frame that was sent in it."""
        self._failures = 0 if acknowledged else self._failures + 1
        if self._failures >= _CLASHES:
            self.is_granted = False
