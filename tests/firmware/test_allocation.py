import subprocess
from pathlib import Path

import pytest

from earbit.provision import load_profile, mote_files
from earbit.site import Site
from earbit_hil.interpreter import find_micropython, native_arch


@pytest.mark.parametrize("board", ["esp32", "xiao"])
def test_the_work_for_each_audio_block_allocates_nothing(tmp_path, board):
    site = Site.create(tmp_path / "site", ["a"], [(0, 0)], None, {"motes": {"round_s": 10}})
    for name, data in mote_files(site, "a", load_profile(board), native_arch()).items():
        (tmp_path / name).write_bytes(data)
    script = Path(__file__).with_name("locked_heap.py").read_text()
    done = subprocess.run(
        [find_micropython(), "-c", script], cwd=tmp_path, capture_output=True, text=True, timeout=20
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(done.stdout) >= 3 * 16000
