"""Every port here is a pty of the test's own. USB is never searched."""

import json
import os
import re
import shutil
import threading
import time

import pytest

from earbit.daemon.admin import port_probe
from earbit.daemon.links import finder
from earbit.daemon.lock import hold_site
from earbit.network import calendar as wallclock
from earbit.network.keyring import Keyring
from earbit_protocol import lines
from support.stage import Stage

pty = pytest.importorskip("pty")


@pytest.fixture
def stage(tmp_path, monkeypatch):
    monkeypatch.setattr(finder, "usb_ports", list)
    monkeypatch.setattr(wallclock, "is_synchronised", lambda: True)
    return Stage(tmp_path)


@pytest.fixture
def doctor(stage, cli):
    """Gives {check: "result: detail ..."} and the exit code."""

    def ask(*ports):
        result = cli("doctor", stage.site.path, "--format=jsonl", *(f"--port={p}" for p in ports))
        findings = {"exit": result.exit_code}
        for row in map(json.loads, result.stdout.splitlines()):
            findings[row["check"]] = findings.get(row["check"], "") + "{result}: {detail}\n".format(
                **row
            )
        return findings

    return ask


@pytest.fixture
def board():
    """Makes a port that gives this answer to whatever it is sent."""
    ends = []

    def answer(master, reply):
        with open(master, "r+b", buffering=0) as stream:  # noqa: PTH123
            try:
                while stream.read(256):
                    stream.write(reply)
            except OSError:
                return

    def make(reply):
        master, port = pty.openpty()
        ends.append(port)
        threading.Thread(target=answer, args=(master, reply), daemon=True).start()
        return os.ttyname(port)

    yield make
    for port in ends:
        os.close(port)


def hello(site_key):
    greeting = lines.Hello("espnow", 6, b"abcdef", Keyring(site_key).site_tag, 1, 0)
    return lines.encode_line(lines.LINE_HELLO, lines.pack_hello(greeting))


def test_a_sound_site_passes(stage, doctor, board):
    stage.sound()
    findings = doctor(board(b"boot text\xff\r\n" + hello(stage.site.read_key())))
    assert findings["exit"] == 0
    assert "is up (espnow, channel 6)" in findings["ports"]
    assert findings["store"].startswith("ok: 4 rounds")
    assert findings["alerts"].startswith("warning: nobody is told")


def test_each_wrong_port_gets_its_own_cause(doctor, board, tmp_path, monkeypatch):
    monkeypatch.setattr(port_probe, "GREETING_S", 1.5)
    findings = doctor(board(hello(bytes(32))), board(b">>> \r\n"), board(b""), tmp_path / "absent")
    causes = "another site", "not as a gateway", "is silent", "No such file"
    assert findings["exit"] == 1
    for line, cause in zip(findings["ports"].splitlines(), causes, strict=True):
        assert line.startswith("problem")
        assert cause in line


def test_no_gateway_at_all_is_a_problem(doctor):
    assert doctor()["ports"].startswith("problem: no gateway was found")


def test_the_ports_of_a_running_daemon_are_left_alone(stage, doctor, board):
    with hold_site(stage.site):
        findings = doctor(board(hello(stage.site.read_key())))
    assert findings["ports"].startswith("problem: the running daemon has no gateway")


def test_one_fault_does_not_hide_the_others(stage, doctor, monkeypatch):
    stage.site.key_path.chmod(0o644)
    monkeypatch.setattr(time, "time", lambda: 1000.0)
    usage = shutil.disk_usage(stage.site.path)._replace(free=10**7)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    findings = doctor()
    assert "problem" in findings["permissions"]
    assert "chmod 600" in findings["permissions"]
    assert findings["clock"].startswith("problem: it is unset")
    assert findings["disk"].startswith("problem: 10 MB free")


def test_a_wrong_setting_and_a_damaged_store_are_named(stage, doctor):
    stage.writer.close()
    stage.site.store_path.write_bytes(b"not a database" * 100)
    assert doctor()["store"].startswith("problem")
    (stage.site.path / "site.toml").write_text("[web]\nprot = 1\n")
    assert "web.prot" in doctor()["settings"]


def test_damage_among_old_rounds_is_found(stage, doctor):
    for _ in range(2000):
        stage.play(commit=False)
    stage.play()
    stage.writer.close()
    with stage.site.store_path.open("r+b") as file:
        file.seek(-3 * 4096, os.SEEK_END)
        file.write(b"\xff" * 4096)
    assert re.match("problem: .*store.sqlite is damaged.*move it", doctor()["store"])


def test_a_zone_far_from_the_site_is_a_problem(stage, doctor):
    zone = '[alerts]\nignore = [{name = "sawmill", x = 0, y = 5e6, radius_m = 80}]\n'
    (stage.site.path / "site.toml").write_text(zone)
    assert "problem: the zone 'sawmill'" in doctor()["settings"]
