from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import click

from earbit_tools.options import FILE
from earbit_tools.output import format_option, tell, write_records


@click.command()
@click.argument("model", type=FILE)
@click.argument("audio", nargs=-1, required=True, type=FILE)
@format_option
def command(model: Path, audio: tuple[Path, ...], output_format: str) -> None:
    """Give each AUDIO file the most probable label of MODEL.

    The probability is the mean over the file's loud rounds. A file has no label if it is silent, or
    more likely none of these. To see each round, as a mote would, use `earbit listen --model`.
    """
    from earbit_tools.listening.classifying import classify, read_model

    sound_model = read_model(model)
    records = _explained(classify(sound_model, audio), sound_model.labels)
    write_records(records, output_format, ["file", "label", "probability", "none_of_these"])


def _explained(records: Iterable[dict[str, Any]], labels: list[str]) -> Iterator[dict[str, Any]]:
    for record in records:
        if record["none_of_these"] is None:
            tell(f"{record['file']} holds only silence.")
        elif record["label"] is None:
            tell(f"{record['file']} is none of these: {', '.join(labels)}.")
        yield record
