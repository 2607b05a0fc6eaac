"""A real Mosquitto on loopback. Import the fixture: `from support.broker import broker`."""

import os
import shutil
import socket
import subprocess

import pytest

from support.waiting import wait_until


class Broker:
    def __init__(self, program, folder):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"mqtt://127.0.0.1:{self.port}"
        settings = folder / "mosquitto.conf"
        settings.write_text(
            f"listener {self.port} 127.0.0.1\nallow_anonymous true\nset_tcp_nodelay true\n"
        )
        self._command = [program, "-c", settings]
        self._process = None

    def start(self):
        """Start with nothing retained, on the same port each time."""
        self._process = subprocess.Popen(self._command, stderr=subprocess.DEVNULL)
        wait_until(self._answers)

    def stop(self):
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None

    def _answers(self):
        assert self._process.poll() is None, "Mosquitto ended at start-up"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@pytest.fixture
def broker(tmp_path):
    program = shutil.which("mosquitto", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))
    if program is None:
        pytest.skip("Mosquitto is not installed")
    running = Broker(program, tmp_path)
    running.start()
    yield running
    running.stop()
