from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from earbit.errors import InputError
from earbit_protocol.detectors import DETECTOR_NAMES
from earbit_tools.figures import check_plot_path
from earbit_tools.options import FILE, OUTPUT_FILE
from earbit_tools.output import format_option, tell, write_records

_EDGE = click.IntRange(0, 8000)


@click.command(context_settings={"show_default": True})
@click.argument("audio", type=FILE)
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
    help="Time to learn the background. A mote takes 10; use less for a short clip.",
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
@click.option("--plot", type=OUTPUT_FILE, help="Draw the rounds in this PNG, SVG or PDF file.")
@format_option
def command(
    audio: Path,
    round_s: float,
    model: Path | None,
    wanted: tuple[str, ...],
    plot: Path | None,
    output_format: str,
    **settings: Any,
) -> None:
    """Run a mote's detector over AUDIO, and print each round's level, threshold, bit and sound.

    The first 10 s are spent learning the background. The bit is empty then, and when the sound is
    silent or clipped, which a mote reports as a fault.
    """
    from earbit.files.audio import stream_audio
    from earbit_tools.listening import plots
    from earbit_tools.listening.rounds import listen

    if any(value != value for value in (round_s, *settings.values())):
        raise click.UsageError("nan is not a usable number")
    if plot:
        check_plot_path(plot)
    settings["detector"] = settings["detector"] or ("classifier" if model else "energy")
    settings["round_ms"] = round(round_s * 1000)
    settings["learning_ms"] = round(settings.pop("learn_s") * 1000)
    if settings["detector"] in ("combined", "classifier"):
        settings["options"] = _classifier_options(model, wanted, settings)
    elif model or wanted:
        raise click.UsageError("--model and --wanted are for the classifier and combined detectors")
    tally: Counter[object] = Counter()
    kept = []

    def counted() -> Iterator[dict[str, Any]]:
        for record in listen(stream_audio(audio), settings):
            tally[record["fault"] or record["bit"]] += 1
            if plot:
                kept.append(record)
            yield record

    write_records(counted(), output_format)
    if not tally:
        raise InputError(f"{audio}: is shorter than one round of {round_s:g} s")
    tell(_summary(tally))
    if plot:
        plots.plot_rounds(kept, round_s, f"{audio.name}: {settings['detector']}", plot)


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


def _summary(tally: Counter[object]) -> str:
    decided = tally[0] + tally[1]
    others = ", ".join(f"{count} {name}" for name, count in tally.items() if name not in (0, 1))
    if not decided:
        advice = " For a short clip, try a lower --learn-s." if tally["learning"] else ""
        return f"No round was decided ({others}).{advice}"
    return f"Fired in {tally[1]} of {decided} rounds ({tally[1] / decided:.1%}); also {others}."
