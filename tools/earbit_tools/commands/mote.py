"""`earbit mote`: change a site's motes. A running daemon follows the changes."""

import dataclasses
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from earbit.files.hints import PositionHints
from earbit_tools.options import FILE, Command, position_options, site_argument
from earbit_tools.output import format_option, tell, write_records

if TYPE_CHECKING:
    from earbit.model.frame import Frame
    from earbit.site import Roster, Site
    from earbit.site.roster import Place

ids_argument = click.argument("ids", metavar="ID...", nargs=-1, required=True)


def place_options(function: Command) -> Command:
    """One mote and its place, or a file of them."""
    for decorate in (
        position_options,
        click.option("--positions", "path", type=FILE, help="A file of motes, in place of ID."),
        click.option("--lon", help="Degrees east."),
        click.option("--lat", help="Degrees north."),
        click.option("--y", type=float, help="In the site's metres."),
        click.option("--x", type=float, help="In the site's metres."),
        click.argument("mote_id", metavar="[ID]", required=False),
    ):
        function = decorate(function)
    return function


@click.group("mote")
def command() -> None:
    """Change a site's motes. Stored rounds keep the positions that they had."""


@command.command("list")
@site_argument
@format_option
def list_motes(site_path: Path, output_format: str) -> None:
    """Show the motes, their radio numbers and their positions."""
    from earbit.files.records import place_record

    site = _open(site_path)
    records = (
        mote.model_dump(exclude={"salt"}) | place_record(mote.x, mote.y, site.frame)
        for mote in site.motes
    )
    write_records(records, output_format)


@command.command()
@site_argument
@place_options
def add(site_path: Path, hints: PositionHints, **given: Any) -> None:
    """Add a mote, or all those in a file."""
    from earbit.site.placing import refuse_far

    site = _open(site_path)
    places, frame = _places(site, hints, moving=False, **given)
    refuse_far(site.roster, places, frame, hints.allow_far)
    site.change_motes(lambda roster: roster.added(places).anchored(frame))
    tell(f"Added {_named(places)}. Next: earbit flash {site_path} --port PORT --mote ID")


@command.command()
@site_argument
@place_options
def move(site_path: Path, hints: PositionHints, **given: Any) -> None:
    """Give a mote, or all those in a file, a new position from now on."""
    from earbit.site.placing import refuse_far

    site = _open(site_path)
    # A GPS brings back other waypoints too, from anywhere. Only the motes must be near.
    places, frame = _places(site, dataclasses.replace(hints, allow_far=True), moving=True, **given)
    known = [place for place in places if place[0] in site.roster.by_id] or places
    refuse_far(site.roster, known, frame, hints.allow_far)
    site.change_motes(lambda roster: roster.moved(known).anchored(frame))
    tell(f"Moved {_named(known)}.")
    if len(known) < len(places):
        others = [mote_id for mote_id, _, _ in places if mote_id not in site.roster.by_id]
        tell(f"Passed over, as they are not motes of this site: {', '.join(others)}.")


@command.command()
@site_argument
@ids_argument
def replace(site_path: Path, ids: tuple[str, ...]) -> None:
    """Put a new board in a mote's place. The old board's key is refused for good."""
    _change_each(site_path, ids, lambda roster, mote_id: roster.replaced(mote_id))
    tell(f"Replaced {', '.join(ids)}. Next: earbit flash {site_path} --port PORT --mote ID")


@command.command()
@site_argument
@ids_argument
def disable(site_path: Path, ids: tuple[str, ...]) -> None:
    """Leave a mote out of the fusion. Its bits are still stored."""
    _change_each(site_path, ids, lambda roster, mote_id: roster.switched(mote_id, False))
    tell(f"Disabled {', '.join(ids)}.")


@command.command()
@site_argument
@ids_argument
def enable(site_path: Path, ids: tuple[str, ...]) -> None:
    """Take a disabled mote back into the fusion."""
    _change_each(site_path, ids, lambda roster, mote_id: roster.switched(mote_id, True))
    tell(f"Enabled {', '.join(ids)}.")


@command.command()
@site_argument
@ids_argument
def revoke(site_path: Path, ids: tuple[str, ...]) -> None:
    """Remove a lost or stolen mote, and refuse its key for good."""
    _change_each(site_path, ids, lambda roster, mote_id: roster.revoked(mote_id))
    tell(f"Revoked {', '.join(ids)}.")


@command.command()
@site_argument
@click.argument("mote_id", metavar="ID")
@click.argument("number", type=int)
def adopt(site_path: Path, mote_id: str, number: int) -> None:
    """After a restore, take the unlisted board #NUMBER as this mote's, without flashing it.

    The key that the mote had is refused for good.
    """
    _open(site_path).change_motes(lambda roster: roster.adopting(mote_id, number))
    tell(f"Board #{number} is now {mote_id}.")


@command.command()
@site_argument
def confirm(site_path: Path) -> None:
    """After a restore or a copy, say that the list of motes is up to date.

    That ends the warnings about it, and shuts out the boards that were heard but are not listed.
    """
    site = _open(site_path).change_motes(lambda roster: roster.confirmed())
    tell(f"Confirmed the {len(site.motes)} motes of {site_path}.")


def _open(site_path: Path) -> "Site":
    """No change to the motes needs the settings. The command ends with what is still amiss."""
    from earbit.site import Site

    site = Site.open_despite_settings(site_path)
    context = click.get_current_context()
    context.call_on_close(lambda: tell(*Site.open_despite_settings(site_path).warnings))
    return site


def _change_each(
    site_path: Path, ids: tuple[str, ...], change: Callable[["Roster", str], "Roster"]
) -> None:
    """All of the motes change, or none."""
    _open(site_path).change_motes(lambda roster: reduce(change, dict.fromkeys(ids), roster))


def _places(
    site: "Site",
    hints: PositionHints,
    moving: bool,
    mote_id: str | None,
    path: Path | None,
    **point: Any,
) -> tuple[list["Place"], "Frame | None"]:
    from earbit.site import placing

    given = {key for key, value in point.items() if value is not None}
    frame = site.frame
    if path and not given and mote_id is None:
        places, frame, notes = placing.from_file(site.roster, path, hints, moving)
        tell(*notes)
    elif not path and mote_id is not None and given == {"x", "y"}:
        places = [placing.at_metres(site.roster, mote_id, point["x"], point["y"], hints)]
    elif not path and mote_id is not None and given == {"lat", "lon"}:
        places = [placing.at_degrees(site.roster, mote_id, point["lat"], point["lon"])]
    else:
        raise click.UsageError("give an ID with --x and --y or --lat and --lon; or --positions")
    return places, frame


def _named(places: list["Place"]) -> str:
    mote_id, x, y = places[0]
    return f"{mote_id} at x {x:.1f}, y {y:.1f}" if len(places) == 1 else f"{len(places)} motes"
