import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from earbit.errors import EarbitError
from earbit_hil.runtime import interpreter
from earbit_hil.runtime.interpreter import find_micropython


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def test_the_interpreter_is_micropython():
    code = "import sys; print(sys.implementation.name)"
    assert subprocess.check_output([find_micropython(), "-c", code]) == b"micropython\n"


def test_the_environment_overrides_it(tmp_path, monkeypatch):
    mine = script(tmp_path / "mine", f'exec {find_micropython()} "$@"')
    monkeypatch.setenv("MICROPYTHON", str(mine))
    assert find_micropython() == mine


@pytest.mark.parametrize(
    ("body", "complaint"),
    [("echo MicroPython 1 25", "version 1.25"), ("exit 1", "not a suitable"), (None, "not run")],
)
def test_an_unsuitable_override_is_refused(tmp_path, monkeypatch, body, complaint):
    if body:
        script(tmp_path / "other", body)
    monkeypatch.setenv("MICROPYTHON", str(tmp_path / "other"))
    with pytest.raises(EarbitError, match=complaint):
        find_micropython()


def test_concurrent_first_uses_install_once_and_mend_a_broken_install(tmp_path, monkeypatch):
    installs = []

    def install(prefix):
        (prefix / "bin").mkdir(exist_ok=True)
        (prefix / "bin" / "micropython").touch()
        installs.append(prefix)
        if len(installs) == 1:
            raise KeyboardInterrupt
        time.sleep(0.05)  # the others arrive meanwhile

    monkeypatch.delenv("MICROPYTHON", raising=False)
    monkeypatch.setattr(interpreter, "user_cache_path", lambda name: tmp_path)
    monkeypatch.setattr(interpreter, "_install", install)
    with pytest.raises(KeyboardInterrupt):
        find_micropython()
    with ThreadPoolExecutor(4) as pool:
        found = set(pool.map(lambda _: find_micropython(), range(4)))
    assert len(installs) == 2
    assert len(found) == 1
