"""Unmodified mpremote against `earbit emulate`."""

import random
import subprocess
import sys

import pytest

from support.boards import emulated_boards

BUSY = "import time\nwhile True:\n    junk = [0] * 100\n    time.sleep_ms(5)\n"


def mpremote(link, *arguments, cwd=None):
    command = [sys.executable, "-m", "mpremote", "connect", link, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=100, cwd=cwd)


@pytest.fixture(scope="module")
def links(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ports")
    with emulated_boards(folder, "esp32", "nrf52840") as links:
        yield links
    assert not list(folder.iterdir())


@pytest.mark.parametrize(("board", "platform"), [("esp32", "esp32"), ("nrf52840", "nrf")])
def test_mpremote_installs_a_program_and_gets_back_in(links, tmp_path, board, platform):
    blob = random.Random(0).randbytes(3000)
    (tmp_path / "blob").write_bytes(blob)
    (tmp_path / "main.py").write_text(BUSY)
    installed = mpremote(
        links[board], "cp", "blob", "main.py", ":", "+", "reset", "sleep", "1", cwd=tmp_path
    )
    assert installed.returncode == 0, installed.stderr
    code = "import sys; print(sys.platform)"
    again = mpremote(links[board], "exec", code, "+", "cp", ":blob", "back", cwd=tmp_path)
    assert again.stdout.split()[0] == platform
    assert (tmp_path / "back").read_bytes() == blob


def test_mpremote_mounts_a_folder_and_reports_exceptions(links, tmp_path):
    (tmp_path / "broken.py").write_text("print('imported')\n1 / 0")
    result = mpremote(links["esp32"], "mount", tmp_path, "exec", "import broken")
    assert result.returncode == 1
    assert "imported" in result.stdout
    assert "ZeroDivisionError" in result.stdout


def test_boards_must_match_links(cli, tmp_path):
    result = cli("emulate", "--board", "esp32", "--board", "dk", "--link", tmp_path / "port")
    assert result.exit_code == 2
    assert "one for each --link" in result.stderr
