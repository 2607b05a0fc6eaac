import os
import shutil
import socket
import subprocess

import pytest

from earbit.daemon.notifier import Notifier
from support.stage import Stage

pytestmark = pytest.mark.skipif(not hasattr(socket, "AF_UNIX"), reason="needs Unix sockets")


@pytest.fixture
def manager(tmp_path_factory):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listening:
        listening.bind(str(tmp_path_factory.mktemp("n") / "notify"))
        listening.setblocking(False)
        yield listening


def heard(manager):
    messages = []
    while True:
        try:
            messages.append(manager.recv(4096).decode())
        except BlockingIOError:
            return messages


def test_readiness_watchdog_and_stopping(manager):
    environment = {"NOTIFY_SOCKET": manager.getsockname(), "WATCHDOG_USEC": "60000000"}
    now = 0
    notifier = Notifier(environment, lambda: now)
    notifier.ready()
    for now in range(60):  # noqa: B007
        notifier.alive()
    notifier.stopping()
    ready = "READY=1\nSTATUS=Listening"
    assert heard(manager) == [ready, *["WATCHDOG=1"] * 4, "STOPPING=1"]


def test_the_watchdog_of_another_process_is_not_fed(manager):
    watchdog = {"WATCHDOG_USEC": "1000", "WATCHDOG_PID": str(os.getpid() + 1)}
    Notifier({"NOTIFY_SOCKET": manager.getsockname()} | watchdog).alive()
    assert heard(manager) == []


def test_a_manager_that_does_not_read_never_blocks_the_daemon(manager, caplog):
    notifier = Notifier({"NOTIFY_SOCKET": manager.getsockname()})
    for _ in range(2000):
        notifier.stopping()
    assert "cannot notify systemd" in caplog.text


def test_the_unit_passes_systemds_own_check_with_awkward_names(tmp_path, cli):
    site = Stage(tmp_path / '50% of "$HOME"', name="North\nUser=nobody\\").site
    unit = cli("service", site.path).stdout
    assert "Description=Earbit base station: North User=nobody\n" in unit
    assert f'run "{tmp_path}/50%% of \\"$$HOME\\"/site"\n' in unit
    assert {"Type=notify", "WatchdogSec=60", "Restart=always"} <= set(unit.splitlines())
    if shutil.which("systemd-analyze") is None:
        pytest.skip("systemd is not installed")
    (tmp_path / "earbit.service").write_text(unit)
    command = ["systemd-analyze", "verify", tmp_path / "earbit.service"]
    check = subprocess.run(command, capture_output=True, text=True, check=False)
    assert check.returncode == 0, check.stderr
    assert "earbit.service" not in check.stderr


@pytest.mark.parametrize(
    ("option", "cause"),
    [("--user=no-such-user", "no user"), ("--port=mqtt://a:hush@localhost", "links.ports")],
)
def test_a_unit_that_would_fail_or_leak_is_refused(tmp_path, cli, option, cause):
    result = cli("service", Stage(tmp_path).site.path, option)
    assert (result.exit_code, result.stdout) == (1, "")
    assert cause in result.stderr
