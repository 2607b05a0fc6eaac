from pathlib import Path

import click

from earbit_tools.flashing.roles import gateway_radio, role_options
from earbit_tools.options import site_argument
from earbit_tools.output import RecordWriter, format_option, tell, write_records


@click.command()
@site_argument
@click.option("--port", help="The board's serial port, such as /dev/ttyUSB0.")
@role_options
@click.option("--batch", is_flag=True, help="Flash board after board, until every mote has one.")
@click.option(
    "--board", metavar="PROFILE", help="The board profile.  [default: the site's, or as it reports]"
)
@click.option("--self-test/--no-self-test", default=True, help="Try the microphone and radio.")
@format_option
def command(
    site_path: Path,
    port: str | None,
    mote: str | None,
    gateway: bool,
    radio: str | None,
    batch: bool,
    board: str | None,
    self_test: bool,
    output_format: str,
) -> None:
    """Install the firmware, settings and key on a board that has MicroPython.

    The board may be running. If anything interrupts the flash, run it again.
    """
    if (mote is not None) + gateway + batch != 1:
        raise click.UsageError("give one of --mote ID, --gateway and --batch")
    if port is None and not batch:
        raise click.UsageError("give the board's --port; `mpremote devs` lists them")

    from earbit.provision.remote import Remote
    from earbit.site import Site
    from earbit_tools.flashing.batch import flash_batch
    from earbit_tools.flashing.flasher import COLUMNS, Flasher
    from earbit_tools.flashing.identify import identify

    site = Site.open(site_path)
    radio = gateway_radio(site, board, gateway, radio)
    flasher = Flasher(site, board, self_test, tell)
    if batch:
        writer = RecordWriter(output_format, COLUMNS)
        for record in flash_batch(flasher, port):
            writer.write(record)
    else:
        role = radio or site.roster.mote(str(mote))
        remote = Remote(str(port))
        write_records([flasher.flash(remote, identify(remote), role)], output_format)
