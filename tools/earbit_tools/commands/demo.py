"""`earbit demo`: the whole chain on emulated motes."""

import tempfile
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import click

from earbit_hil.boards.models import BOARD_NAMES
from earbit_tools.options import FILE, OUTPUT_FOLDER, method_options
from earbit_tools.output import RecordWriter, format_option, tell

_MAX_MOTES = 400  # bounds the host's load: each mote is a process
_COLUMNS = ["round", "fired", "detected", "site_noise", "x", "y", "radius_m", "error_m"]


@click.command()
@click.option(
    "--forest",
    "in_forest",
    is_flag=True,
    help="300 ha of trees, watched from one post through LoRa relays. It takes minutes to start.",
)
@click.option("--motes", type=click.IntRange(4, _MAX_MOTES), help="[default: 49; forest, 60]")
@click.option(
    "--rounds",
    type=click.IntRange(0),
    default=60,
    show_default=True,
    help="How many one-second rounds to show; 0 runs until Ctrl-C.",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="Sets the route, noise and fading.")
@click.option("--sound", type=FILE, help="The source's sound, looped; normally an engine.")
@click.option("--background", type=FILE, help="What all motes hear, each from its own point in it.")
@click.option(
    "--snr-db",
    type=click.FloatRange(-40, 60),
    default=12.0,
    show_default=True,
    help="The source's level over the background's own swells, one mote spacing away.",
)
@click.option(
    "--board",
    type=click.Choice(BOARD_NAMES),
    help="[default: esp32; forest, xiao-lora]",
)
@click.option(
    "--site",
    "site_path",
    type=OUTPUT_FOLDER,
    help="Keep the site in this folder, with truth.csv, for status, replay, export and report.",
)
@click.option("--web/--no-web", default=True, help="Serve the live map, with the truth on it.")
@method_options
@format_option
def command(
    in_forest: bool,
    motes: int | None,
    rounds: int,
    seed: int,
    sound: Path | None,
    background: Path | None,
    snr_db: float,
    board: str | None,
    site_path: Path | None,
    web: bool,
    method_choices: dict[str, Any],
    output_format: str,
) -> None:
    """Follow a moving sound with emulated motes, in real time.

    Each mote and the gateway is a MicroPython process that runs the shipped firmware. The daemon
    is that of `earbit run`, and sees only the gateway's serial port.
    """
    from earbit.provision import load_profile
    from earbit_hil import sounds
    from earbit_hil.world import World
    from earbit_tools.demo.live import DemoRun
    from earbit_tools.demo.scene import DemoScene, make_site
    from earbit_tools.running import interrupted_by_signals, logging_to_stderr

    motes = motes or (60 if in_forest else 49)
    board = board or ("xiao-lora" if in_forest else "esp32")
    if in_forest and not load_profile(board).sx1262:
        raise click.UsageError(f"--forest needs a board with LoRa, which {board} lacks")
    wave = sounds.recording(sound) if sound else sounds.engine(seed)
    ambience = sounds.recording(background) if background else sounds.breeze(seed)
    with ExitStack() as stack:
        stack.enter_context(interrupted_by_signals())
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="earbit-")))
        world = stack.enter_context(World(seed, ground="forest" if in_forest else "open"))
        site = make_site(site_path or scratch / "demo", motes, board, method_choices, in_forest)
        tell(f"Starting {motes} motes, and fast-forwarding while they learn the background.")
        scene = DemoScene(world, site, board, ambience, seed, in_forest)
        if scene.has_relays:
            tell("They also find their routes. For 60 motes that takes a few minutes.")
        scene.learn()
        scene.start_source(wave, snr_db)
        tell("Real time from here. The source is moving, and the motes are joining.")
        if scene.has_relays:
            tell("Rounds come about half a minute late, as they wait for the farthest mote.")
        live = DemoRun(scene, site, scratch / "gateway", web)
        with suppress(KeyboardInterrupt), logging_to_stderr(), live.records() as records:
            writer = None
            for record in islice(records, rounds or None):
                writer = writer or RecordWriter(output_format, _COLUMNS)
                writer.write(record)
        tell(live.summary())
