"""The nRF drivers and the emulator's models against Renode's, which other people wrote.

Where Renode departs from the nRF52840's Product Specification, the test says so and allows it.
"""

import ast
import re
import struct
from contextlib import closing

import numpy as np
import pytest

from earbit.provision.bundle import bundle_source
from earbit_hil.world import World
from support.renode import Chip, Renode, find_renode

pytestmark = pytest.mark.skipif(
    not find_renode(), reason="needs Renode (conda-forge's renode-cli) on the path or in RENODE"
)

CONFIG = {"pins": {"clk": 26, "din": 27}}
ACCESS_ADDRESS = struct.pack("<I", 0x8E89BED6)
CLOCK, RADIO, WDT, PDM = 0x40000000, 0x40001000, 0x40010000, 0x4001D000
# What Renode knows by name and does not model; and that there is no program to start at a reset.
UNMODELLED = re.compile(
    "Tags: |DataWhiteningInitialValue|short DisabledRSSIStop|dummy implementation|action for reset"
)
# With their values after a reset, from Nordic's nrf52840.svd.
RENODE_DIFFERS = {
    RADIO + 0x400: 0,  # CRCSTATUS
    RADIO + 0x508: 2,  # FREQUENCY
    RADIO + 0x548: 0,  # RSSISAMPLE
    RADIO + 0x554: 0x40,  # DATAWHITEIV
    WDT + 0x508: 1,  # RREN
    WDT + 0x50C: 1,  # CONFIG
}


@pytest.fixture(scope="module")
def renode(tmp_path_factory):
    with closing(Renode(tmp_path_factory.mktemp("renode"))) as renode:
        yield renode


@pytest.fixture
def chip(renode):
    chip = Chip(renode)
    yield chip
    assert [text for text in chip.complaints() if not UNMODELLED.search(text)] == []


@pytest.fixture
def board(chip):
    firmware = chip.load("mote_board", "radio")
    return firmware.NrfMoteBoard(CONFIG, firmware.NrfRadio)


@pytest.fixture
def emulated():
    with World() as world:
        yield world, world.add_board("dk")


def test_both_clocks_end_up_on_their_crystals(chip, board):
    assert [chip[CLOCK + 0x40C], chip[CLOCK + 0x418]] == [0x10001, 0x10001]


def test_both_radios_send_the_same_packets(chip, emulated):
    world, twin = emulated
    frames = world.air.sniff()
    source = bundle_source(["earbit_firmware.drivers.nrf.radio"])
    twin.execute(source + "radio = NrfRadio({}); radio.start(); radio.send(bytes(range(27)))")
    chip[0x100000A4], chip[0x100000A8] = struct.unpack("<IH", twin.address[::-1])
    radio = chip.load("radio").NrfRadio({})
    radio.start()
    radio.send(bytes(range(27)))
    assert len(frames) == 3
    assert chip.sent() == [
        (one.channel, ACCESS_ADDRESS + bytes([one.header, 37]) + one.address[::-1] + one.payload)
        for one in frames
    ]


def test_the_radio_passes_over_a_strangers_packet_and_takes_a_gateways(chip, board):
    board.radio.start()
    assert board.radio.receive() is None
    heard = []
    for pdu in b"\x40\x09strang\x02\x01\x06", b"\x06\x0fesp-32\x08\xff\xff\xffhello":
        chip.hear(ACCESS_ADDRESS + pdu)
        chip.run(0.001)
        heard.append(board.radio.receive())
    assert heard[0] is None
    assert heard[1][0] == b"hello" and heard[1][1] < 0
    board.radio.stop()
    assert chip[RADIO + 0x550] == 0


def test_the_microphone_gives_every_sample_once_and_in_order(chip, board, tmp_path):
    (tmp_path / "ramp.pcm").write_bytes(np.arange(16000, dtype="<i2").tobytes())
    chip.ask(f"sysbus.pdm SetInputFile @{tmp_path / 'ramp.pcm'}")
    board.microphone.start()
    began = board.microphone.time
    blocks = []
    while len(blocks) < 30:
        if block := board.microphone.read(16):
            blocks.append(bytes(block))
    board.microphone.stop()
    samples = np.frombuffer(b"".join(blocks), "<i2")
    assert samples.tolist() == list(range(30 * 256))
    # Renode rounds its buffers a second down to a whole number, and starts a buffer late.
    assert board.microphone.time - began == pytest.approx(30 * 16, abs=150)
    assert not board.microphone.lost and chip[PDM + 0x500] == 0


def test_the_watchdog_waits_two_minutes_from_its_last_feed(chip, board):
    chip.run(100)
    board.feed_watchdog()
    chip.run(119)
    assert chip[WDT + 0x400] == 1
    chip.run(2)
    assert chip[WDT + 0x400] == 0


def test_the_two_models_agree_on_the_registers_after_a_reset(chip, emulated):
    code = """
from machine import mem32
found = {}
for base in %r:
    for address in range(base + 0x100, base + 0x1000, 4):
        try:
            found[address] = mem32[address]
        except NotImplementedError:
            pass
print(found)
"""
    ours = ast.literal_eval(emulated[1].execute(code % [RADIO, WDT, PDM]))
    differing = {address for address, value in ours.items() if chip[address] != value}
    assert len(ours) > 40 and differing <= RENODE_DIFFERS.keys()
    assert {address: ours[address] for address in RENODE_DIFFERS} == RENODE_DIFFERS
