"""Earbit's LoRa driver on the emulated SX1262."""

from ast import literal_eval
from functools import cache

import pytest

from earbit.battery import Usage, mean_current_ma
from earbit.provision import load_profile
from earbit.provision.bundle import bundle_source
from earbit.provision.compiler import compile_module
from earbit_hil.boards.board import EmulatedBoardError
from earbit_protocol.radios import LORA_RADIO, LoraProfile
from earbit_protocol.regions import REGIONS

BOARDS = ["xiao-lora", "xiao-s3-lora", "heltec-v3-lora"]
SEND = """
def send(frame):
    while not radio.send(frame):
        sleep_ms(100)
    began = ticks_ms()
    while not radio.is_ready():
        sleep_ms(10)
    return began
"""


@cache
def driver():
    source = bundle_source(["earbit_firmware.drivers.sx126x.radio"])
    return {"lora.mpy": compile_module("lora", source, None)}


def start_code(board, region="EU868", power_dbm=None, **wires):
    config = load_profile(board).wiring() | {"lora": [region, None, power_dbm]}
    config["sx1262"] |= wires
    return f"from time import *\nimport lora\nradio = lora.LoraRadio({config})\n{SEND}"


def add_radio(world, board="xiao-lora", position=(0, 0), **choices):
    added = world.add_board(board, driver(), position, microphone=False)
    added.execute(start_code(board, **choices))
    return added


def ask(board, expression):
    return literal_eval(board.execute(f"print(repr(({expression})))"))


def inject(world, after_s, payload):
    world.at(world.now_s + after_s, lambda: world.air.inject(payload, LORA_RADIO, position=(9, 0)))


@pytest.mark.parametrize(("region", "board"), list(zip(REGIONS, BOARDS * 2, strict=False)))
def test_boards_exchange_frames_lawfully_in_each_region(world, region, board):
    world.step_s = 0.25
    rules, frames = REGIONS[region], world.air.sniff()
    one = add_radio(world, board, region=region)
    other = add_radio(world, position=(300, 0), region=region)
    other.execute("radio.start()")
    one.execute("send(b'ping'); radio.stop(); radio.start(); send(bytes(range(60)))", 60)
    other.execute("send(b'pong')", 60)
    assert ask(other, "[radio.receive()[0] for _ in 'ab']") == [b"ping", bytes(range(60))]
    assert ask(one, "radio.receive()[0], radio.receive()") == (b"pong", None)
    assert {(frame.channel, frame.power_dbm) for frame in frames} == {(rules.frequency_hz, 14)}
    assert [frame.airtime_us for frame in frames] == [
        LoraProfile(region).airtime_us(size) for size in (4, 60, 4)
    ]
    assert one.notes == other.notes == []


@pytest.mark.parametrize("power_dbm", LoraProfile.powers_dbm)
def test_it_sends_at_the_power_that_is_set_and_is_charged_for_it(world, power_dbm):
    board, frames = add_radio(world, region="AU915", power_dbm=power_dbm), world.air.sniff()
    board.execute("send(b'x')")
    assert frames[0].power_dbm == power_dbm
    extra_ma = [mean_current_ma(Usage(1, 0, s, s), board.currents) for s in (0, 1)]
    sending_ma = {14: 45, 17: 58, 20: 84, 22: 118}[power_dbm]
    assert extra_ma[1] - extra_ma[0] == pytest.approx(sending_ma + 1.55, abs=0.01)


def test_a_frames_time_is_its_start_however_long_it_is_and_however_late_the_poll(world):
    board = add_radio(world, "heltec-v3-lora")
    board.start("radio.start(); sleep_ms(1000)")
    inject(world, 0.2, bytes(5))
    inject(world, 0.3, bytes(255))
    board.finish()
    apart_ms = ask(board, "-ticks_diff(radio.receive()[2], radio.receive()[2])")
    assert apart_ms == pytest.approx(100, abs=1)


@pytest.mark.parametrize("metres", [100, 390])
def test_the_margin_is_that_over_the_sensitivity_above_and_under_the_noise(world, metres):
    world.air.fading_db, world.air.path_loss_exponent = 0, 4.1
    board = add_radio(world)
    board.execute("radio.start()")
    world.air.inject(b"x", LORA_RADIO, position=(metres, 0))
    world.run(0.1)
    dbm = 14 - world.air.loss_db((0, 0), (metres, 0), LORA_RADIO)
    assert ask(board, "radio.receive()[1], radio.margin_db") == pytest.approx(
        (dbm, dbm + 124), abs=1
    )


def test_it_knows_while_a_frame_arrives_and_drops_a_damaged_one(world):
    board = add_radio(world)
    world.air.loss = 1
    board.start("radio.start(); seen = [sleep_ms(100) or radio.is_receiving() for _ in range(5)]")
    inject(world, 0.16, bytes(120))
    board.finish()
    assert ask(board, "seen, radio.receive()") == ([False, True, True, False, False], None)


def test_a_preamble_with_no_header_is_soon_given_up(world):
    board = add_radio(world)
    board.execute("radio.start()")
    board.set_fault("lora-noise")
    seen = ask(board, "[sleep_ms(15) or radio.is_receiving() for _ in range(4)]")
    assert seen == [True, True, False, False]


@pytest.mark.parametrize("fault", ["lora-stuck", "lora-brown-out"])
@pytest.mark.parametrize("state", ["stop", "start"])
def test_a_chip_that_hangs_or_restarts_is_set_up_again(world, fault, state):
    board, frames = add_radio(world, region="AU915"), world.air.sniff()
    board.execute(f"radio.{state}()")
    board.set_fault(fault)
    board.execute("send(b'again')")
    assert frames[0].payload == b"again" and ask(board, "radio.restarts") == 1


@pytest.mark.parametrize(
    ("wire", "named"),
    [
        ("sck", "SCK"),
        ("miso", "MISO"),
        ("cs", "CS"),
        ("busy", "BUSY stays low"),
        ("reset", "RESET"),
        ("dio1", "DIO1"),
    ],
)
def test_a_wrong_wire_is_named(world, wire, named):
    with pytest.raises(EmulatedBoardError, match=named):
        add_radio(world, **{wire: 2})


def test_an_esp32_with_no_wifi_draws_other_random_bytes_at_each_boot(world):
    board = add_radio(world, "xiao-s3-lora")
    drawn = ask(board, "[radio.random_bytes(8) for _ in 'ab']")
    board.power_cycle()
    board.execute(start_code("xiao-s3-lora"))
    assert len({*drawn, ask(board, "radio.random_bytes(8)")}) == 3


def test_a_program_that_floods_and_resets_keeps_to_the_law_in_every_hour(world):
    """On ticks 3% fast. It saves up, spends all, and later resets again and again."""
    world.step_s = 1
    flood = """
import machine, os
first = 'again' not in os.listdir()
open('again', 'w').close()
sleep_ms(300_000 * first)
for _ in range(8000 if first else 150):
    radio.send(bytes(255))
    sleep_ms(450)
    radio.stop()
machine.reset()
"""
    files = driver() | {"main.py": start_code("xiao-lora", "IN865") + flood}
    board, frames = world.add_board("xiao-lora", files, microphone=False), world.air.sniff()
    board.set_clock_error(30_000, rc_ppm=30_000)
    world.run(4400)
    hours_s = [
        sum(one.airtime_us for one in frames if 0 <= last.end_us - one.end_us < 3600e6) / 1e6
        for last in frames
    ]
    assert 33 < max(hours_s) <= 36 and len(board.resets) > 5
    assert frames[-1].time_s > 4300 and board.notes == []


def test_the_emulator_notes_a_sender_that_evades_the_guard(world):
    world.step_s = 1
    board = add_radio(world, region="IN865")
    board.execute("radio._allowance._is_free = True\nfor _ in range(90): send(bytes(255))", 60)
    assert board.notes == []
    board.power_cycle()
    board.execute(start_code("xiao-lora", "IN865") + "radio._allowance._is_free = True")
    board.execute("send(bytes(255))")
    assert board.notes == ["lora: more airtime in this hour than the law allows"]
