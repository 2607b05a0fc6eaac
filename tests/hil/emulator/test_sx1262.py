"""The emulated SX1262 against its data sheet, by raw commands and without Earbit's driver."""

from ast import literal_eval

import pytest

from earbit_protocol.radios import LORA_RADIO, LoraProfile

PRELUDE = """
from machine import Pin, SPI
from time import *
spi = SPI(1, 2000000, sck=Pin(7), mosi=Pin(9), miso=Pin(8))
cs, rxen = Pin(41, Pin.OUT, value=1), Pin(38, Pin.OUT, value=1)
busy, dio1, reset = Pin(40, Pin.IN), Pin(39, Pin.IN), Pin(42, Pin.OUT, value=1)
def wait():
    began = ticks_us()
    while busy():
        sleep_us(20)
    return ticks_diff(ticks_us(), began)
def raw(text):
    data = bytearray(bytes.fromhex(text))
    cs(0); spi.write_readinto(data, data); cs(1)
    return data
def do(*texts):
    for text in texts:
        wait()
        data = raw(text)
    return data
def flags():
    return int.from_bytes(do('12000000')[2:], 'big')
def nap(config):
    do('8000', '84' + config); sleep_ms(1); cs(0); cs(1)
    return wait()
def heard():
    if flags() & 0x42 != 2:
        return None
    _, _, length, at = do('13000000')
    return bytes(do('1e%02x00' % at + '00' * length)[3:])
"""
SETUP = {
    "dcdc": "9601",
    "tcxo": "9702000140",
    "calibrate": "897f",
    "image": "98d7db",
    "switch": "9d01",
    "type": "8a01",
    "frequency": "8636586666",  # 869.525 MHz
    "amplifier": "9502020001",
    "level": "8e1602",
    "modulation": "8b07040100",
    "packet": "8c000800110100",  # 17 bytes
    "irqs": "0803ff000300000000",
    "clamp": "0d08d8de",
}
SEND, LISTEN = "83000000", "82ffffff"
SYMBOL_S = 0.001024


def add_module(world, position=(0, 0), **changes):
    board = world.add_board("xiao-s3-lora", position=position, microphone=False)
    board.execute(f"{PRELUDE}do(*{list(filter(None, (SETUP | changes).values()))})")
    return board


def ask(board, expression):
    return literal_eval(board.execute(f"print(repr(({expression})))"))


def inject(world, payload, after_s=0.0, metres=100, radio=LORA_RADIO):
    world.at(world.now_s + after_s, lambda: world.air.inject(payload, radio, position=(metres, 0)))


@pytest.fixture
def module(world):
    world.air.fading_db = 0
    return add_module(world)


def test_a_frame_takes_semtechs_time_on_air_and_then_raises_dio1(world, module):
    frames = world.air.sniff()
    module.execute(f"do('0e00' + '5a' * 17, '{SEND}'); wait(); began = ticks_us()\n"
                   "while not dio1(): pass\ntook = ticks_diff(ticks_us(), began)")  # fmt: skip
    assert ask(module, "took") == pytest.approx(51_456, abs=100)
    (frame,) = frames
    assert (frame.payload, frame.channel, frame.power_dbm) == (b"Z" * 17, 869_525_000, 14)
    assert module.notes == [] and ask(module, "do('c000')[1] >> 4") == 2  # back in standby


@pytest.mark.parametrize(
    ("changes", "command", "complaint", "is_refused"),
    [
        ({"tcxo": ""}, SEND, "TCXO", True),
        ({"tcxo": "9702000010"}, SEND, "TCXO", True),  # too short a wait
        ({"calibrate": ""}, SEND, "without Calibrate", True),
        ({"type": ""}, SEND, "SetPacketType", True),
        ({"late": "8a01"}, SEND, "SetModulationParams", True),
        ({"listen": LISTEN}, "8404", "SetSleep in a mode", True),
        ({}, "8300", "takes 3 bytes", True),
        ({"switch": ""}, SEND, "antenna", False),
        ({"clamp": ""}, SEND, "15.2", False),
        ({"modulation": "8b09060100"}, SEND, "15.1", False),
        ({"packet": "8c000800110101"}, SEND, "15.4", False),
        ({"image": ""}, LISTEN, "CalibrateImage", False),
        ({"dcdc": ""}, LISTEN, "DC/DC", False),
        ({"frequency": "8636419999"}, SEND, "no region allows", False),
    ],
)
def test_each_omission_is_noted(world, changes, command, complaint, is_refused):
    module = add_module(world, **changes)
    status = ask(module, f"do('{command}', 'c000')[1]")
    assert any(complaint in note for note in module.notes), module.notes
    assert (status >> 1 & 7 == 5) == is_refused


def test_a_command_while_busy_is_lost(world, module):
    assert ask(module, f"do('{LISTEN}') and raw('8000') and wait()") > 4500  # the TCXO starts
    assert ask(module, "do('c000')[1] >> 4") == 5
    assert module.notes == ["SX1262: selected while BUSY"]


def test_warm_sleep_forgets_the_buffer_and_cold_sleep_everything(module):
    module.execute("do('0e00aa', '0d088900')")
    assert ask(module, "nap('04')") == pytest.approx(340, abs=60)
    assert ask(module, "do('110000')[2], do('1e000000')[3], do('1d08890000')[4]") == (1, 0, 4)
    assert ask(module, "nap('00')") == pytest.approx(3500, abs=60)
    assert ask(module, "do('110000')[2]") == 0
    assert ask(module, "do('8404') and raw('c000') and busy()") == 1
    assert "500 us" in module.notes[0]


@pytest.mark.parametrize(("margin_db", "is_heard"), [(0.5, True), (-0.5, False)])
def test_it_hears_down_to_124_dbm_and_tells_power_and_snr(world, module, margin_db, is_heard):
    world.air.path_loss_exponent = 4.1
    module.execute(f"do('{LISTEN}')")
    inject(world, b"faint", metres=10 ** ((14 + 124 - margin_db - 31) / 41))
    world.run(0.1)
    assert ask(module, "heard()") == (b"faint" if is_heard else None)
    if is_heard:
        total, snr, own = ask(module, "tuple(do('1400000000')[2:])")
        assert (-total / 2, (snr - 256) / 4, -own / 2) == (-115.5, -7, -123.5)


def test_the_receiver_is_nearly_deaf_without_rxen(world, module):
    module.execute(f"rxen(0); do('{LISTEN}')")
    inject(world, b"weak", metres=1000)
    world.run(0.1)
    assert ask(module, "heard()") is None and "RXEN" in module.notes[0]


@pytest.mark.parametrize(("late_symbols", "is_heard"), [(2.5, True), (3.5, False)])
def test_it_needs_five_symbols_of_the_preamble(world, module, late_symbols, is_heard):
    sender = add_module(world, (100, 0))
    frames = world.air.sniff()
    # Each waits for the same byte, and then 5 ms for its TCXO.
    go = "import sys; sys.stdin.read(1); "
    sender.start(f"{go}do('{SEND}')")
    module.start(f"{go}sleep_us({round(late_symbols * 1024)}); do('{LISTEN}')")
    world.run(0.1)
    for board in sender, module:
        board.serial.write(b"g")
    world.run(0.2)
    assert frames[0].heard_by == [module.name] * is_heard


@pytest.mark.parametrize(
    ("after_symbols", "metres", "expected"),
    [
        (25, 200, b"first" * 3),  # 8 dB weaker
        (25, 130, None),  # 3 dB weaker
        (25, 30, None),  # stronger, but too late to be locked
        (4, 30, b"second"),  # stronger, and within the preamble
        (50, 100, b"second"),  # no overlap
    ],
)
def test_of_two_frames_one_survives_only_by_capture(world, module, after_symbols, metres, expected):
    module.execute(f"do('{LISTEN}')")
    inject(world, b"first" * 3)
    inject(world, b"second", after_symbols * SYMBOL_S, metres)
    world.run(0.2)
    assert ask(module, "heard()") == expected


def test_another_spreading_factor_or_region_is_neither_heard_nor_in_the_way(world, module):
    module.execute(f"do('{LISTEN}')")
    frames = world.air.sniff()
    for radio in LoraProfile("EU868", 9), LoraProfile("IN865"), LORA_RADIO:
        inject(world, b"hello", radio=radio)
    world.run(0.3)
    assert [frame.heard_by for frame in frames] == [[], [module.name], []]  # in order of ending


def test_it_is_deaf_while_it_sends_and_standby_cuts_a_frame_short(world, module):
    other = add_module(world, (100, 0))
    other.execute(f"do('{LISTEN}')")
    frames = world.air.sniff()
    module.execute(f"do('{SEND}'); sleep_ms(35); do('8000')")
    world.run(0.1)
    assert frames[0].cut_short and ask(other, "flags() & 0x42") == 0x42
    module.execute(f"do('8c000800ff0100', '{SEND}')")
    inject(world, b"unheard")
    world.run(0.5)
    assert ask(module, "flags()") == 1


def test_activity_detection_finds_a_frame_under_the_noise(world, module):
    detect = "do('8801160a00000000', '0203ff', 'c5') and sleep_ms(12) or flags()"
    assert ask(module, detect) == 0x080
    inject(world, bytes(255), metres=5500)  # -121.7 dBm
    assert ask(module, detect) == 0x180


def test_each_state_is_metered(world, module):
    module.execute("do('8404')")
    before = module.usage()
    module.execute(f"cs(0); cs(1); do('{SEND}'); sleep_ms(100); do('{LISTEN}'); sleep_ms(200)\n"
                   "do('8000', '8404')")  # fmt: skip
    world.run(1)
    used = module.usage() - before
    assert used.transmit_s == pytest.approx(0.051456)
    assert used.radio_s == pytest.approx(0.301, abs=0.002)
    assert used.standby_s == pytest.approx(0.1 - 0.0515 + 0.005, abs=0.002)
