"""`earbit init`: make a site from a file of positions."""

from pathlib import Path

import click

from earbit.files.hints import PositionHints
from earbit_tools.options import FILE, position_options, site_argument
from earbit_tools.output import tell


@click.command("init")
@site_argument
@click.option(
    "--positions",
    "positions_path",
    type=FILE,
    required=True,
    help="CSV, xlsx, GPX, KML or GeoJSON, in metres, degrees or UTM.",
)
@click.option("--name", help="The site's name in alerts and reports; normally the folder's.")
@click.option("--round-s", type=float, help="The length of a round; normally 1.")
@click.option("--false-alarm-rate", type=float, help="For one mote and round; normally 0.01.")
@position_options
def command(
    site_path: Path,
    positions_path: Path,
    name: str | None,
    hints: PositionHints,
    **mote_settings: float | None,
) -> None:
    """Make the folder SITE, with its settings, its motes and a new key."""
    import numpy as np

    from earbit.files.positions import read_positions
    from earbit.site import Site

    positions = read_positions(positions_path, hints)
    chosen = {"motes": {key: value for key, value in mote_settings.items() if value is not None}}
    named = {"name": name} if name else {}
    site = Site.create(site_path, positions.ids, positions.xy, positions.frame, chosen | named)
    width_m, height_m = np.ptp(positions.xy, axis=0)
    place = "in local metres, so with no map links or map exports"
    if site.frame:
        lat, lon = site.frame.to_latlon(*positions.xy.mean(axis=0))
        place = f"around latitude {lat:.5f}, longitude {lon:.5f}"
    tell(
        *positions.notes,
        f"Made {site_path}: {len(site.motes)} motes on {width_m:.0f} by {height_m:.0f} m, {place}.",
        f"The settings are in {site_path / 'site.toml'}. Back up the folder: it holds the key.",
        f"Next: earbit flash {site_path} --port PORT --gateway, and then --mote ID for each mote.",
    )
