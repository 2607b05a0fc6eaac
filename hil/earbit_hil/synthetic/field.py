"""Motes and gateways reduced to the bytes that they put on a link: fast enough for 10,000.

Motes take the time from their gateway without joining. The emulator runs the real firmware.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from earbit.daemon.engine import Engine
from earbit.daemon.listener import Update
from earbit.network.calendar import Calendar, steady_calendar
from earbit.network.keyring import Keyring
from earbit.network.round_clock import RoundSchedule
from earbit.scene import Floats, Scene
from earbit.site import Site
from earbit_protocol import frames, lines, records
from earbit_protocol.settings import digest_settings, pack_settings

SPACING_M = 50.0
_FRAMES_PER_LINE = lines.MAX_PAYLOAD_BYTES // (frames.SMALL_FRAME_BYTES + 2)
_HISTORY_MASK = (1 << records.HISTORY_ROUNDS) - 1
_RSSI_DBM = -70


def make_site(folder: Path, count: int, **tables: dict[str, Any]) -> Site:
    """A square grid."""
    side = int(np.ceil(np.sqrt(count)))
    positions = SPACING_M * np.array([divmod(mote, side) for mote in range(count)])
    return Site.create(folder, [f"m{mote}" for mote in range(count)], positions, None, tables)


def frame_lines(heard: Sequence[bytes]) -> bytes:
    entries = [lines.pack_heard(frame, _RSSI_DBM) for frame in heard]
    return b"".join(
        lines.encode_line(lines.LINE_FRAMES, b"".join(entries[at : at + _FRAMES_PER_LINE]))
        for at in range(0, len(entries), _FRAMES_PER_LINE)
    )


class SimulatedGateway:
    def __init__(self, keyring: Keyring, board: int) -> None:
        self.timeline: RoundSchedule | None = None
        self.mail: list[bytes] = []
        self._keyring = keyring
        self._hello = lines.Hello("espnow", 1, board.to_bytes(6, "big"), keyring.site_tag, 1, 0)
        self._splitter = lines.LineSplitter()

    def reboot(self) -> bytes:
        self.timeline = None
        self._hello.boot_id += 1
        return self.hello(0)

    def hello(self, now: float) -> bytes:
        self._hello.beacon = b""
        if time := self.timeline:
            key = self._keyring.beacon_key
            self._hello.beacon = records.beacon_record(key, *time.at(now), time.round_ms)
        return lines.encode_line(lines.LINE_HELLO, lines.pack_hello(self._hello))

    def answer(self, data: bytes, now: float) -> bytes:
        """Take the host's bytes, and give the gateway's."""
        reply = b""
        for line in self._splitter.feed(data):
            kind, payload = lines.decode_line(line) or (b"", b"")
            if kind == lines.LINE_QUERY:
                reply += self.hello(now)
            elif kind == lines.LINE_DOWNLINK:
                self.mail.append(payload)
            elif told := records.read_beacon(self._keyring.beacon_key, payload):
                self._follow(RoundSchedule(told[0], now - told[1] / 1000, told[2]))
            if kind:
                reply += lines.encode_line(lines.LINE_ACK, lines.line_checksum(line))
        return reply

    def _follow(self, told: RoundSchedule) -> None:
        """A link can only delay the time, so an earlier one counts only if it is far off."""
        mine = self.timeline
        lag_s = told.began_s - mine.start_of(told.first) if mine else 0.0
        if mine is None or mine.round_ms != told.round_ms or not 0 <= lag_s < 1:
            self.timeline = told


class SimulatedMotes:
    """Mote `i` is heard by gateway `i % gateways`. Change the public arrays to cause faults."""

    def __init__(self, site: Site, gateways: int = 1, seed: int = 0, reach_m: float = 100) -> None:
        settings, count = site.settings.motes, len(site.motes)
        self.keyring = Keyring(site.read_key())
        self.gateways = [SimulatedGateway(self.keyring, board) for board in range(gateways)]
        self.rng = np.random.default_rng(seed)
        scene = Scene(count, false_alarm_rate=settings.false_alarm_rate)
        scene = replace(scene, power=(scene.threshold * reach_m) ** 2)
        self.field = scene.deploy(self.rng, site.roster.positions)
        self.sources: Sequence[Sequence[float]] = ()
        self.loss = 0.0
        self.chatter = np.zeros(count)
        """The chance that a mote fires for no reason."""
        self.fired = np.zeros(count, bool)
        self._numbers = np.array([mote.number for mote in site.motes])
        self._keys = [self.keyring.key(mote.number) for mote in site.motes]
        self._interval, self._details = settings.heartbeat_rounds, settings.details
        self._digests = [digest_settings(pack_settings(settings.radio_settings()))] * count
        self._histories = np.zeros(count, np.int64)
        self._decided, self._next = 0, -1

    def speak(self, number: int) -> list[list[bytes]]:
        """Decide a round, and give the frames that each gateway hears of it."""
        if number != self._next:
            self._histories[:] = self._decided = 0
        self._next, self._decided = number + 1, min(self._decided + 1, records.HISTORY_ROUNDS)
        self._obey()
        bits, level_db = self.field.report(self.rng, self.field.received(self.sources))
        self.fired = (bits == 1) | (self.rng.random(len(bits)) < self.chatter)
        alive = ~self.field.dead
        self._histories = (self._histories << 1 | self.fired) & _HISTORY_MASK
        said = self._reports(number, np.flatnonzero(alive & self.fired), np.fmax(level_db, 0))
        # The first round spoken of began before the host did, so heartbeats wait for the second.
        due = (self._decided == 2) | ((number + self._numbers) % self._interval == 0)
        said += self._heartbeats(number, np.flatnonzero(alive & due))
        heard: list[list[bytes]] = [[] for _ in self.gateways]
        for (mote, frame), luck in zip(said, self.rng.random(len(said)).tolist(), strict=True):
            if luck >= self.loss:
                heard[mote % len(heard)].append(frame)
        return heard

    def _reports(
        self, number: int, motes: Iterable[int], level_db: Floats
    ) -> list[tuple[int, bytes]]:
        said = []
        for mote in motes:
            name, history = self._numbers.item(mote), self._histories.item(mote)
            details = records.pack_details(
                level_db.item(mote), self.rng.random(), records.SOUND_OTHER
            )
            told = history, self._decided, details * self._details
            said.append((mote, records.report_record(self._keys[mote], name, number, *told)))
        return said

    def _heartbeats(self, number: int, motes: Iterable[int]) -> list[tuple[int, bytes]]:
        said = []
        for mote in motes:
            history, name = self._histories.item(mote), self._numbers.item(mote)
            # Real thresholds wander, which matters for the size of the store.
            floor_db = -60 + self.rng.integers(-1, 2) / 2
            readings = floor_db, floor_db + 4, 3700, 0, self._digests[mote]
            beat = records.Heartbeat(history, self._decided, *readings)
            said.append((mote, records.heartbeat_record(self._keys[mote], name, number, beat)))
        return said

    def _obey(self) -> None:
        for gateway in self.gateways:
            mail, gateway.mail = gateway.mail, []
            for frame in mail:
                kind, name, _ = records.read_header(frame) or (-1, 0, 0)
                for mote in np.flatnonzero(self._numbers == name):
                    if kind == records.COMMAND and frames.is_authentic(self._keys[mote], frame):
                        self._digests[mote] = digest_settings(frames.record_body(frame))


class VirtualSite:
    """Simulated motes and a real base station, in virtual time."""

    def __init__(self, site: Site, motes: SimulatedMotes, calendar: Calendar | None = None) -> None:
        self.site, self.motes = site, motes
        self.calendar = calendar or steady_calendar(0)
        self.now = 0.0
        self.cut: set[str] = set()
        """Links that carry nothing."""
        self.links = {f"link{at}": gateway for at, gateway in enumerate(motes.gateways)}
        self._updates: list[Update] = []
        self.start()

    def start(self) -> None:
        self.base = Engine(self.site, self.now, self._updates.append, self.calendar, durable=False)
        for name in self.links:
            self.base.open_link(name, self.now)
        self._exchange()
        self._exchange()

    def run(self, rounds: int) -> list[Update]:
        """Let this many rounds pass, and give the updates that came."""
        for _ in range(rounds):
            round_s = self.base.station.setup.round_s
            steps = max(2, round(round_s))
            for step in range(steps):
                self.now += round_s / steps
                self.base.advance(self.now)
                self._exchange()
                if step == 0:
                    self.speak()
        assert not self.base.counters["rounds_failed"], "locating failed; see the log"
        updates, self._updates[:] = self._updates[:], []
        return updates

    def _exchange(self) -> None:
        for name, data in self.base.outgoing(self.now):
            if name not in self.cut:
                self.base.receive(name, self.links[name].answer(data, self.now), self.now)

    def speak(self) -> None:
        time = next((one.timeline for one in self.links.values() if one.timeline), None)
        if time:
            heard = self.motes.speak(time.at(self.now)[0] - 1)
            for name, frames_heard in zip(self.links, heard, strict=True):
                if name not in self.cut:
                    self.base.receive(name, frame_lines(frames_heard), self.now)
