import math
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from earbit.battery import CURRENTS, MODEL_NOTE
from earbit.errors import InputError, import_extra
from earbit.files.hints import PositionHints
from earbit.physics.ground import GROUNDS
from earbit_protocol.radios import RADIOS, LoraProfile, RadioProfile, own_radio
from earbit_protocol.regions import REGIONS
from earbit_tools.options import FILE, OUTPUT_FOLDER, position_options
from earbit_tools.output import format_option, tell, write_records

if TYPE_CHECKING:
    from earbit.model.readings import Floats
    from earbit_tools.studies.land import Land

_DEGREES_WITHIN_M = 50_000  # of the plot; a --post that would lie further is taken as metres


def _number(flag: str, low: float, high: float, text: str, default: float | None = None) -> Any:
    def refuse_nan(context: click.Context, option: click.Parameter, value: float | None) -> Any:
        if value is not None and math.isnan(value):
            raise click.BadParameter("nan is not a number")
        return value

    kind = click.FloatRange(low, high)
    return click.option(
        flag, type=kind, default=default, show_default=True, callback=refuse_nan, help=text
    )


@click.command()
@click.argument("boundary", type=FILE, required=False)
@click.option("--size", metavar="WxH", help="A rectangle in metres, in place of BOUNDARY.")
@click.option("--corner", metavar="LAT,LON", help="The south-west corner of --size, for a GPS.")
@click.option("--source-db", type=float, required=True, help="The source's level at 1 m, dB SPL.")
@click.option("--background-db", type=float, required=True, help="The background, dB SPL.")
@click.option("--motes", type=click.IntRange(3, 1000), help="Place this many motes.")
@_number("--error-m", 0.01, 1e5, "Place as many motes as this RMS error takes.")
@click.option("--positions", type=FILE, help="Judge this layout.")
@click.option("--add", type=click.IntRange(1, 50), help="Motes to add to it.  [default: 1]")
@click.option("--short", is_flag=True, help="The sound lasts one round, as a shot does.")
@click.option(
    "--ground",
    type=click.Choice(list(GROUNDS)),
    default="open",
    show_default=True,
    help="How fast sound and radio fade.",
)
@_number("--exponent", 1, 6, "The sound's attenuation.  [default: 2 in the open, 2.5 in forest]")
@_number("--gain-sd-db", 0, 20, "How much the motes' sensitivities differ.", 3.0)
@_number("--false-alarm-rate", 1e-5, 0.5, "Of one mote, per round.", 0.01)
@click.option("--board", metavar="PROFILE", help="The motes' board, such as xiao-lora.")
@click.option(
    "--chip",
    type=click.Choice(list(CURRENTS)),
    help="Or their chip, with its own radio.  [default: esp32c3]",
)
@click.option(
    "--region",
    type=click.Choice(list(REGIONS), case_sensitive=False),
    default="EU868",
    show_default=True,
    help="Whose law LoRa keeps to.",
)
@click.option("--post", metavar="X,Y", help="Where a gateway must stand: metres, or LAT,LON.")
@_number("--radio-reach-m", 1, 1e5, "As measured on the site; normally by a model.")
@_number("--days", 0.01, 3650, "How long the motes must run.", 90)
@_number("--sun-hours", 0.01, 12, "Of full sun on a panel, each day.", 2.0)
@_number("--board-ma", 0, 1000, "What the board draws beside chip and microphone.", 0.0)
@click.option(
    "--runs",
    type=click.IntRange(30, 20_000),
    default=1000,
    show_default=True,
    help="Sources to try.",
)
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Seed of all draws.")
@click.option(
    "-o",
    "--output",
    type=OUTPUT_FOLDER,
    help="Folder for the plan's files.  [default: a new one, plan]",
)
@position_options
@format_option
def command(output: Path | None, output_format: str, **given: Any) -> None:
    """Propose a layout for the plot in BOUNDARY, or judge one. See docs/planning.md.

    Give one of --motes, --error-m and --positions. BOUNDARY is a polygon, a walked track or a
    list of corners, as GeoJSON, KML, GPX, CSV or xlsx.
    """
    _check_choices(given)
    import_extra("matplotlib", "study")
    from earbit_tools.plan.drawing import draw
    from earbit_tools.plan.plan import FILES, make_plan
    from earbit_tools.plan.planner import Planner
    from earbit_tools.plan.radio import RadioPlanner
    from earbit_tools.plan.sound import PlannedSound
    from earbit_tools.plan.supply import Supply
    from earbit_tools.results_folder import check_inputs_are_spared, make_folder

    def pick(*names: str) -> dict[str, Any]:
        return {name: given[name] for name in names}

    ground = GROUNDS[given["ground"]]
    given["exponent"] = given["exponent"] or ground.sound_exponent
    levels = pick("source_db", "background_db", "exponent", "gain_sd_db", "false_alarm_rate")
    sound = PlannedSound(**levels, lasting=not given["short"])
    chip, radio = _hardware(**pick("board", "chip", "region"))
    supply = Supply(chip, **pick("days", "sun_hours", "board_ma"), radio=radio)
    land = _land(**pick("boundary", "size", "corner", "positions", "hints"))
    assert land.ground is not None
    tell(*land.notes)
    post = _post(given["post"], land)
    check_inputs_are_spared(output, FILES, [given["boundary"], given["positions"]])
    planner = Planner(land.ground, sound, given["seed"], given["runs"], tell)
    links = RadioPlanner(radio, ground, given["radio_reach_m"], given["seed"])
    plan = make_plan(planner, land, supply, links, post, **pick("motes", "error_m", "add"))

    folder = make_folder(output, "plan")
    plan.write(folder)
    draw(plan).savefig(folder / "plan.png")
    records = [plan.figures()]
    if output_format == "table":
        records = [{"figure": name, "value": value} for name, value in records[0].items()]
    write_records(records, output_format)
    tell(*plan.advice(), f"The battery figures are {MODEL_NOTE}.", f"Wrote the plan to {folder}")


def _check_choices(given: dict[str, Any]) -> None:
    if sum(given[name] is not None for name in ("motes", "error_m", "positions")) != 1:
        raise click.UsageError("give one of --motes, --error-m and --positions")
    if given["boundary"] and given["size"]:
        raise click.UsageError("give BOUNDARY or --size, not both")
    if given["board"] and given["chip"]:
        raise click.UsageError("give --board or --chip, not both")
    if not (given["boundary"] or given["size"] or given["positions"]):
        raise click.UsageError("give a BOUNDARY file, or --size")
    for name, needed in (("corner", "size"), ("add", "positions")):
        if given[name] and not given[needed]:
            raise click.UsageError(f"--{name} goes with --{needed}")


def _hardware(board: str | None, chip: str | None, region: str) -> tuple[str, RadioProfile]:
    from earbit.provision import load_profile

    if board is None:
        return chip or "esp32c3", own_radio(chip or "esp32c3")
    profile = load_profile(board)
    return profile.chip, LoraProfile(region) if profile.sx1262 else RADIOS[profile.radio]


def _post(text: str | None, land: "Land") -> "Floats":
    """One row in the plot's metres, or none."""
    import numpy as np

    if text is None:
        return np.empty((0, 2))
    post = np.array([_numbers(text, ",")])
    if post.size != 2 or not np.isfinite(post).all():
        raise InputError(f"--post must be like 1000,0 in metres, or -3.25,36.7, not {text!r}")
    if land.frame and land.ground and (np.abs(post) <= (90, 180)).all():
        in_metres = np.column_stack(land.frame.to_xy(*post.T))
        if np.abs(in_metres - land.ground.low).max() < _DEGREES_WITHIN_M:
            return in_metres
    return post


def _land(
    boundary: Path | None,
    size: str | None,
    corner: str | None,
    positions: Path | None,
    hints: PositionHints,
) -> "Land":
    import numpy as np

    from earbit.files.maps.points import Points, from_degrees
    from earbit_tools.studies.land import read_land, settle

    if size is None:
        return read_land(positions, boundary, hints)
    sides = _numbers(size, r"[x*×]")  # noqa: RUF001
    if not (1 <= len(sides) <= 2 and all(1 <= side <= 1e5 for side in sides)):
        raise InputError(f"--size must be like 400x250, in metres from 1 to 100000, not {size!r}")
    frame = None
    if corner:
        if len(degrees := _numbers(corner, ",")) != 2:
            raise InputError(f"--corner must be decimal degrees like -3.25,36.7, not {corner!r}")
        lat, lon = np.reshape(degrees, (2, 1))
        frame = from_degrees(lat, lon, lambda _: "--corner").frame
    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * sides
    return settle(Points(corners, frame), f"--size {size}", positions, hints)


def _numbers(text: str, separator: str) -> list[float]:
    try:
        return [float(part) for part in re.split(separator, text.lower())]
    except ValueError:
        return []
