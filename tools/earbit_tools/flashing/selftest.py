"""Runs the firmware's self-test on a board, and puts its findings into words."""

from typing import Any

from earbit.files.audio import SAMPLE_RATE_HZ
from earbit.provision.bundle import script_source
from earbit.provision.remote import Remote
from earbit_protocol.records import FAULT_CLIPPING, FAULT_SILENT

_RATE_TOLERANCE = 0.04  # ticks on an RC oscillator may be 3% out
_LOUDEST_DB = -20  # 100 dB SPL on the usual microphones, which no workbench is


def run_self_test(remote: Remote) -> dict[str, Any]:
    script = script_source("earbit_firmware.mote.selftest")
    findings: dict[str, Any] = remote.evaluate("self_test(make_board)", script)
    return findings


def problems(findings: dict[str, Any]) -> list[str]:
    found = [] if findings["sent"] else ["the radio could not send; check the power supply"]
    if "rate_hz" not in findings:
        return found
    if abs(findings["rate_hz"] / SAMPLE_RATE_HZ - 1) > _RATE_TOLERANCE:
        found.append(f"the microphone gave {findings['rate_hz']} samples a second, not 16000")
    elif findings["faults"] & FAULT_SILENT:
        found.append(
            "the microphone is silent or stuck; check its power, its data line, and that its "
            "L/R or SEL pin is grounded"
        )
    elif findings["faults"] & FAULT_CLIPPING or findings["level_db"] > _LOUDEST_DB:
        found.append(
            f"the microphone reads {findings['level_db']:.0f} dBFS, which is clipping or noise "
            "on its lines; try somewhere quiet, and check its wiring"
        )
    return found
