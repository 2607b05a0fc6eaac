"""`earbit calibrate`: how each mote hears, from rounds with a known source."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from earbit.errors import InputError
from earbit.files.hints import PositionHints
from earbit_tools.options import FILE, OUTPUT_FILE, false_alarm_option, position_options
from earbit_tools.output import format_option, tell, write_records

if TYPE_CHECKING:
    from earbit.calibration import Report


@click.command("calibrate")
@click.argument("positions_path", metavar="POSITIONS", type=FILE)
@click.argument("decisions_path", metavar="DECISIONS", type=FILE)
@click.argument("truth_path", metavar="TRUTH", type=FILE)
@click.option(
    "-o",
    "--output",
    required=True,
    type=OUTPUT_FILE,
    help="The calibration to write, for --calibration.",
)
@false_alarm_option
@format_option
@position_options
def command(
    positions_path: Path,
    decisions_path: Path,
    truth_path: Path,
    output: Path,
    false_alarm_rate: float,
    output_format: str,
    hints: PositionHints,
) -> None:
    """Learn how each mote hears, and report the error on spots left out.

    TRUTH has round,x,y (or round,lat,lon). Only the rounds of DECISIONS for which it gives one
    source are used. Spread the spots over the whole site: 50 help, and 250 help more.
    """
    from earbit.calibration import calibrate, write_calibration
    from earbit.calibration.rounds import known_rounds
    from earbit.files.decisions import read_decisions
    from earbit.files.positions import read_positions
    from earbit.files.truth import read_truth

    if output.exists() and any(map(output.samefile, (positions_path, decisions_path, truth_path))):
        raise InputError(f"{output} is one of the inputs: choose another name for the calibration")
    positions = read_positions(positions_path, hints)
    tell(*positions.notes)
    truth = read_truth(truth_path, positions.frame)
    decisions = read_decisions(decisions_path, positions.ids)
    try:
        bits, sources, details = known_rounds(decisions, truth)
        calibration, report = calibrate(
            positions.xy, bits, sources, false_alarm_rate=false_alarm_rate, **details
        )
    except InputError as error:
        raise InputError(f"{truth_path}: {error}") from error
    write_calibration(output, calibration, positions.ids)
    tell(
        f"Wrote {output} from {report.rounds:,} rounds at {report.spots:,} spots. "
        f"A typical mote heard the source out to {calibration.range_m:,.0f} m.",
        "Errors on spots left out:",
    )
    write_records(_rows(report), output_format)


def _rows(report: "Report") -> Iterator[dict[str, Any]]:
    import numpy as np

    for estimate, errors_m in report.errors_m.items():
        yield {
            "estimate": estimate,
            "rounds": len(errors_m),
            "median_m": round(float(np.median(errors_m)), 1),
            "rms_m": round(float(np.sqrt(np.mean(errors_m**2))), 1),
        }
