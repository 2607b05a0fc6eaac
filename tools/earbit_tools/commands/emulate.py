"""`earbit emulate`: blank emulated boards behind serial ports."""

import signal
from pathlib import Path

import click

from earbit_hil.boards.models import ALIASES, BOARD_NAMES

_SPACING_M = 2.0  # as on a workbench, where every board hears the others
_FAST_BYTES_PER_S = 1_000_000  # far above a real link, so that files copy quickly


@click.command()
@click.option(
    "--board",
    "models",
    type=click.Choice([*BOARD_NAMES, *ALIASES]),
    multiple=True,
    default=["esp32"],
    show_default=True,
    help="Give one for all links, or one for each. nrf52840 is the Nano 33, the strictest of them.",
)
@click.option(
    "--link",
    "links",
    type=click.Path(path_type=Path),
    multiple=True,
    required=True,
    help="Where the board's serial port appears. Repeat it for boards that hear each other.",
)
@click.option(
    "--sound",
    type=click.Path(path_type=Path),
    help="An audio file that the boards hear for 10 s in every 30, 30 dB over the background.",
)
@click.option("--fast-link", is_flag=True, help="Do not hold the link to a real board's speed.")
@click.option("--seed", type=click.IntRange(0), default=0, help="Sets board ids, noise and fading.")
def command(
    models: tuple[str, ...], links: tuple[Path, ...], sound: Path | None, fast_link: bool, seed: int
) -> None:
    """Offer blank emulated boards on serial ports, until stopped.

    Use a port as you would a real board's: with mpremote, `earbit flash`, `earbit run` or
    `earbit hil`. The boards' files are gone when this command ends.
    """
    from earbit_hil import sounds
    from earbit_hil.field import Source
    from earbit_hil.world import World

    if len(models) not in (1, len(links)):
        raise click.UsageError("give one --board for all links, or one for each --link")
    wave = sounds.recording(sound) if sound else None
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    with World(seed) as world:
        for index, link in enumerate(links):
            model = models[index % len(models)]
            board = world.add_board(model, position=(index * _SPACING_M, 0), name=str(link))
            if fast_link:
                board.serial.bytes_per_s = _FAST_BYTES_PER_S
        world.run(1)
        if wave is not None:
            source = world.sound.add(Source(wave, (0, 10), world.sound.background_db + 50, 0, 0))

            def play() -> None:
                source.start_s, source.stop_s = world.now_s + 19, world.now_s + 29

            world.every(30, play)
        try:
            for board, link in zip(world.boards, links, strict=True):
                board.serial.open_pty(link)
                click.echo(f"{board.model.machine} at {link}", err=True)
            click.echo("Press Ctrl-C to stop.", err=True)
            with world.real_time() as running:
                while not running.ended.wait(0.5):
                    for board in world.boards:
                        while board.notes:
                            click.echo(f"{board.name}: {board.notes.pop(0)}", err=True)
        except KeyboardInterrupt:
            return
