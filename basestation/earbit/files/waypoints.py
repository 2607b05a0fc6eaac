"""Writes positions for a GPS, a map or `earbit init`."""

from collections.abc import Sequence
from pathlib import Path

from earbit.errors import InputError
from earbit.files.atomic import atomic_text
from earbit.files.maps.writing import MAP_FORMATS, Feature, Vertex, write_map
from earbit.files.records import CsvWriter, place_columns, place_record
from earbit.model.frame import Frame
from earbit.model.readings import Floats


def check_positions_path(path: Path, frame: Frame | None) -> str:
    """The format that the file's ending asks for, if it can be written."""
    file_format = path.suffix.lower().lstrip(".")
    if file_format not in ("csv", *MAP_FORMATS):
        raise InputError(f"{path}: the name must end in .csv, .{', .'.join(MAP_FORMATS)}")
    if file_format != "csv" and frame is None:
        raise InputError(f"{path} needs latitudes and longitudes, but there are only local metres")
    return file_format


def write_positions(path: str | Path, ids: Sequence[str], xy: Floats, frame: Frame | None) -> None:
    """CSV, GeoJSON, GPX or KML, by the file's ending. `read_positions` reads each back."""
    path = Path(path)
    file_format = check_positions_path(path, frame)
    rows = [{"id": i, **place_record(x, y, frame)} for i, (x, y) in zip(ids, xy, strict=True)]
    with atomic_text(path) as stream:
        if file_format == "csv":
            writer = CsvWriter(stream, ["id", *place_columns(frame is not None)])
            for row in rows:
                writer.write(row)
        else:
            points = (Feature(row["id"], [Vertex(row["lat"], row["lon"])], {}) for row in rows)
            write_map(stream, file_format, points, path.stem)
