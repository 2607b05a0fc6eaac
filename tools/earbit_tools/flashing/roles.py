"""The options by which `flash` and `firmware` are told what a board is to be."""

from collections.abc import Callable

import click

from earbit_protocol.radios import RADIO_NAMES


def role_options(function: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option(
            "--radio",
            type=click.Choice(RADIO_NAMES),
            help="A gateway's radio: espnow for ESP32 motes (the default), ble for nRF52840.",
        ),
        click.option("--gateway", is_flag=True, help="Make the board a gateway."),
        click.option("--mote", metavar="ID", help="Make the board this mote of the site."),
    ):
        function = option(function)
    return function


def gateway_radio(gateway: bool, radio: str | None) -> str | None:
    """The radio of a gateway, or None for a mote."""
    if radio and not gateway:
        raise click.UsageError("--radio is for --gateway; a mote's chip decides its radio")
    return (radio or RADIO_NAMES[0]) if gateway else None
