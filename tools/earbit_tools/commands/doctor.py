"""`earbit doctor`: what would keep a site from running."""

from pathlib import Path

import click

from earbit_tools.options import site_argument
from earbit_tools.output import format_option, write_records


@click.command("doctor")
@site_argument
@click.option("--port", "ports", multiple=True, help="Greet this port, in place of the site's.")
@format_option
def command(site_path: Path, ports: tuple[str, ...], output_format: str) -> None:
    """Check the settings, permissions, store, disk, clock, ports and alerts of SITE.

    Run it as the user that runs the daemon. It exits with 1 if it finds a problem.
    """
    from earbit.daemon.admin.doctor import diagnose
    from earbit.errors import EarbitError

    findings = list(diagnose(site_path, ports))
    write_records((finding._asdict() for finding in findings), output_format)
    if failed := dict.fromkeys(one.check for one in findings if one.result == "problem"):
        raise EarbitError(f"something is wrong with: {', '.join(failed)}")
