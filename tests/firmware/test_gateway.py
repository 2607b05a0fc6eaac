"""The gateway between a radio and a serial link, which each test plays."""

from types import SimpleNamespace

import pytest

from earbit_protocol import lines, records
from earbit_protocol.auth import Key, site_tag
from support.firmware import firmware_module

Gateway = firmware_module("gateway.gateway").Gateway
SECRET = bytes(range(32))
KEY, BEACON_KEY = Key(bytes(32)), Key(SECRET)


class Link:
    """The board's stdin and stdout, and the poller that watches them."""

    def __init__(self, time):
        self._time = time
        self.unread = bytearray()
        self.lines = []

    def register(self, *_):
        pass

    def poll(self, timeout_ms):
        if timeout_ms and not self.unread:
            self._time.sleep_ms(10)  # an RTOS tick
        return bool(self.unread)

    def read(self, count):
        assert count <= len(self.unread), "a board would block"
        data, self.unread = self.unread[:count], self.unread[count:]
        return data

    def write(self, line):
        assert len(line) <= lines.MAX_LINE_BYTES
        self.lines.append(lines.decode_line(line))


class Bench:
    def __init__(self, time, radio, link):
        self.time, self.radio, self.link = time, radio, link
        config = {"beacon_key": SECRET.hex(), "radio": "espnow", "channel": 6}
        board = SimpleNamespace(radio=radio, tend=lambda: None, unique_id=lambda: b"board!")
        self.gateway = Gateway(board, config)

    def run(self, ms):
        """Gives what was sent on the air meanwhile, with each beacon as "beacon"."""
        before, end_ms = len(self.radio.sent), self.time.ms + ms
        while self.time.ms < end_ms:
            self.gateway.step()
        sent = [frame for _, frame in self.radio.sent[before:]]
        return ["beacon" if records.read_beacon(BEACON_KEY, frame) else frame for frame in sent]

    def tell(self, kind, *payloads):
        for payload in payloads:
            self.link.unread += lines.encode_line(kind, payload)
        return self.run(10)

    def tell_time(self, round_ms=1000):
        self.tell(lines.LINE_TIME, records.beacon_record(BEACON_KEY, 100, 0, round_ms))

    def hear(self, *heard):
        self.radio.hear(*heard)
        return self.run(10)

    def written(self, kind):
        return [payload for its_kind, payload in self.link.lines if its_kind == kind]

    def forwarded(self):
        self.run(60)
        batches = self.written(lines.LINE_FRAMES)
        return [frame for batch in batches for frame, _ in lines.unpack_heard(batch)]

    def hello(self):
        self.tell(lines.LINE_QUERY, b"")
        return lines.unpack_hello(self.written(lines.LINE_HELLO)[-1])


@pytest.fixture
def untold(time, radio, monkeypatch):
    link = Link(time)
    stream = SimpleNamespace(buffer=link)
    stand_ins = {
        "console.sys": SimpleNamespace(stdin=stream, stdout=stream),
        "console.select": SimpleNamespace(poll=lambda: link, POLLIN=1),
        "attendant.gc": SimpleNamespace(collect=lambda: None),
    }
    for name, stand_in in stand_ins.items():
        monkeypatch.setattr(f"earbit_firmware.gateway.{name}", stand_in)
    return Bench(time, radio, link)


@pytest.fixture
def bench(untold):
    untold.tell_time()
    return untold


def report(mote):
    return records.report_record(KEY, mote, 99, 1, 1)


def heartbeat(mote, number=99):
    return records.heartbeat_record(KEY, mote, number, records.Heartbeat(0, 1, -60, -50, 0, 0, 0))


def welcome(mote, number=100):
    return records.welcome_record(KEY, mote, number, 1000, bytes(8))


def test_it_says_who_it_is_at_the_start_every_five_seconds_and_when_asked(untold):
    untold.run(10_100)
    hello = untold.hello()
    assert len(untold.written(lines.LINE_HELLO)) == 4
    assert (hello.radio, hello.channel, hello.board_id) == ("espnow", 6, b"board!")
    assert hello.site == site_tag(BEACON_KEY)


def test_it_sends_no_beacon_until_the_host_has_told_the_time(untold):
    assert untold.hear(heartbeat(1)) + untold.run(3000) == [] and untold.hello().beacon == b""


def test_it_beacons_the_hosts_time_every_second(bench):
    bench.run(3100)
    told = [(ms, records.read_beacon(BEACON_KEY, frame)[:3]) for ms, frame in bench.radio.sent]
    assert told == [(ms, (*divmod(100_000 + ms, 1000), 1000)) for ms, _ in told]
    assert [ms // 1000 for ms, _ in told] == [1, 2, 3]


def test_it_acknowledges_the_last_good_line_and_waits_for_the_rest_of_a_torn_one(untold):
    good, torn = (lines.encode_line(lines.LINE_DOWNLINK, welcome(mote)) for mote in (1, 2))
    untold.link.unread += good + torn.replace(b"D", b"T", 1) + torn[:9]
    assert untold.run(10) == [welcome(1)]
    untold.link.unread += torn[9:]
    assert untold.run(10) == [welcome(2)]
    assert untold.written(lines.LINE_ACK) == [lines.line_checksum(one) for one in (good, torn)]


def test_it_forwards_what_motes_say_record_by_record_and_nothing_else(bench):
    join = records.join_record(KEY, 3, 0, bytes(8))
    outdated = bytes([1 << 5]) + report(4)[1:]
    beacon = records.beacon_record(BEACON_KEY, 900, 0, 1000)
    bench.hear(report(1) + heartbeat(1), b"", b"\xff" * 40, beacon, welcome(2), join, outdated)
    assert bench.forwarded() == [report(1), heartbeat(1), join, outdated]
    assert len(bench.written(lines.LINE_FRAMES)) == 1
    assert records.read_beacon(BEACON_KEY, bench.hello().beacon)[0] == 100


@pytest.mark.parametrize(("gap_ms", "times"), [(0, 1), (480, 1), (1000, 2)])
def test_a_copy_is_dropped_for_half_a_second_to_a_second(bench, gap_ms, times):
    bench.run(400)
    bench.hear(report(1))
    bench.run(gap_ms)
    bench.hear(report(1))
    assert bench.forwarded() == [report(1)] * times


def test_frames_that_the_link_cannot_carry_are_counted(bench):
    crowd = [report(mote) for mote in range(1000)]
    bench.hear(*crowd)
    passed = bench.forwarded()
    assert passed[:300] == crowd[:300]
    assert bench.hello().dropped == 1000 - len(passed) > 0


def test_a_heartbeat_gets_a_beacon_and_a_report_does_not(bench):
    assert bench.hear(report(1)) == []
    assert bench.hear(heartbeat(1), heartbeat(2)) == ["beacon"]


def test_mail_goes_at_once_then_for_each_copy_of_its_motes_heartbeat_and_no_more(bench):
    mail = [welcome(1), "beacon"]
    assert bench.tell(lines.LINE_DOWNLINK, welcome(1)) == mail
    assert bench.hear(heartbeat(2), report(1)) == ["beacon"]
    assert [bench.hear(heartbeat(1)) for _ in range(2)] == [mail, mail]
    assert bench.hear(heartbeat(1, 115)) == ["beacon"]


def test_newer_mail_replaces_older_and_what_is_no_record_is_no_mail(bench):
    bench.tell(lines.LINE_DOWNLINK, welcome(1), welcome(1, 101))
    assert bench.tell(lines.LINE_DOWNLINK, welcome(1)[:-1], b"") == []
    assert bench.hear(heartbeat(1), heartbeat(1)) == [welcome(1, 101), "beacon"]


def test_the_mail_holds_512_motes_and_always_the_latest(bench):
    for mote in range(600):
        bench.tell(lines.LINE_DOWNLINK, welcome(mote))
    held = [mote for mote in range(600) if welcome(mote) in bench.hear(heartbeat(mote))]
    assert len(held) == 512 and held[-1] == 599


@pytest.mark.parametrize(("busy_ms", "answers"), [(100, 32), (200, 0)])
def test_a_busy_radio_sends_few_answers_none_late_and_the_beacon_last(bench, busy_ms, answers):
    bench.radio.ready = False
    bench.tell(lines.LINE_DOWNLINK, *map(welcome, range(40)))
    bench.run(busy_ms)
    bench.radio.ready = True
    assert bench.run(10) == [*map(welcome, range(answers)), "beacon"]


def test_silence_restarts_the_radio_three_times_and_then_the_board(bench):
    bench.hear(report(1))
    for starts in (2, 3, 4):
        bench.run(60_000)
        assert bench.radio.starts == starts
    with pytest.raises(OSError, match="silent"):
        bench.run(1000)


def test_silence_is_counted_in_rounds_from_the_last_mote_heard(bench):
    bench.tell_time(round_ms=2000)
    bench.run(130_000)  # no mote has been heard yet
    for _ in range(2):
        bench.hear(report(1))
        bench.run(119_000)
    assert bench.radio.starts == 1
    bench.hear(b"a stranger's frame")
    bench.run(2000)
    assert bench.radio.starts == 2
