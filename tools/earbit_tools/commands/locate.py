"""`earbit locate`: recorded bits to fixes."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from earbit.files.hints import PositionHints
from earbit_tools.options import (
    FILE,
    POSITIVE,
    false_alarm_option,
    method_options,
    position_options,
)
from earbit_tools.output import format_option, round_columns, tell, write_records

if TYPE_CHECKING:
    from earbit.files.decisions import Decisions
    from earbit.files.positions import Positions
    from earbit.pipeline import Pipeline


@click.command("locate")
@click.argument("positions_path", metavar="POSITIONS", type=FILE)
@click.argument("decisions_path", metavar="DECISIONS", type=FILE)
@false_alarm_option
@click.option(
    "--round-s",
    type=POSITIVE,
    default=1.0,
    show_default=True,
    metavar="S",
    help="The length of a round, in seconds.",
)
@click.option("--only-firings", is_flag=True, help="A mote with no row in a round was quiet.")
@method_options
@click.option("--region", "with_region", is_flag=True, help="List each round's region, as ids.")
@click.option("--truth", "truth_path", type=FILE, help="round,x,y: report each fix's error.")
@format_option
@position_options
def command(
    positions_path: Path,
    decisions_path: Path,
    false_alarm_rate: float,
    round_s: float,
    only_firings: bool,
    method_choices: dict[str, Any],
    with_region: bool,
    truth_path: Path | None,
    output_format: str,
    hints: PositionHints,
) -> None:
    """Turn recorded bits into fixes, in the frame of POSITIONS.

    POSITIONS has id,x,y in metres or id,lat,lon, or is a map file. DECISIONS has round,mote,bit,
    and perhaps level_db, onset_s and sound; a missing row means unknown. Without --track, each
    round is placed on its own.
    """
    from earbit.files.decisions import read_decisions
    from earbit.files.positions import read_positions
    from earbit.files.truth import Score, read_truth

    positions = read_positions(positions_path, hints)
    tell(*positions.notes)
    pipeline = _pipeline(
        positions, false_alarm_rate=false_alarm_rate, round_s=round_s, **method_choices
    )
    score = Score(read_truth(truth_path, positions.frame)) if truth_path else None
    decisions = read_decisions(decisions_path, positions.ids, only_firings)
    tell(*decisions.notes)
    records = _records(pipeline, positions, decisions, with_region)
    columns = round_columns(positions.frame is not None, pipeline.track)
    columns += ["error_m"] * bool(score) + ["region"] * with_region
    write_records(map(score.mark, records) if score else records, output_format, columns)
    if score:
        tell(score.summary())


def _pipeline(
    positions: "Positions",
    track: bool = False,
    assume_source: bool = False,
    calibration: Path | None = None,
    **choices: Any,
) -> "Pipeline":
    from earbit.locator import Locator
    from earbit.pipeline import Pipeline

    if calibration:
        from earbit.calibration import read_calibration

        choices["calibration"] = read_calibration(calibration, positions.ids)
    return Pipeline(Locator(positions.xy, assume_source=assume_source, **choices), track=track)


def _records(
    pipeline: "Pipeline", positions: "Positions", decisions: "Decisions", with_region: bool
) -> Iterator[dict[str, Any]]:
    from earbit.files.records import round_record

    for result in pipeline.run(decisions.readings()):
        record = round_record(result.round or 0, result, positions.frame)
        if with_region:
            record["region"] = [positions.ids[mote] for mote in result.region.nonzero()[0]]
        yield record
