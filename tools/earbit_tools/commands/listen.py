from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from earbit.errors import InputError
from earbit_protocol.detectors import DETECTOR_NAMES
from earbit_tools.figures import check_plot_path
from earbit_tools.options import FILE, OUTPUT_FILE
from earbit_tools.output import FORMATS, tell, write_records

_EDGE = click.IntRange(0, 8000)  # up to half of a mote's sample rate


def _channel(text: str) -> int:
    from earbit_tools.listening.recorders import EACH_CHANNEL

    return EACH_CHANNEL if text == "each" else int(click.IntRange(1)(text))


@click.command(context_settings={"show_default": True})
@click.argument("audio", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--detector", type=click.Choice(DETECTOR_NAMES), help="Normally energy.")
@click.option(
    "--false-alarm-rate",
    type=click.FloatRange(1e-5, 0.5),
    default=0.01,
    metavar="P",
    help="The share of quiet rounds in which the mote fires.",
)
@click.option(
    "--round-s", type=click.FloatRange(0.1, 60), default=1.0, metavar="S", help="A round's length."
)
@click.option(
    "--learn-s",
    type=click.FloatRange(0.2, 60),
    default=10.0,
    metavar="S",
    help="Time to learn the background. A mote takes 10.",
)
@click.option(
    "--margin-db",
    type=click.FloatRange(-63, 63),
    default=0.0,
    metavar="DB",
    help="Raises the threshold.",
)
@click.option(
    "--band-low-hz",
    type=_EDGE,
    default=0,
    metavar="HZ",
    help="Shed sound below this; try 200 against wind.",
)
@click.option("--band-high-hz", type=_EDGE, default=0, metavar="HZ", help="Shed sound above this.")
@click.option(
    "--model", type=FILE, help="A model from `earbit train`; normally the chainsaw model."
)
@click.option("--wanted", multiple=True, metavar="LABEL", help="For the classifier: what fires.")
@click.option(
    "--min-probability",
    type=click.FloatRange(0, 1),
    default=0.5,
    metavar="P",
    help="For the classifier: how probable that must be.",
)
@click.option(
    "--channel",
    type=_channel,
    metavar="N|each",
    help="Hear this channel, counted from 1, or take each for a mote. Unset, their average.",
)
@click.option(
    "--look-ahead/--no-look-ahead",
    default=None,
    help="Learn from the calm parts of the first minute, and decide from the first round. "
    "Unset, this is done for several recordings, and for one that learning would use up.",
)
@click.option(
    "--positions",
    "positions_path",
    type=FILE,
    help="Look for the ids of these motes in the recordings' folders and names.",
)
@click.option("--id-column", metavar="NAME", help="The column of --positions with the ids.")
@click.option("-o", "--output", type=OUTPUT_FILE, help="Write to this file, normally as CSV.")
@click.option("--plot", type=OUTPUT_FILE, help="Draw the rounds in this PNG, SVG or PDF file.")
@click.option(
    "--format",
    "output_format",
    type=click.Choice(FORMATS),
    help="How results are printed. Unset, a table for one recording and CSV for several.",
)
def command(
    audio: tuple[Path, ...],
    channel: int | None,
    look_ahead: bool | None,
    positions_path: Path | None,
    id_column: str | None,
    output: Path | None,
    plot: Path | None,
    output_format: str | None,
    **options: Any,
) -> None:
    """Run a mote's detector over AUDIO, and print each round's level, threshold, bit and details.

    The first 10 s are spent learning the background. The bit is empty then, and when the sound is
    silent or clipped, which a mote reports as a fault.

    Several synchronised recordings, or folders of them, give a DECISIONS file for `earbit locate
    --track`. Each recorder is a mote, named after its folder or its files. Start times come from
    the files' names or headers; files without any are taken to start together.
    """
    from earbit.files.atomic import atomic_text
    from earbit.files.audio.decoders import SUFFIXES
    from earbit_tools.listening import decisions, plots, runs
    from earbit_tools.listening.recorders import EACH_CHANNEL

    several = len(audio) > 1 or audio[0].is_dir() or channel == EACH_CHANNEL or positions_path
    if plot and several:
        raise click.UsageError("--plot draws one recording")
    if output and (output.suffix.lower() in SUFFIXES or output == positions_path):
        raise click.UsageError(f"{output} may be an input; give the output another name")
    if plot:
        check_plot_path(plot)
    settings = _settings(**options)
    summary: list[str] = []
    if several:
        ids = _ids(positions_path, id_column)
        records = runs.of_several(audio, channel, look_ahead, ids, settings, summary.append)
    else:
        records = runs.of_one(audio[0], channel, look_ahead, settings, summary.append)
    if plot:
        records = list(records)
    with atomic_text(output) if output else nullcontext() as stream:
        output_format = output_format or ("csv" if several or output else "table")
        write_records(records, output_format, decisions.COLUMNS if several else None, stream)
    tell(*summary)
    if plot:
        title = f"{audio[0].name}: {settings['detector']}"
        plots.plot_rounds(list(records), settings["round_ms"] / 1000, title, plot)


def _ids(path: Path | None, id_column: str | None) -> list[str] | None:
    from earbit.files.hints import PositionHints
    from earbit.files.positions import read_positions

    hints = PositionHints(id_column=id_column, allow_far=True)
    return read_positions(path, hints).ids if path else None


def _settings(
    round_s: float, learn_s: float, model: Path | None, wanted: tuple[str, ...], **settings: Any
) -> dict[str, Any]:
    """Those of `make_detector`."""
    if any(value != value for value in (round_s, learn_s, *settings.values())):
        raise click.UsageError("nan is not a usable number")
    settings["detector"] = settings["detector"] or ("classifier" if model else "energy")
    settings |= {"round_ms": round(round_s * 1000), "learning_ms": round(learn_s * 1000)}
    if settings["detector"] in ("combined", "classifier"):
        settings["options"] = _classifier_options(model, wanted, settings)
    elif model or wanted:
        raise click.UsageError("--model and --wanted are for the classifier and combined detectors")
    return settings


def _classifier_options(
    model: Path | None, wanted: tuple[str, ...], settings: dict[str, Any]
) -> dict[str, Any]:
    from earbit.provision.extras import CHAINSAW_MODEL, check_round_length
    from earbit_tools.listening.classifying import read_model

    path = model or CHAINSAW_MODEL
    header = read_model(path).header
    try:
        check_round_length(header, settings["round_ms"])
    except ValueError as error:
        if model or settings["detector"] == "classifier":
            raise InputError(f"{path}: {error}") from error
        tell(f"No round is classified, as on a mote: {error}.")
    return {"model": str(path), "wanted": list(wanted)}
