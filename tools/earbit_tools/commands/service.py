"""`earbit service`: a systemd unit for a site."""

import os
import sys
from pathlib import Path

import click

from earbit.errors import InputError
from earbit_tools.options import site_argument

# Whichever of these exists owns the serial ports.
_SERIAL_GROUPS = ("dialout", "uucp")


@click.command("service")
@site_argument
@click.option("--user", help="Run as this user.  [default: the owner of the site's key]")
@click.option("--port", "ports", multiple=True, help="Passed on to `earbit run`.")
def command(site_path: Path, user: str | None, ports: tuple[str, ...]) -> None:
    """Print a systemd unit that keeps SITE running. To install it:

    \b
      earbit service SITE | sudo tee /etc/systemd/system/earbit.service
      sudo systemctl enable --now earbit
    """
    from earbit.daemon.admin.systemd import unit_text
    from earbit.daemon.links.finder import check_ports
    from earbit.site import Site

    if os.name != "posix":
        raise InputError("systemd units are for Linux")
    import grp

    site = Site.open(site_path)
    if any("@" in port and "://" in port for port in ports):
        raise InputError("all users can read a unit; put a URL with a password in links.ports")
    check_ports(ports)
    folder = site.path.resolve()
    run = [sys.executable, "-m", "earbit_tools", "run", str(folder)]
    run += [f"--port={port if '://' in port else Path(port).absolute()}" for port in ports]
    groups = [group.gr_name for group in grp.getgrall() if group.gr_name in _SERIAL_GROUPS]
    user = _key_owner(site.key_path, user)
    if user == "root":
        click.echo("Note: root owns this site, so the daemon would run as root.", err=True)
    click.echo(unit_text(site.name, folder, run, user, groups), nl=False)


def _key_owner(key: Path, wanted: str | None) -> str:
    """Only the key's owner, or root, can read it."""
    import pwd

    owner = key.stat().st_uid
    try:
        account = pwd.getpwnam(wanted) if wanted else pwd.getpwuid(owner)
    except KeyError:
        raise InputError(f"this host has no user {wanted or owner}") from None
    if account.pw_uid not in (owner, 0):
        raise InputError(f"{wanted} cannot read {key}; run: sudo chown -R {wanted} {key.parent}")
    return account.pw_name
