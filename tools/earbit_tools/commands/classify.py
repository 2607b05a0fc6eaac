from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from earbit_tools.options import FILE
from earbit_tools.output import format_option, tell, write_records


@click.command()
@click.argument("model", type=FILE)
@click.argument("audio", nargs=-1, required=True, type=FILE)
@click.option("--channel", type=click.IntRange(1), metavar="N", help="Hear this channel alone.")
@format_option
def command(model: Path, audio: tuple[Path, ...], channel: int | None, output_format: str) -> None:
    """Give each AUDIO file the most probable label of MODEL.

    The probability is the mean over the file's loud rounds. A file has no label if it is silent, or
    more likely none of these. To see each round, as a mote would, use `earbit listen --model`.
    """
    from earbit_tools.listening.classifying import classify, read_model

    sound_model = read_model(model)
    unread = []

    def explained() -> Iterator[dict[str, Any]]:
        for record in classify(sound_model, audio, channel, tell):
            if "error" in record:
                unread.append(record["error"])
            elif record["none_of_these"] is None:
                tell(f"{record['file']} holds only silence.")
            elif record["label"] is None:
                tell(f"{record['file']} is none of these: {', '.join(sound_model.labels)}.")
            yield record

    write_records(explained(), output_format, ["file", "label", "probability", "none_of_these"])
    if unread:
        tell(*unread)
        raise click.ClickException(f"{len(unread)} of {len(audio)} files could not be read")
