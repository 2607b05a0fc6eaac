"""The board's processor: virtual time, the watchdog, interrupts and resets.

Time passes only when the program calls a model. A board runs ahead on its own as far as the
horizon that the host has granted. It stops earlier only to look at an input (radio or serial) at a
time for which the host has not yet promised that nothing arrives.
"""

import json

from . import libc, wire
from .link import Link

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

NEVER = 1 << 60  # later than any run, and still a small int on the host
MILLION = 1000000


class Core:
    def __init__(self, link: Link) -> None:
        link.next_message()
        config = self.config = json.loads(link.payload())
        self.link = link
        self.now: int = config["now"]
        self.conditions: dict[str, Any] = config["conditions"]
        self.retained: dict[str, Any] = config["retained"]
        # By kind of message. Each is called after the header, and reads the payload.
        self.receivers: dict[int, Callable[[], None]] = {wire.CONTROL: self._change_conditions}
        self.on_change: list[Callable[[], None]] = []
        self.on_exit: list[Callable[[], None]] = []
        self.exit_cause = ""
        self.attentive = False  # whether an input can run a handler during a sleep
        self.busy_us = self.standby_us = 0
        self._call_us: int = config["call_us"]
        self._horizon = self._known = self._limit = self.now
        self._alarms: list[tuple[int, Callable[[], None]]] = []
        self._scheduled: list[tuple[Callable[..., object], tuple[object, ...]]] = []
        self._in_handler = self._interrupted = self._pending = False
        self._radio_users: set[str] = set()
        self._radio_since = self._radio_us = 0
        self.watchdog_us, self._watchdog_at = self.retained.get("watchdog", (0, NEVER))
        if self.watchdog_us:
            self.post(wire.WATCHDOG, self.watchdog_us)

    def call(self) -> None:
        """Charge for one call to the hardware. Ctrl-C and handlers get their turn here."""
        self.busy_us += self._call_us
        time = self.now + self._call_us
        if time < self._limit:
            self.now = time
        else:
            self.advance(time)
        if self._pending:
            self.service()

    def work(self, duration_us: int) -> None:
        """Keep the CPU busy, in C code that nothing interrupts."""
        self.busy_us += duration_us
        self.advance(self.now + duration_us)

    def advance(self, time: int) -> None:
        """Idle until `time`, without interruption."""
        while time >= self._limit:
            self.now = max(self.now, self._limit)
            self._reach_limit()
        if time > self.now:
            self.now = time

    def sleep(self, until: int) -> None:
        """Idle until then, but let Ctrl-C and handlers in."""
        while self.now < until:
            if self.attentive:
                self.wait(until)
            else:
                self.advance(min(until, self._limit))
                if self._pending:
                    self.service()

    def wait(self, until: int) -> None:
        """Idle until then or until an input arrives. May return early."""
        until = min(until, self._limit)
        if until > self._known:
            self._block(wire.WAIT, until, 0, 0)
        else:
            self.now = max(self.now, until)
        self.advance(self.now)
        if self._pending:
            self.service()

    def catch_up(self, slack_us: int = 0) -> None:
        """Take delivery of the inputs that have arrived, but for those of the last `slack_us`."""
        if self.now > self._known:
            self._block(wire.WAIT, self.now, slack_us, 0)

    def catch_up_on_frames(self, slack_us: int = 0) -> None:
        if not self.conditions["shielded"]:
            self.catch_up(slack_us)

    def post(self, kind: int, a: int = 0, b: int = 0, c: int = 0, payload: bytes = b"") -> None:
        self.post_at(self.now, kind, a, b, c, payload)

    def post_at(self, time: int, kind: int, a: int, b: int, c: int, payload: bytes) -> None:
        self.link.send(kind, time, a, b, c, payload)
        self._known = min(self._known, time)  # it may be answered

    def note(self, text: str) -> None:
        self.post(wire.NOTE, payload=text.encode())

    def at(self, time: int, action: "Callable[[], None]") -> None:
        """Have a peripheral act at a later time."""
        self._alarms.append((time, action))
        self._alarms.sort(key=lambda alarm: alarm[0])
        self._set_limit()

    def schedule(self, handler: "Callable[..., object]", *arguments: object) -> None:
        self._scheduled.append((handler, arguments))
        self._pending = True

    def interrupt(self) -> None:
        self._interrupted = self._pending = True

    def clear_interrupt(self) -> None:
        self._interrupted = False

    def service(self) -> None:
        if self._in_handler:
            return
        self._in_handler = True
        try:
            while self._scheduled:
                handler, arguments = self._scheduled.pop(0)
                handler(*arguments)
        finally:
            self._in_handler = False
        self._pending = False
        if self._interrupted:
            self._interrupted = False
            raise KeyboardInterrupt

    def start_watchdog(self, timeout_us: int) -> None:
        self.watchdog_us = timeout_us
        self.feed_watchdog()
        self._set_limit()
        self.post(wire.WATCHDOG, timeout_us)
        self.link.flush()  # the host needs to know, if the program never calls again

    def feed_watchdog(self) -> None:
        self._watchdog_at = self.now + self.watchdog_us

    def power_radio(self, user: str, on: bool) -> None:
        """Meter the radio, which draws current while any of its users has it on."""
        self._meter_radio()
        if not on:
            self._radio_users.discard(user)
        else:
            self._radio_users.add(user)

    def radio_is_on(self, user: str = "") -> bool:
        """With no user, whether the processor's own radio is."""
        users = self._radio_users
        return user in users if user else len(users) > (wire.LORA_USER in users)

    def has_fault(self, name: str) -> bool:
        return name in self.conditions["faults"]

    def hang(self, reason: str) -> None:
        """Spin in a fault handler, until the watchdog (if any) bites."""
        self.note(reason)
        self.advance(NEVER)

    def exit(self, cause: str) -> None:
        """End this run of the interpreter. No `finally` block of the program runs."""
        self.exit_cause = cause
        for action in self.on_exit:
            action()
        if self.watchdog_us:
            self.retained["watchdog"] = (self.watchdog_us, self._watchdog_at)
        self._meter_radio()
        report = {"cause": cause, "retained": self.retained, "conditions": self.conditions}
        payload = json.dumps(report).encode()
        self.post(wire.EXIT, self.busy_us, self._radio_us, self.standby_us, payload)
        self.link.flush()
        libc.exit_now(0)

    def _meter_radio(self) -> None:
        if self._radio_users:
            self._radio_us += self.now - self._radio_since
        self._radio_since = self.now

    def _set_limit(self) -> None:
        self._limit = min(self._horizon, self._watchdog_at)
        if self._alarms:
            self._limit = min(self._limit, self._alarms[0][0])

    def _reach_limit(self) -> None:
        if self.now >= self._watchdog_at:
            self.exit("watchdog")
        if self._alarms and self.now >= self._alarms[0][0]:
            self._alarms.pop(0)[1]()
        elif self.now >= self._horizon:
            self._meter_radio()
            self._block(wire.YIELD, self.busy_us, self._radio_us, self.standby_us)
        self._set_limit()

    def _block(self, kind: int, a: int, b: int, c: int) -> None:
        link = self.link
        link.send(kind, self.now, a, b, c, b"")
        link.flush()
        while (kind := link.next_message()) != wire.GO:
            if kind in self.receivers:
                self.receivers[kind]()
            else:
                link.payload()
        self.now = max(self.now, link.received[1])
        self._horizon = link.received[2]
        self._known = link.received[3]

    def _change_conditions(self) -> None:
        self.conditions.update(json.loads(self.link.payload()))
        for action in self.on_change:
            action()
        stall_us = self.conditions.pop("stall_us", 0)
        if stall_us:
            self.schedule(self.work, stall_us)
