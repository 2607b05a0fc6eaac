"""Renode's nRF52840 peripherals behind `machine.mem32`, so that the drivers can run on them."""

import os
import re
import select
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

from earbit.provision.bundle import bundle_source
from support.firmware import PERIOD

# Renode's own nrf52840.repl downloads a register description, so this stands in for it.
PLATFORM = """
ram: Memory.MappedMemory @ sysbus 0x20000000 { size: 0x40000 }
ficr: Memory.MappedMemory @ sysbus 0x10000000 { size: 0x1000 }
clock: Miscellaneous.NRF_CLOCK @ sysbus 0x40000000
radio: Wireless.NRF52840_Radio @ sysbus 0x40001000
wdt: Timers.NRF52840_Watchdog @ sysbus 0x40010000
rtc1: Timers.NRF52840_RTC @ sysbus 0x40011000 { numberOfEvents: 4 }
pdm: Sound.NRF52840_PDM @ sysbus 0x4001D000
"""
RAM, RTC1 = 0x20000000, 0x40011000
SLOT_BYTES = 0x1000  # for each buffer
RADIO_TXEN, RADIO_DISABLED, PDM_STARTED = 0x40001000, 0x40001110, 0x4001D100
PATIENCE_S = 60


def find_renode():
    """RENODE, or else the one on the path. None if there is neither."""
    return shutil.which(os.environ.get("RENODE", "renode"))


def _array(data):
    return f"System.Array[System.Byte]({list(data)})"


class Renode:
    """Talks to the monitor through a pipe. It opens no socket."""

    def __init__(self, folder):
        program = Path(find_renode())
        prefix = program.parents[1]  # conda-forge's launcher expects an activated environment
        conda = {"CONDA_PREFIX": str(prefix), "DOTNET_ROOT": str(prefix / "lib" / "dotnet")}
        home = {"HOME": str(folder), "XDG_CONFIG_HOME": str(folder), "TMPDIR": str(folder)}
        self.folder = folder
        self._process = subprocess.Popen(
            [program, "--console", "--disable-gui", "--plain", "--hide-log"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | home | (conda if (prefix / "conda-meta").exists() else {}),
            bufsize=0,
        )
        (folder / "chip.repl").write_text(PLATFORM)

    def ask(self, command):
        self._process.stdin.write(f'{command}\npython "print(6 * 7 * 101010101)"\n'.encode())
        output = b""
        while b"4242424242" not in output:
            ready = select.select([self._process.stdout], [], [], PATIENCE_S)[0]
            more = self._process.stdout.read(65536) if ready else b""
            assert more, output.decode()
            output += more
        assert b"error" not in output.lower().replace(b"[error]", b""), output.decode()
        return output.decode()

    def close(self):
        self._process.kill()
        self._process.communicate()


class Chip:
    """A fresh machine. Time passes when a program sleeps, or reads a register again and again."""

    def __init__(self, renode):
        self.ask = renode.ask
        self._buffers = []
        self._last_read = None
        self._log = renode.folder / "renode.log"
        self.ask("Clear; mach create")
        self.ask(f"machine LoadPlatformDescription @{renode.folder / 'chip.repl'}")
        self.ask("emulation SetAdvanceImmediately true")
        self.ask(f"logFile @{self._log} true")
        self.python("import System; bus = monitor.Machine.SystemBus; sent = []")
        self.python("radio = monitor.Machine['sysbus.radio']")
        self.python("radio.FrameSent += lambda _, data: sent.append([radio.Channel] + list(data))")
        self[RTC1] = 1  # MicroPython starts it, for its ticks

    def load(self, *modules):
        """The names of these firmware modules, as a board's bundle has them."""
        pin = type("Pin", (), {"OUT": 1, "IN": 0, "__init__": lambda *_: None})
        pin.value = lambda *_: None
        stand_ins = {
            "machine": SimpleNamespace(mem32=self, Pin=pin, reset=None),
            "uctypes": SimpleNamespace(addressof=self._address_of),
            "time": SimpleNamespace(
                ticks_ms=lambda: self[RTC1 + 0x504] * 1000 // 32768,
                ticks_add=lambda ticks, delta: (ticks + delta) % PERIOD,
                ticks_diff=lambda end, start: (end - start + PERIOD // 2) % PERIOD - PERIOD // 2,
                sleep_ms=lambda duration_ms: self.run(duration_ms / 1000),
            ),
        }

        def board_import(name, *arguments):
            return stand_ins.get(name) or __import__(name, *arguments)

        names = {"const": int, "__builtins__": __builtins__ | {"__import__": board_import}}
        exec(bundle_source(f"earbit_firmware.drivers.nrf.{name}" for name in modules), names)
        return SimpleNamespace(**names)

    def run(self, seconds):
        self.ask(f'emulation SetGlobalQuantum "{max(seconds / 100, 1e-5):.6f}"')
        self.ask(f'emulation RunFor "{seconds:.6f}"')

    def python(self, statement):
        return self.ask(f'python "{statement}"')

    def numbers(self, expression):
        output = self.python(f"print('<' + ' '.join(str(int(n)) for n in {expression}) + '>')")
        return [int(number) for number in re.findall(r"<([-\d ]*)>", output)[-1].split()]

    def sent(self):
        """(channel, bytes from the access address on) of each packet so far."""
        (count,) = self.numbers("[len(sent)]")
        packets = (self.numbers(f"sent[{k}]") for k in range(count))
        return [(channel, bytes(data)) for channel, *data in packets]

    def hear(self, packet):
        self.python(f"radio.ReceiveFrame({_array(packet)}, None)")

    def complaints(self):
        return re.findall(r"\[(?:WARNING|ERROR)\] (.*)", self._log.read_text())

    def __getitem__(self, address):
        if address == self._last_read != RTC1 + 0x504:
            self.run(0.005 if address == PDM_STARTED else 0.0002)
        self._last_read = address
        (value,) = self.numbers(f"[bus.ReadDoubleWord({address})]")
        if value and address in (RADIO_DISABLED, PDM_STARTED):  # DMA has written
            for at, buffer in self._buffers:
                buffer[:] = self.numbers(f"bus.ReadBytes({at}, {len(buffer)})")
        return value - (value >> 31 << 32)

    def __setitem__(self, address, value):
        self._last_read = None
        for at, buffer in self._buffers if address == RADIO_TXEN else ():  # DMA is about to read
            self.python(f"bus.WriteBytes({_array(buffer)}, {at})")
        self.ask(f"sysbus WriteDoubleWord {address:#x} {value & 0xFFFFFFFF:#x}")

    def _address_of(self, buffer):
        self._buffers.append((RAM + SLOT_BYTES * len(self._buffers), buffer))
        return self._buffers[-1][0]
