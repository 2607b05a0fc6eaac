import subprocess
import sys
from contextlib import contextmanager


@contextmanager
def emulated_boards(folder, *boards):
    """Runs `earbit emulate`, and gives each board's port."""
    links = {board: folder / board for board in boards}
    command = [sys.executable, "-m", "earbit_tools", "emulate", "--fast-link"]
    for board, link in links.items():
        command += ["--board", board, "--link", link]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as emulator:
        try:
            assert any("Ctrl-C" in line for line in emulator.stderr)
            yield links
        finally:
            emulator.terminate()
    assert emulator.returncode == 0
