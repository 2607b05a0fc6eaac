"""What a browser needs to draw a site's motes and rounds."""

from typing import Any

import numpy as np

from earbit.model.layout import Layout
from earbit.model.readings import Readings
from earbit.model.records import Setup

_MIN_REACH_M = 1000.0  # keeps the fit sound on a tiny site, and beyond its motes


def layout_view(setup: Setup) -> dict[str, Any]:
    positions = setup.positions
    motes = [
        {"id": name, "x": x, "y": y}
        for name, (x, y) in zip(setup.ids, positions.round(3).tolist(), strict=True)
    ]
    spread = len(positions) > 1 and np.ptp(positions, axis=0).any()
    return {"motes": motes, "spacing_m": Layout(positions).spacing if spread else 1.0}


def projection_view(setup: Setup) -> dict[str, Any] | None:
    """Latitude and longitude as quadratics in x and y, so that the page needs no projections.

    The terms are 1, u, v, uu, uv, vv for (u, v) = (x, y) - origin. The longitude runs on past 180
    degrees, which keeps a site on that meridian in one piece.
    """
    if setup.frame is None or not setup.ids:
        return None
    origin = setup.positions.mean(axis=0)
    reach = max(np.abs(setup.positions - origin).max(), _MIN_REACH_M)
    u, v = np.mgrid[-1:1:5j, -1:1:5j].reshape(2, -1)
    lat, lon = setup.frame.to_latlon(origin[0] + reach * u, origin[1] + reach * v)
    terms = np.column_stack([np.ones_like(u), u, v, u * u, u * v, v * v])
    fitted = np.linalg.lstsq(terms, np.column_stack([lat, np.unwrap(lon, period=360)]))[0]
    by_lat, by_lon = (fitted.T / reach ** np.array([0, 1, 1, 2, 2, 2])).tolist()
    return {"origin": origin.tolist(), "lat": by_lat, "lon": by_lon}


def bits_text(bits: Readings) -> str:
    """For each mote: 1 fired, 0 quiet, ? unknown or left out."""
    characters = np.select([np.isnan(bits.values), bits.fired], [ord("?"), ord("1")], ord("0"))
    return characters.astype(np.uint8).tobytes().decode()
