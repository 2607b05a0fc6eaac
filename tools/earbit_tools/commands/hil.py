from pathlib import Path

import click

from earbit_protocol.regions import REGIONS
from earbit_tools.options import OUTPUT_FILE

_EMULATED_BOARDS = 3  # a gateway, a relay and a mote behind it


@click.command(context_settings={"ignore_unknown_options": True})
@click.option(
    "--port",
    "ports",
    multiple=True,
    help="A real board, whose Earbit files are overwritten. Give the gateway first.",
)
@click.option(
    "--board",
    "boards",
    multiple=True,
    metavar="PROFILE",
    help="The profile of every board, or of each in turn. LoRa boards need it.",
)
@click.option("--region", type=str.upper, help="Whose law LoRa keeps to, such as EU868.")
@click.option("--relays", is_flag=True, help="Let ESP-NOW motes relay, as LoRa motes always do.")
@click.option(
    "--sound",
    type=click.Choice(["inject", "speaker"]),
    help="Replace the microphone's samples, or use this computer's speaker.  "
    "[default: inject; emulated boards hear a sound field]",
)
@click.option("--full", is_flag=True, help="Run the emulated trials at full size, which is slow.")
@click.option(
    "--junit",
    type=OUTPUT_FILE,
    default="earbit-hil.xml",
    show_default=True,
    help="Where the JUnit XML goes.",
)
@click.argument("pytest_arguments", nargs=-1, type=click.UNPROCESSED)
def command(
    ports: tuple[str, ...],
    boards: tuple[str, ...],
    region: str | None,
    relays: bool,
    sound: str | None,
    full: bool,
    junit: Path,
    pytest_arguments: tuple[str, ...],
) -> None:
    """Run the test bench, on emulated boards or on those at --port.

    Other arguments go to pytest: `-k microphone` picks tests by name.
    """
    from earbit.provision import load_profile
    from earbit_hil.bench.launch import Choices, run_bench

    if sound == "speaker" and not ports:
        raise click.UsageError("emulated boards cannot hear a speaker; give --port")
    if len(boards) == 1:
        boards *= len(ports) or _EMULATED_BOARDS
    if ports and boards and len(boards) != len(ports):
        raise click.UsageError("give one --board for all ports, or one for each")
    has_lora = {bool(load_profile(board).sx1262) for board in boards}
    if len(has_lora) > 1:
        raise click.UsageError("test boards with LoRa and boards without it in separate runs")
    if any(has_lora) and region not in REGIONS:
        raise click.UsageError(f"LoRa needs --region, one of {', '.join(REGIONS)}")
    sound = sound or ("inject" if ports else "field")
    choices = Choices(ports, sound, full, boards, region if any(has_lora) else None, relays)
    raise SystemExit(run_bench(choices, junit, pytest_arguments))
