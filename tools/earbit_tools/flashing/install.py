"""Copies files to a board in an order that any interruption leaves safe to repeat."""

from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from earbit.provision.image import CONFIG_FILE, MAIN_FILE, Files
from earbit.provision.remote import BoardError, Remote, exec_for_result
from earbit.site import Site, SiteMote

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
_HELD = f"""
def held():
    try:
        import binascii, hashlib, json
        with open({CONFIG_FILE!r}) as file:
            config = json.load(file)
        digest = hashlib.sha256(config['key'].encode()).digest()
        return int(config['mote']), binascii.hexlify(digest).decode()
    except Exception:  # a blank board, a gateway, or somebody else's file
        return 0, None
"""


def install(remote: Remote, files: Files) -> None:
    """Remove `main.py`, copy and verify the rest, and only then put `main.py` back."""
    body = {name: data for name, data in files.items() if name != MAIN_FILE}
    copy_files(remote, body, removing=_STALE)
    copy_files(remote, {MAIN_FILE: files[MAIN_FILE]})


def copy_files(remote: Remote, files: Files, removing: Iterable[str] = ()) -> None:
    digests = {name: sha256(data).hexdigest() for name, data in files.items()}
    kept = dict.fromkeys(removing) | digests
    commands = [["exec", _TOOLS + _CLEAR.format(list(kept.items()))]]
    with TemporaryDirectory() as folder:  # readable by its owner alone, as the key needs
        for name, data in files.items():
            Path(folder, name).write_bytes(data)
            commands += [["cp", str(Path(folder, name)), f":{name}"], ["exec", "feed()"]]
        commands.append(exec_for_result(f"[digest(name) for name in {list(files)!r}]"))
        found = remote.result(remote.run(*commands, timeout_s=_COPY_S))
    for name, digest in zip(files, found, strict=True):
        if digest != digests[name]:
            raise BoardError(
                f"{name} did not reach the board intact; check the cable and flash again"
            )


def uninstall(remote: Remote) -> None:
    """Leave the board idle, and without keys."""
    copy_files(remote, {}, removing=(CONFIG_FILE, MAIN_FILE))


def mote_held(remote: Remote, site: Site) -> SiteMote | None:
    """The mote whose key is on the board. Only a hash of the key crosses the cable."""
    number, digest = remote.evaluate("held()", _HELD)
    mote = site.roster.by_number.get(number)
    key = site.read_mote_key(mote).hex() if mote else ""
    return mote if sha256(key.encode()).hexdigest() == digest else None
