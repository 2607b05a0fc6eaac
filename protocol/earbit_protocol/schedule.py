"""When the boards of a site with relays listen and send. See docs/network.md."""

SLOTS = 16  # in a cycle; a hop record has a bit for each
WAVE_MS = 240_000  # every mote sums up once in so long, the deepest first
SUMMARY_ROUNDS = 255  # the most that a summary spans: a round's age is a byte
# Records older than this are dropped by whoever holds them. The host remembers 660 s.
HOLD_MS = 600_000


class Schedule:
    """Slots are counted from the site's round 0. Each holds one frame and its acknowledgement."""

    def __init__(
        self, slot_ms: int, guard_ms: int, spread_ms: int, turn_ms: int, has_own_slots: bool
    ) -> None:
        self.slot_ms = slot_ms
        self.cycle_ms = SLOTS * slot_ms
        self.guard_ms = guard_ms  # how far apart the clocks of two neighbours may be
        self.spread_ms = spread_ms  # a frame starts at random within this time
        self.turn_ms = turn_ms  # from a frame's end to its acknowledgement
        self.has_own_slots = has_own_slots  # else children all use their parent's door


# By radio. A LoRa frame fills its slot, so each child needs its own. ESP-NOW's take 3 ms and wait
# for a clear channel, while each start of Wi-Fi costs as much as 50 ms of listening.
SCHEDULES = {
    "lora": Schedule(500, 14, 0, 20, True),
    "espnow": Schedule(250, 14, 40, 0, False),
}


def door_slot(address: int, cycle: int) -> int:
    """The slot in which a board listens for anybody.

    It moves, and at another pace for boards that share it, so that nothing can jam it for long.
    """
    return (7 * address + cycle * (address >> 3 | 1)) % SLOTS
