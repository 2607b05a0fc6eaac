"""`earbit run`: the base-station daemon."""

import logging
from functools import partial
from pathlib import Path

import click

from earbit_tools.options import site_argument
from earbit_tools.output import format_option


@click.command("run")
@site_argument
@click.option(
    "--port",
    "ports",
    multiple=True,
    metavar="PORT",
    help="A gateway's serial port, pyserial URL or mqtt:// address. Give one for each gateway. "
    "Normally those in site.toml, or else any found on USB.",
)
@click.option("--rounds", type=click.IntRange(1), metavar="N", help="Stop after this many rounds.")
@click.option("--no-web", is_flag=True, help="Do not serve the map.")
@click.option("--quiet", "-q", is_flag=True, help="Log only warnings and errors.")
@format_option
def command(
    site_path: Path,
    ports: tuple[str, ...],
    rounds: int | None,
    no_web: bool,
    quiet: bool,
    output_format: str,
) -> None:
    """Listen to a site's gateways: locate, store and announce each round until stopped.

    Changes to site.toml and to the motes are taken up without a restart.
    """
    from earbit.daemon.audience import open_outputs
    from earbit.daemon.service import Daemon
    from earbit.site import Site
    from earbit_tools.running import Printer, logging_to_stderr, stopping_on_signals

    printer = Printer(output_format, lambda: daemon.stop(), rounds)
    outputs = partial(open_outputs, web=not no_web)
    daemon: Daemon = Daemon(Site.open(site_path), ports, [printer], outputs)
    with (
        logging_to_stderr(logging.WARNING if quiet else logging.INFO),
        stopping_on_signals(daemon.stop),
    ):
        daemon.run()
