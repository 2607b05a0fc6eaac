"""Ties a site's metres to the globe. pyproj is loaded only when degrees are asked for."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from earbit.errors import InputError
from earbit.model.readings import Floats

_LOCAL = "+proj=aeqd +datum=WGS84"


@dataclass(frozen=True)
class Frame:
    """Says where on Earth a site's (x, y) lie.

    `crs` is a projection that PROJ knows. A surveyor's own grid may be turned, scaled and shifted
    against it: as complex numbers, projected = turn * (x + iy) + shift.
    """

    crs: str
    turn: tuple[float, float] = (1.0, 0.0)
    shift: tuple[float, float] = (0.0, 0.0)

    @classmethod
    def around(cls, lat: ArrayLike, lon: ArrayLike) -> "Frame":
        """Metres east and north of the middle of these points, also across the 180th meridian."""
        middle_lon = np.angle(np.exp(1j * np.radians(lon)).mean(), deg=True)
        middle_lat = np.mean(np.asarray(lat))
        return cls(f"{_LOCAL} +lat_0={middle_lat:.6f} +lon_0={middle_lon:.6f}")

    @classmethod
    def utm(cls, zone: int, south: bool) -> "Frame":
        return cls(f"EPSG:{(32700 if south else 32600) + zone}")

    @classmethod
    def fitted(cls, xy: Floats, lat: ArrayLike, lon: ArrayLike) -> "Frame":
        """The frame that best takes a local grid's (N, 2) points to their known degrees."""
        base = cls.around(lat, lon)
        local = xy[:, 0] + 1j * xy[:, 1]
        east, north = base.to_xy(lat, lon)
        projected = east + 1j * north
        spread = local - local.mean()
        power = np.vdot(spread, spread).real
        turn = complex(np.vdot(spread, projected) / power if power else 1) or 1 + 0j
        shift = complex(projected.mean() - turn * local.mean())
        return cls(base.crs, (turn.real, turn.imag), (shift.real, shift.imag))

    @property
    def is_local(self) -> bool:
        """Whether the projection was made for this site by `around`."""
        return self.crs.startswith(_LOCAL)

    def to_xy(self, lat: ArrayLike, lon: ArrayLike) -> tuple[Any, Any]:
        """Degrees (WGS 84) to the site's x and y. Takes and gives numbers or arrays."""
        east, north = self._transformer.transform(lon, lat)
        local = (np.asarray(east) + 1j * np.asarray(north) - complex(*self.shift)) / complex(
            *self.turn
        )
        return local.real, local.imag

    def to_latlon(self, x: Any, y: Any) -> tuple[Any, Any]:
        """The site's x and y to degrees (WGS 84). Takes and gives numbers or arrays."""
        (cos, sin), (east, north) = self.turn, self.shift
        lon, lat = self._transformer.transform(
            cos * x - sin * y + east, sin * x + cos * y + north, direction="INVERSE"
        )
        return lat, lon

    def __getstate__(self) -> dict[str, Any]:
        return {"crs": self.crs, "turn": self.turn, "shift": self.shift}

    @cached_property
    def _transformer(self) -> Any:
        from pyproj import Transformer
        from pyproj.exceptions import ProjError

        try:
            return Transformer.from_crs("EPSG:4326", self.crs, always_xy=True)
        except ProjError as error:
            raise InputError(f"{self.crs!r} is not a coordinate system that PROJ knows") from error
