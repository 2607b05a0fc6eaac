"""Copies files to a board in an order that any interruption leaves safe to repeat."""

from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from earbit.provision.image import CONFIG_FILE, MAIN_FILE, Files
from earbit.provision.remote import BoardError, Remote, exec_for_result

# Settings that came by radio would override the flashed ones, and a .py shadows its .mpy.
_STALE = (MAIN_FILE, "settings.bin", "earbit.py", "model.bin", "sensors.py", "sensors.mpy")
_COPY_S = 240

_TOOLS = """
import binascii, hashlib, machine, os, sys
def feed():
    if sys.platform.startswith('nrf'):
        machine.mem32[0x40010600] = 0x6E524635
def digest(name):
    feed()
    try:
        with open(name, 'rb') as file:
            total = hashlib.sha256()
            while True:
                chunk = file.read(256)
                if not chunk:
                    return binascii.hexlify(total.digest()).decode()
                total.update(chunk)
    except OSError:
        return None
"""
# Removing first matters: littlefs keeps a file's old blocks until the new ones are whole.
_CLEAR = """
for name, wanted in {!r}:
    if digest(name) not in (None, wanted):
        os.remove(name)
"""


def install(remote: Remote, files: Files) -> None:
    """Remove `main.py`, copy and verify the rest, and only then put `main.py` back."""
    digests = {name: sha256(data).hexdigest() for name, data in files.items()}
    kept = dict.fromkeys(_STALE) | digests | {MAIN_FILE: None}
    body = [name for name in files if name != MAIN_FILE]
    with TemporaryDirectory() as folder:  # readable by its owner alone, as the key needs
        for name, data in files.items():
            Path(folder, name).write_bytes(data)
        for names, clear in (body, _CLEAR.format(list(kept.items()))), ([MAIN_FILE], ""):
            commands = [["exec", _TOOLS + clear]]
            for name in names:
                commands += [["cp", str(Path(folder, name)), f":{name}"], ["exec", "feed()"]]
            commands.append(exec_for_result(f"[digest(name) for name in {names!r}]"))
            found = remote.result(remote.run(*commands, timeout_s=_COPY_S))
            for name, digest in zip(names, found, strict=True):
                if digest != digests[name]:
                    raise BoardError(
                        f"{name} did not reach the board intact; check the cable and flash again"
                    )


def uninstall(remote: Remote) -> None:
    """Leave the board idle, and without keys."""
    remote.run(["rm", f":{MAIN_FILE}", f":{CONFIG_FILE}"])
