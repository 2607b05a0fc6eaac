"""The calibration file: JSON, with motes under their ids."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from earbit.errors import InputError
from earbit.files.atomic import write_atomically
from earbit.files.text import read_text
from earbit.inference.likelihood.calibration import Calibration

VERSION = 1

_Length = Annotated[float, Field(gt=1e-9, lt=1e15)]
_Slope = Annotated[float, Field(ge=0.5, le=12)]
_Height = Annotated[float, Field(ge=-10, le=10)]


class _Header(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)
    format: Literal["earbit calibration"]
    version: int


class _Mote(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)
    x: float
    y: float
    range_m: _Length
    slope: _Slope
    shade: list[_Height]


class _File(_Header):
    range_m: _Length
    slope: _Slope
    shade_width_m: _Length
    shade_centres: Annotated[list[tuple[float, float]], Field(max_length=1000)]
    motes: dict[str, _Mote]


def write_calibration(path: str | Path, calibration: Calibration, ids: Sequence[str]) -> None:
    """Save the calibration of the motes with these ids, in its order."""
    columns = (calibration.ranges_m, calibration.slopes, calibration.shade_heights.round(4))
    motes = {
        name: _Mote(x=x, y=y, range_m=range_m, slope=slope, shade=shade.tolist())
        for name, (x, y), range_m, slope, shade in zip(
            ids, calibration.positions, *columns, strict=True
        )
        if np.isfinite(x)
    }
    stored = _File(
        format="earbit calibration",
        version=VERSION,
        range_m=calibration.range_m,
        slope=calibration.slope,
        shade_width_m=calibration.shade_width_m,
        shade_centres=calibration.shade_centres.tolist(),
        motes=motes,
    )
    write_atomically(Path(path), json.dumps(stored.model_dump(), indent=1) + "\n")


def read_calibration(path: str | Path, ids: Sequence[str]) -> Calibration:
    """The calibration in the order of `ids`. A mote that the file lacks gets the typical curve."""
    return parse_calibration(read_text(Path(path)), ids, str(path))


def parse_calibration(text: str, ids: Sequence[str], source: str = "calibration") -> Calibration:
    """As `read_calibration`, from the file's text. `source` names it in errors."""
    stored = _validated(text, source)
    if not any(name in stored.motes for name in ids):
        raise InputError(f"{source} has none of these motes: is it from another site?")
    bump_count = len(stored.shade_centres)
    for name, mote in stored.motes.items():
        if len(mote.shade) != bump_count:
            raise InputError(f"{source}: mote {name!r} must have {bump_count} values of shade")
    typical = _Mote.model_construct(
        x=np.nan, y=np.nan, range_m=stored.range_m, slope=stored.slope, shade=[0] * bump_count
    )
    motes = [stored.motes.get(name, typical) for name in ids]
    return Calibration(
        stored.range_m,
        stored.slope,
        np.array([(mote.x, mote.y) for mote in motes]),
        np.array([mote.range_m for mote in motes]),
        np.array([mote.slope for mote in motes]),
        np.array(stored.shade_centres).reshape(-1, 2),
        stored.shade_width_m,
        np.array([mote.shade for mote in motes]),
    )


def _validated(text: str, source: str) -> _File:
    try:
        if (version := _Header.model_validate_json(text).version) > VERSION:
            raise InputError(
                f"{source} has version {version}, from a newer Earbit: upgrade to use it"
            )
        return _File.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"{part}: " for part in first["loc"])
        raise InputError(
            f"{source} is not a file from `earbit calibrate`: {place}{first['msg']}"
        ) from error
