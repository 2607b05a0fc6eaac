"""A mote's place in the tree: it finds a parent, keeps its time, and sends up what it holds."""

from random import getrandbits, randint
from time import ticks_add

from earbit_firmware.network.backlog import Backlog
from earbit_firmware.network.clock import RoundClock, tell_time
from earbit_firmware.network.routing import Neighbour, QRouting, Router
from earbit_firmware.network.slots import OwnSlot
from earbit_firmware.network.station import Station
from earbit_protocol.frames import read_envelope
from earbit_protocol.relaying import (
    FIRST_GATEWAY,
    HOP_ACK,
    HOP_MORE,
    HOP_REFUSED,
    HOP_SLOT,
    NO_ROUTE,
    SUMMARY,
    Hop,
    Route,
)
from earbit_protocol.schedule import HOLD_MS, SLOTS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from earbit_firmware.interfaces import SlotRadio, Ticks
    from earbit_firmware.network.station import Steps
    from earbit_protocol.auth import Key
    from earbit_protocol.schedule import Schedule

_MOST_PPM = 500  # ten times a crystal's error; no slot can be kept on an RC oscillator
_MAX_HELD = 96  # 6 kB of heap: a report and a summary from each of 48 motes
_STAGE_CYCLES = 2  # by which children speak before their parent in a wave: a try and a retry
_CHOOSING_CYCLES = 2  # for which it hears other offers, after the first
_HERALD_CYCLES = 14  # for which a new route is told in half of the cycles
_SEARCH_CYCLES = 7  # long lost, it listens through one of so many; coprime with a wave's
_SURVEY_CYCLES = 359  # it listens through one for new neighbours; a prime meets every beacon
_DOUBT_TRIES = 4  # failed in a row; then it listens for another parent, or another time
_LOAD_WAVES = 15  # an hour, over which its load is averaged


class Node(Station):
    """Its owner sets `battery`, from 1 down to 0, and empties `inbox`."""

    def __init__(
        self,
        radio: "SlotRadio",
        schedule: "Schedule",
        address: int,
        beacon_key: "Key",
        now: "Ticks",
        rule: QRouting | None = None,
    ) -> None:
        super().__init__(radio, schedule, address, beacon_key, now)
        self.battery = 1.0
        self.load = 0.0  # the share of time for which it sends
        self.inbox: list[bytes] = []  # mail for this mote
        self.wave = 0  # counts up shortly before its turn to speak
        self.router = Router(address, rule or QRouting())
        self._held = Backlog(_MAX_HELD, HOLD_MS // schedule.cycle_ms)
        self._slot = OwnSlot()
        self._slot_parent: Neighbour | None = None
        self._knock_slot = 0  # where it can reach its parent without a slot of its own
        self._burst_slot = -1
        self._failures = 0  # in a row, whoever the parent was
        self._has_leapt = False  # to a time for which the host has yet to vouch
        self._owes_word = False
        self._is_gathering = False  # its turn is near, so summaries wait for it
        # In cycles.
        self._orphaned = self._offered = self._curiosity = self._herald = self._unheard = 0

    @property
    def parent(self) -> int:
        return self.router.parent.address if self.router.parent else 0

    @property
    def hops(self) -> int:
        return len(self.router.parent.path) + 1 if self.router.parent else 0

    def route(self) -> Route:
        parent = self.router.parent
        if parent is None:
            return Route(0, 0, 0, 0, 0)
        spare = self.router.spare()
        return Route(parent.address, spare, self.hops, parent.delivery, parent.rssi_dbm)

    def post(self, record: bytes) -> None:
        self._held.add(record)

    def withdraw(self, record: bytes) -> bool:
        """False if it has already gone."""
        return self._held.remove(record)

    def shun(self, address: int, waves: int) -> None:
        """The host blames the last relay that it knew of. A newer one has kept the news from it."""
        parent = self.router.parent
        self.router.shun(
            parent.address if parent and not parent.passes(address) else address, waves
        )
        self._curiosity = self._wave_cycles

    def start_over(self) -> None:
        """Forget the time and the neighbours, as they belong to another run of the site."""
        self._has_leapt |= self.clock is not None
        self.clock = self.router.parent = None
        self.router.neighbours.clear()
        self._orphaned, self._offered, self._failures = 1, 0, 0

    def confirm_time(self) -> None:
        """After a leap it offers no route until then, so that a false time cannot spread."""
        if self._has_leapt:
            self._has_leapt, self._herald = False, _HERALD_CYCLES

    def _offer(self) -> tuple[int, bytes, int]:
        cost, path = self.router.offer(self.load, self.battery)
        return (
            NO_ROUTE if self._has_leapt else cost,
            path,
            self._slot.is_granted << self._slot.number,
        )

    def _own_slot_number(self) -> int:
        return self._slot.asked

    def _take(self, records: list[bytes], rssi_dbm: int) -> bool:
        if not self._held.has_room(len(records)):
            return False
        for record in records:
            self._held.add(record)
        return True

    def _take_mail(self, record: bytes) -> None:
        if read_envelope(record)[1] == self.address:
            self.inbox.append(record)
        else:
            self._mail.add(record)

    def _meet(self, hop: Hop, rssi_dbm: int, at: "Ticks") -> bool:
        parent, radio = self.router.parent, self.radio
        is_guide = hop.sender == parent.address if parent else hop.cost != NO_ROUTE
        lag_us = self._lag_us(hop, at)
        if lag_us is None:
            if hop.cost == NO_ROUTE or not self._may_leap(hop):
                return False
            self.start_over()
            self.clock = RoundClock(*hop.time[:3], at, _MOST_PPM)
            lag_us, is_guide = radio.delay_us, True
        if is_guide and self.clock:
            self.clock.correct(lag_us, at, radio.jitter_us, hop.time[3])
        self.router.hear(hop, rssi_dbm, radio.margin_db)
        if hop.to != self.address and hop.flags & (HOP_SLOT | HOP_ACK) == HOP_SLOT:
            self._leases.release(hop.sender)  # it has another parent now
        return True

    def _may_leap(self, hop: Hop) -> bool:
        """No recording is ahead of the present. A time that is behind is a last resort."""
        clock = self.clock
        if clock is None or self._orphaned > self._wave_cycles:
            return True
        if self._has_leapt and self._failures >= _DOUBT_TRIES:
            return True
        is_ahead = hop.time[0] > tell_time(clock, self._now)[0]
        return is_ahead and (hop.sender in self.router.neighbours or self._is_in_doubt())

    def _is_in_doubt(self) -> bool:
        parent = self.router.parent
        return parent is None or self._failures >= _DOUBT_TRIES

    def _begin_cycle(self) -> None:
        super()._begin_cycle()
        self._held.age()
        self._curiosity, self._herald = max(0, self._curiosity - 1), max(0, self._herald - 1)
        self._unheard += 1
        wave, stage = divmod(self._cycle + _STAGE_CYCLES * (self.hops + 2), self._wave_cycles)
        self._is_gathering = stage < 2 * _STAGE_CYCLES
        if stage == 2 * _STAGE_CYCLES and self._unheard > _STAGE_CYCLES:
            self._owes_word = True
        if wave > self.wave or wave < self.wave - 2:  # a change of hops may step back a little
            self.wave = wave
            self._begin_wave()
        self._tend_route()

    def _begin_wave(self) -> None:
        share = self._sent_us / (1000 * self._wave_cycles * self.schedule.cycle_ms)
        self.load += (share - self.load) / _LOAD_WAVES
        self._sent_us = 0
        self._unanswered.clear()
        self.router.age()
        if self.router.parent:
            self.router.choose(False)

    def _tend_route(self) -> None:
        router = self.router
        if router.parent is None:
            self._orphaned += 1
            self._offered = self._offered + 1 if router.spare() else 0
            if self._offered > _CHOOSING_CYCLES:
                router.choose(True)
        elif self._herald or self._is_in_doubt():
            router.choose(self._is_in_doubt())
        parent = router.parent
        if parent is None:
            return
        if self._orphaned:
            self._orphaned = self._offered = 0
            self._herald, self._curiosity = _HERALD_CYCLES, _HERALD_CYCLES
        self._follow(parent)

    def _follow(self, parent: Neighbour) -> None:
        """Choose the slots in which to reach it."""
        slot, is_gateway = self._slot, parent.address >= FIRST_GATEWAY
        if parent is not self._slot_parent:
            self._slot_parent, slot.is_granted, self._owes_word = parent, False, True
            self._burst_slot = -1
        taken = parent.busy | self._leases.mask
        self._knock_slot = self._door(parent.address)
        if is_gateway:  # it listens always
            free = [number for number in range(SLOTS) if not taken >> number & 1]
            self._knock_slot = free[randint(0, len(free) - 1)] if free else randint(0, SLOTS - 1)
        if not slot.is_granted or (not is_gateway and slot.is_far_from(parent.slot)):
            slot.draw(
                self._knock_slot + 1 if is_gateway else parent.slot, taken, self.router.crowding()
            )

    def _is_curious(self) -> bool:
        if self.router.parent:
            is_survey = (self._cycle + self.address) % _SURVEY_CYCLES == 0
            return is_survey or self._curiosity > 0 or self._is_in_doubt()
        # A wave holds every neighbour's beacon. In a cold start, they may need one to find routes.
        waves = 1 if self.clock else 2
        is_eager = self._offered > 0 or self._orphaned < waves * self._wave_cycles
        return is_eager or self._cycle % _SEARCH_CYCLES == 0

    def _beacons_now(self, address: int) -> bool:
        return (self._cycle + address) % self._wave_cycles == 0

    def _is_beacon_due(self) -> bool:
        if self.router.parent is None:  # then it says so, once
            return self._beacons_now(self.address) and self._orphaned <= self._wave_cycles
        is_heralded = self._herald > 0 and not (self._cycle % _SEARCH_CYCLES and getrandbits(1))
        return is_heralded or self._beacons_now(self.address)

    def _beacon_slots(self) -> int:
        mask = 0
        for address in self.router.neighbours:
            mask |= self._beacons_now(address) << self._door(address)
        return mask

    def _slots_wanted(self) -> int:
        mask = super()._slots_wanted() | self._beacon_slots() | 1 << self._knock_slot
        if self._burst_slot // SLOTS == self._cycle:
            mask |= 1 << self._burst_slot % SLOTS
        return mask | self._slot.is_granted << self._slot.number

    def _has_news(self) -> bool:
        held = self._held.records
        if self._is_gathering:
            held = [record for record in held if read_envelope(record)[0] != SUMMARY]
        return self._owes_word or bool(held)

    def _use_slot(self, slot: int, start: "Ticks") -> "Steps[None]":
        parent, own, number = self.router.parent, self._slot, slot % SLOTS
        is_burst = slot == self._burst_slot
        if parent and parent is self._slot_parent and self._has_news():
            is_own = own.is_granted and number == own.number
            may_knock = parent.failures or not own.is_granted
            knocks = number == self._knock_slot and may_knock and self._may_knock(parent.address)
            if is_own or is_burst or knocks:
                yield from self._send_up(parent, slot, start, is_own)
                return
        yield from super()._use_slot(slot, start)
        if self._beacon_slots() >> number & 1:
            yield from self._attend(ticks_add(start, self._window_ms))

    def _send_up(self, parent: Neighbour, slot: int, start: "Ticks", is_own: bool) -> "Steps[None]":
        held, own, has_own_slots = self._held, self._slot, self.schedule.has_own_slots
        urgent: list[bytes] = []
        summaries: list[bytes] = []
        for record in held.records:
            (summaries if read_envelope(record)[0] == SUMMARY else urgent).append(record)
        records = self._fill(urgent + summaries)
        has_more = len(records) < len(held.records)
        flags = HOP_SLOT * has_own_slots | HOP_MORE * has_more
        frame = yield from self._speak(parent.address, flags, b"".join(records), start)
        if not frame:
            return
        ack = yield from self._await_ack(parent.address, frame)
        is_sure = is_own or not has_own_slots
        self.router.learn(parent, ack is not None, is_sure)
        self._failures = 0 if ack else self._failures + 1
        if is_own:
            own.learn(ack is not None)
        if ack is None:
            return
        flags, later = ack
        own.settle(bool(flags & HOP_SLOT))
        self._owes_word, self._unheard = False, 0
        self._burst_slot = slot + later if later else -1
        if not flags & HOP_REFUSED:
            for record in records:
                held.remove(record)
