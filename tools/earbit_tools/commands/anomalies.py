from collections import Counter
from math import isfinite
from pathlib import Path
from typing import Any

import click

from earbit_tools.figures import check_plot_path
from earbit_tools.options import FILE, OUTPUT_FILE
from earbit_tools.output import format_option, tell, write_records


@click.command(context_settings={"show_default": True})
@click.argument("path", metavar="READINGS", type=FILE)
@click.option("--attributes", required=True, metavar="A,B", help="The columns that hold readings.")
@click.option("--mote-column", metavar="C", help="Says whose reading a row is.")
@click.option("--group-column", metavar="C", help="Motes are neighbours only within a group.")
@click.option("--array-column", metavar="C", help="For sensgru: which of a mote's sensor arrays.")
@click.option(
    "--time-column",
    metavar="C",
    help="Numbers, or dates and times. Without it, the nth rows of all motes are one instant.",
)
@click.option(
    "--method",
    type=click.Choice(["st", "sta", "sensgru"], case_sensitive=False),
    help="st, the default, uses the window's and the neighbours' radii; sta adds the attribute "
    "radius; sensgru, the default with --array-column, has a mote's arrays vote.",
)
@click.option(
    "--window",
    type=click.IntRange(16, 2000),
    default=250,
    metavar="N",
    help="The normal readings remembered.",
)
@click.option(
    "--patience",
    type=click.IntRange(8),
    metavar="N",
    help="After this many outliers, a change is normal. Unset, the window.",
)
@click.option(
    "--margin",
    type=click.FloatRange(0, 6),
    default=2.5,
    metavar="M",
    help="How far outside the radius an outlier is, in standard deviations.",
)
@click.option(
    "--min-change",
    metavar="X,Y",
    help="For each attribute, the least change that matters, in its own unit. Unset or 0, learnt.",
)
@click.option("--plot", type=OUTPUT_FILE, help="Draw the readings in this PNG, SVG or PDF file.")
@format_option
def command(
    path: Path, attributes: str, plot: Path | None, output_format: str, **options: Any
) -> None:
    """Find what is unusual in a table of READINGS, with the quarter-sphere SVM.

    A row is learning, normal, an outlier, or an event: an outlier that most neighbours or arrays
    share. A row with an empty reading has no state.
    """
    from earbit_tools.listening import plots
    from earbit_tools.listening.readings import ROLES, find_anomalies, read_readings

    names = [name.strip() for name in attributes.split(",") if name.strip()]
    columns = {role: name for role in ROLES if (name := options.pop(f"{role}_column"))}
    options["method"] = options["method"] or ("sensgru" if "array" in columns else "st")
    options["min_change"] = _min_changes(options["min_change"], len(names))
    if not isfinite(options["margin"]):
        raise click.UsageError("nan is not a usable number")
    if options["method"] == "sensgru" and "array" not in columns:
        tell("Without --array-column each mote has one array, so no outlier can become an event.")
    if plot:
        check_plot_path(plot)
    readings = read_readings(path, names, columns)
    records = list(find_anomalies(readings, options))
    write_records(records, output_format)
    states = [record["state"] for record in records]
    tell(", ".join(f"{n} {state or 'incomplete'}" for state, n in Counter(states).items()) + ".")
    if plot and not plots.plot_readings(readings, states, plot):
        tell("The plot shows only the first attributes and the motes with most alarms.")


def _min_changes(text: str | None, count: int) -> list[float]:
    if text is None:
        return []
    try:
        changes = [float(part) for part in text.split(",")]
    except ValueError:
        changes = []
    if len(changes) != count or not all(isfinite(change) and change >= 0 for change in changes):
        raise click.UsageError(f"--min-change needs {count} numbers, none negative, with commas")
    return changes
