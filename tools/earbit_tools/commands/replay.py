"""`earbit replay`: recompute stored rounds."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from earbit_tools.options import method_options, site_argument, stretch_options
from earbit_tools.output import format_option, tell, write_records

if TYPE_CHECKING:
    from earbit.model.fixes import Result
    from earbit.model.records import Round
    from earbit.store import Stretch


@click.command("replay")
@site_argument
@stretch_options
@click.option("--repaired", is_flag=True, help="Use the bits as heartbeats later repaired them.")
@method_options
@click.option("--region", "with_region", is_flag=True, help="List each round's region, as ids.")
@format_option
def command(
    site_path: Path,
    stretch: "Stretch",
    repaired: bool,
    method_choices: dict[str, Any],
    with_region: bool,
    output_format: str,
) -> None:
    """Recompute stored rounds, with the positions and settings that were then in force.

    With no other choices the fixes are those that were announced. The store is not changed, and
    the daemon may be running.
    """
    from earbit.site import Site
    from earbit.store import Store
    from earbit.store.replay import replay
    from earbit_tools.running import site_round_columns

    with Store(Site.open(site_path).store_path) as store:
        store.catch_up()
        spans = store.spans(stretch)
        if not spans:
            tell(f"{site_path} has no stored rounds" + " in that stretch" * any(stretch) + ".")
            return
        setups = [store.setup(span.setup_id) for span in spans]
        tracked = method_choices.get("track", any(one.locate_settings["track"] for one in setups))
        columns = site_round_columns(any(one.frame for one in setups), tracked)
        records = _records(replay(store, stretch, method_choices, repaired), with_region)
        write_records(records, output_format, columns + ["region"] * with_region)


def _records(
    rounds: Iterator[tuple["Round", "Result"]], with_region: bool
) -> Iterator[dict[str, Any]]:
    from earbit_tools.running import site_round_record

    for closed, result in rounds:
        record = site_round_record(closed)
        if with_region:
            record["region"] = [closed.setup.ids[mote] for mote in result.region.nonzero()[0]]
        yield record
