from pathlib import Path

import click

from earbit_tools.output import format_option, write_records

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("model", type=_FILE)
@click.argument("audio", nargs=-1, required=True, type=_FILE)
@format_option
def command(model: Path, audio: tuple[Path, ...], output_format: str) -> None:
    """Give each AUDIO file the most probable label of MODEL.

    The probability is the mean over the file's loud rounds. To see each round, as a mote would,
    use `earbit listen --model`.
    """
    from earbit_tools.detectors.classifying import classify, read_model

    records = classify(read_model(model), audio)
    write_records(records, output_format, ["file", "label", "probability"])
