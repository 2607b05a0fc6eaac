"""The unit file that keeps a site running. See systemd.service(5)."""

from collections.abc import Sequence
from pathlib import Path

from earbit.errors import InputError

_UNIT = """\
[Unit]
Description=Earbit base station: {name}
# No wait for the network or the clock: a site must listen without either.
After=local-fs.target network.target
RequiresMountsFor={folder}
StartLimitIntervalSec=0

[Service]
Type=notify
ExecStart={command}
User={user}
{groups}WatchdogSec=60
TimeoutStartSec=300
TimeoutStopSec=30
Restart=always
RestartSec=5
# The rounds are in the store. Only messages go to the journal.
StandardOutput=null
StandardError=journal
SyslogIdentifier=earbit
UMask=0077
NoNewPrivileges=yes
ProtectSystem=full
ProtectKernelTunables=yes
ProtectControlGroups=yes

[Install]
WantedBy=multi-user.target
"""


def unit_text(
    name: str, folder: Path, command: Sequence[str], user: str, groups: Sequence[str]
) -> str:
    """A system unit that runs `command` for the site in `folder`."""
    program, *arguments = command
    # Variables are expanded in a command's arguments, but not in the program's path.
    words = [_word(program), *(_word(argument.replace("$", "$$")) for argument in arguments)]
    return _UNIT.format(
        name=" ".join(name.replace("\\", " ").split()).replace("%", "%%"),
        folder=_word(str(folder)),
        command=" ".join(words),
        user=user,
        groups=f"SupplementaryGroups={' '.join(groups)}\n" if groups else "",
    )


def _word(text: str) -> str:
    if not text.isprintable():
        raise InputError(f"{text!r} holds a control character, which a unit file cannot take")
    text = text.replace("%", "%%")
    if not set(text) & set(" \"'\\;"):
        return text
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
