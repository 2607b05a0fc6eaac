"""What a user can say about a file of positions where the file itself is not clear."""

from dataclasses import dataclass

COORDINATES = ("metres", "degrees")


@dataclass(frozen=True)
class PositionHints:
    id_column: str | None = None
    x_column: str | None = None
    """Eastward: metres, or with `coordinates="degrees"` the longitude."""
    y_column: str | None = None
    coordinates: str | None = None
    """One of `COORDINATES`."""
    utm_zone: str | None = None
    """Such as 12N, 55H or 36south."""
    crs: str | None = None
    """Any other grid that PROJ knows, such as EPSG:27700."""
    sheet: str | None = None
    allow_far: bool = False
    """Accept a mote that is far from all others."""


NO_HINTS = PositionHints()
