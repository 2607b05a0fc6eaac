from pathlib import Path

import click

from earbit_tools.options import OUTPUT_FILE


@click.command(context_settings={"ignore_unknown_options": True})
@click.option(
    "--port",
    "ports",
    multiple=True,
    help="A real board, whose Earbit files are overwritten. Give an ESP32 first as the gateway.",
)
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
    sound: str | None,
    full: bool,
    junit: Path,
    pytest_arguments: tuple[str, ...],
) -> None:
    """Run the test bench, on emulated boards or on those at --port.

    Other arguments go to pytest: `-k microphone` picks tests by name.
    """
    from earbit_hil.bench.launch import Choices, run_bench

    if sound == "speaker" and not ports:
        raise click.UsageError("emulated boards cannot hear a speaker; give --port")
    choices = Choices(ports, sound or ("inject" if ports else "field"), full)
    raise SystemExit(run_bench(choices, junit, pytest_arguments))
