import os

import pytest

from earbit.daemon.links import bridge
from earbit.daemon.links.bridge import Backlog, Bridge
from earbit.daemon.mqtt import Address, Connection
from earbit.daemon.service import Daemon
from earbit.errors import InputError
from earbit.store import Store, Stretch
from earbit_hil.synthetic.field import SimulatedMotes, make_site
from earbit_hil.synthetic.ports import Port, PortedField
from earbit_protocol import lines
from earbit_tools.benchmarks.daemon_kills import hasty_site
from support.broker import broker  # noqa: F401
from support.stations import Collector, running
from support.waiting import wait_until


def test_a_bridge_carries_a_gateway_and_makes_good_an_outage(broker, tmp_path):  # noqa: F811
    site = hasty_site(tmp_path / "site")
    motes, seen, url = SimulatedMotes(site), Collector(), broker.url + "/north"
    motes.sources = [(160, 180)]
    with (
        PortedField(motes, tmp_path) as field,
        running(Bridge(Address.parse(url), field.paths, list_usb=list)),
        running(Daemon(site, [url], [seen], list_usb=list)),
    ):
        wait_until(lambda: seen.fixes_after(0))
        broker.stop()
        wait_until(lambda: not seen.updates[-1].links[0].up)
        dark = seen.updates[-1].round
        # Longer than a heartbeat's history, so only the bridge's buffer can tell of that round.
        wait_until(lambda: seen.updates[-1].round.number > dark.number + 45)
        count = len(seen.updates)
        broker.start()
        wait_until(lambda: seen.fixes_after(count))
    with Store(site.store_path) as store:
        (repaired,) = store.rounds(Stretch(first=dark.number, last=dark.number), repaired=True)
    assert not dark.bits.known.any()
    assert repaired.bits.known.mean() > 0.7 and repaired.bits.fired.sum() > 3


def test_only_well_formed_lines_get_from_the_broker_to_the_board(broker, tmp_path):  # noqa: F811
    port, address = Port(tmp_path / "gateway"), Address.parse(broker.url)
    board = SimulatedMotes(make_site(tmp_path / "site", 1)).gateways[0]
    wanted, received = lines.encode_line(lines.LINE_DOWNLINK, b"frame"), bytearray()
    other = Connection(address, "other")
    other.start()

    def has_arrived():
        port.write(board.hello(0))
        other.publish("earbit/gateway/down", b"\x03print(1)\n\x03" + wanted)
        try:
            received.extend(os.read(port.fileno(), 4096))
        except BlockingIOError:
            return False
        return wanted in received

    with running(Bridge(address, [str(port.path)], list_usb=list)):
        wait_until(has_arrived)
    other.close()
    port.unplug()
    assert b"\x03" not in received and b"print" not in received


def test_the_backlog_resends_what_went_out_just_before_an_outage_and_is_bounded(monkeypatch):
    monkeypatch.setattr(bridge, "MAX_BUFFER_BYTES", 40)
    backlog = Backlog()
    for second in range(10):
        backlog.hear_daemon(second)
        backlog.keep(b"%d\n" % second, second)
    assert backlog.hear_daemon(60) == [b"5\n6\n7\n8\n9\n"]
    for second in range(100, 200):
        backlog.keep(b"%d\n" % second, second)
    assert backlog.hear_daemon(200)[0].split() == [b"%d" % n for n in range(190, 200)]


def test_an_address_keeps_its_password_to_itself():
    address = Address.parse("mqtts://ann:s%40fe@example.org/a/b/")
    assert (address.password, address.port, address.prefix) == ("s@fe", 8883, "a/b")
    assert f"{address}" == "mqtts://example.org:8883/a/b"
    for url in "mqtt://ann:12/hush@host", "mqtt://ann:hush#@host", "http://hush", "mqtt://h/hush/+":
        with pytest.raises(InputError) as caught:
            Address.parse(url)
        assert "hush" not in str(caught.value)
