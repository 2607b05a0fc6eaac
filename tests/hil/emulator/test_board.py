"""What both families share: modules, ticks, flash, resets and the serial link."""

import pytest

from earbit.errors import EarbitError, InputError
from earbit_hil.boards.board import EmulatedBoardError
from earbit_hil.boards.models import MODELS
from earbit_hil.runtime import process

FAMILIES = ["esp32", "nano33"]


@pytest.mark.parametrize(
    ("model", "absent"),
    [
        ("esp32", ["ffi", "termios", "hmac", "ble", "chip", "chip.libc", "socket", "usocket"]),
        ("nano33", ["ffi", "bluetooth", "espnow", "network", "cryptolib", "_thread"]),
        ("dk", ["ble"]),
    ],
)
def test_modules_that_a_board_lacks_are_absent(world, model, absent):
    board = world.add_board(model)
    for name in absent:
        with pytest.raises(EmulatedBoardError, match="ImportError"):
            board.execute(f"import {name}")


def test_an_nrf_lacks_what_the_stock_build_lacks(world):
    code = """
import machine, time, hashlib
names = (machine, "I2S"), (machine, "WDT"), (time, "time"), (hashlib, "md5")
print([hasattr(*name) for name in names], machine.unique_id())
"""
    assert world.add_board("xiao").execute(code) == "[False, False, False, False] b''\n"


@pytest.mark.parametrize("model", FAMILIES)
def test_no_import_reaches_the_hosts_own_machine_module(world, model):
    code = """
import sys, machine
sys.modules.clear()
sys.path.clear()
import umachine, machine as again
print(umachine is machine, again is machine, __import__("machine") is machine)
print(hasattr(machine, "PinBase"))
"""
    assert world.add_board(model).execute(code) == "True True True\nFalse\n"


@pytest.mark.parametrize(("name", "model"), MODELS.items())
def test_each_model_tells_what_it_is_and_has_its_filesystem(world, name, model):
    code = """
import os, sys
print(sys.implementation._machine, os.statvfs(os.getcwd())[0] * os.statvfs(os.getcwd())[2])
"""
    assert world.add_board(name).execute(code) == f"{model.machine} {model.flash_bytes}\n"


def test_a_small_filesystem_fills_up(world):
    board = world.add_board("dk", {"big": bytes(40_000)})
    with pytest.raises(EmulatedBoardError, match="OSError: 28"):
        board.execute("with open('more', 'wb') as f: f.write(bytes(20000))")
    with pytest.raises(EarbitError, match="cannot write more"):
        board.install({"more": bytes(20_000)})


def test_ticks_wrap_at_30_bits_soon_after_boot(world):
    code = """
from time import *
before, micros = ticks_ms(), ticks_us()
sleep_ms(31000)
print(before, ticks_ms(), ticks_diff(ticks_ms(), before), ticks_diff(ticks_us(), micros) // 1000)
"""
    before, after, elapsed, by_micros = map(int, world.add_board().execute(code, 40).split())
    assert 2**30 - 30_000 <= before < 2**30
    assert after < 31_000
    assert elapsed == pytest.approx(31_000, abs=1)
    assert by_micros == 31_000


@pytest.mark.parametrize("ppm", [50, -20_000])
def test_a_clock_error_stretches_time(world, ppm):
    main = "import time\nwhile True:\n time.sleep_ms(10000)\n print('tick')"
    board = world.add_board("esp32", {"main.py": main})
    board.set_clock_error(ppm)
    times = []
    board.serial.listen(lambda data: b"tick" in data and times.append(world.now_s))
    world.run_until(lambda: len(times) == 2)
    assert times[1] - times[0] == pytest.approx(10 / (1 + ppm / 1e6), abs=1e-4)


@pytest.mark.parametrize("model", FAMILIES)
def test_a_power_cut_at_any_write_leaves_a_renamed_file_whole(world, model):
    change = "import os\nwith open('new', 'w') as f: f.write('b' * 300)\nos.rename('new', 'kept')"
    board = world.add_board(model)
    for cuts in range(1, 100):
        board.install({"kept": "a" * 300, "main.py": change})
        board.cut_power_at_write(cuts)
        world.run(1)
        if board.powered:
            break
        assert board.resets == ["power"] * cuts
        assert board.flash.read("kept") in (b"a" * 300, b"b" * 300)
    assert cuts > 3
    assert board.flash.read("kept") == b"b" * 300


def test_reset_runs_no_finally_block_and_starts_main_again(world):
    main = """
import machine
print("cause", machine.reset_cause())
try:
    if machine.reset_cause() == machine.PWRON_RESET:
        machine.reset()
finally:
    print("finally")
"""
    board = world.add_board("esp32", {"main.py": main})
    world.run(1)
    output = board.serial.read()
    assert output.count(b"ets Jul") == 2
    assert output.index(b"cause 1") < output.index(b"cause 2") < output.index(b"finally")


def test_the_watchdog_outlives_a_soft_reset(world):
    board = world.add_board()
    board.execute("import machine; machine.WDT(timeout=3000)")
    board.serial.write(b"\x04")
    world.run(2.5)
    assert board.resets == ["soft"]
    world.run(1)
    assert board.resets == ["soft", "watchdog"]


def test_an_endless_loop_ends_by_ctrl_c_or_by_the_watchdog(world, monkeypatch):
    monkeypatch.setattr(process, "HANG_S", 0.2)
    board = world.add_board("esp32", {"main.py": "while True: pass"})
    world.run(1)
    assert "never calls the hardware" in board.notes[0]
    assert board.execute("print(6 * 7)") == "42\n"
    board.start("import machine\nmachine.WDT(timeout=2000)\nwhile True: pass")
    assert world.run_until(lambda: board.resets, 3) == ["watchdog"]


def test_the_link_carries_11520_bytes_a_second(world):
    board = world.add_board("esp32", {"main.py": "while True: print('x' * 98)"})
    world.run(1)
    board.serial.read()
    world.run(2)
    assert len(board.serial.read()) == pytest.approx(2 * 11_520, rel=0.01)


@pytest.mark.parametrize(("model", "kept"), [("esp32", 259), ("esp32c3", 1000)])
def test_a_uart_drops_input_that_is_not_read(world, model, kept):
    board = world.add_board(model)
    board.start("""
import select, sys, time
time.sleep(1)
poll, count = select.poll(), 0
poll.register(sys.stdin, select.POLLIN)
while poll.poll(0):
    count += len(sys.stdin.buffer.read(1))
print(count)
""")
    board.serial.write(b"x" * 1000)
    assert board.finish() == f"{kept}\n"


def test_byte_three_interrupts_even_a_binary_read(world):
    board = world.add_board()
    board.start("import sys; sys.stdin.buffer.read(10)")
    board.serial.write(b"ab\x03")
    with pytest.raises(EmulatedBoardError, match="KeyboardInterrupt") as caught:
        board.finish()
    assert "earbit_hil" not in str(caught.value)


def test_a_dead_program_leaves_its_input_to_the_repl(world):
    board = world.add_board("esp32", {"main.py": "1 / 0"})
    world.run(1)
    board.serial.write(b"#comment\r6 * 7\r")
    world.run(0.1)
    output = board.serial.read()
    assert b"ZeroDivisionError" in output
    assert output.endswith(b">>> #comment\r\n>>> 6 * 7\r\n42\r\n>>> ")


def test_heap_use_shows_a_leak(world):
    main = "import time\nkept = []\nwhile True:\n kept.append(bytes(1000))\n time.sleep(1)"
    board = world.add_board("esp32", {"main.py": main})
    world.run(1)
    before = board.heap_bytes()
    world.run(10)
    assert 10_000 <= 1.3 * (board.heap_bytes() - before) < 12_000


def test_a_stall_and_a_slow_collection_take_their_time(world):
    board = world.add_board()
    board.set_gc_pause(0.29)
    board.start("""
import gc, time
start = time.ticks_ms()
gc.collect()
print(time.ticks_diff(time.ticks_ms(), start) // 10)
for _ in range(100):
    time.sleep_ms(10)
print(time.ticks_diff(time.ticks_ms(), start) // 100)
""")
    world.run(0.5)
    board.stall(0.55)
    assert board.finish() == "29\n18\n"


def test_mistakes_in_a_test_are_named(world):
    with pytest.raises(InputError, match=r"choose from .*esp32"):
        world.add_board("esp8266")
    with pytest.raises(InputError, match="there are: no-mem"):
        world.add_board().set_fault("rust")
    with pytest.raises(TimeoutError):
        world.run_until(lambda: False, 1)
