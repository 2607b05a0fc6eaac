"""A round's result as the record that every output shares, and records as CSV or JSON Lines."""

import csv
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TextIO, cast

from earbit.files.safe_text import for_spreadsheet

if TYPE_CHECKING:
    from earbit.model.fixes import Fix, Result
    from earbit.model.frame import Frame
    from earbit.pipeline import TrackedFix
    from earbit.store import Round, StoredFix

Record = Mapping[str, Any]


def round_record(number: int, result: "Result | Round", frame: "Frame | None") -> dict[str, Any]:
    return {
        "round": number,
        "detected": bool(result.detected),
        "site_noise": bool(result.site_noise),
        "fixes": [fix_record(fix, frame) for fix in result.fixes],
    }


def fix_record(fix: "Fix | StoredFix", frame: "Frame | None") -> dict[str, Any]:
    record = place_record(fix.x, fix.y, frame)
    record["radius_m"] = round(float(fix.radius_m), 3)
    record["outside"] = bool(fix.outside)
    record["bearing_deg"] = fix.bearing_deg and round(fix.bearing_deg, 1)
    if hasattr(fix, "track_id"):
        tracked = cast("TrackedFix", fix)
        record["track"] = tracked.track_id
        record["speed_m_s"] = tracked.speed_m_s and round(tracked.speed_m_s, 3)
        record["heading_deg"] = tracked.heading_deg and round(tracked.heading_deg, 1)
        record["bang"] = tracked.bang
    return record


def place_record(x: float, y: float, frame: "Frame | None") -> dict[str, Any]:
    """`x` and `y`, and `lat` and `lon` if known, each to about a millimetre."""
    x, y = float(x), float(y)
    if frame is None:
        return {"x": round(x, 3), "y": round(y, 3)}
    lat, lon = frame.to_latlon(x, y)
    return {"x": round(x, 3), "y": round(y, 3), "lat": round(lat, 8), "lon": round(lon, 8)}


def place_columns(has_frame: bool) -> list[str]:
    return ["x", "y", "lat", "lon"] if has_frame else ["x", "y"]


def flat_rows(record: Record) -> Iterator[Record]:
    """A round as one row for each fix, or one bare row if it has none. Other records unchanged."""
    fixes = record.get("fixes")
    if not isinstance(fixes, list):
        yield record
        return
    shared = {key: value for key, value in record.items() if key != "fixes"}
    for fix in fixes or [{}]:
        yield {**shared, **fix}


def json_text(value: Any) -> str:
    """Strict JSON: NaN and infinity become null, and numpy's values plain ones."""
    try:
        return _encode(value)
    except ValueError:
        return _encode(_finite(value))


class CsvWriter:
    """Writes the header at once, and keeps text from being taken for a formula."""

    def __init__(self, stream: TextIO, columns: Sequence[str], header: bool = True) -> None:
        self._columns = columns
        self._writer = csv.writer(stream, lineterminator="\n")
        if header:
            self._writer.writerow(map(for_spreadsheet, columns))

    def write(self, row: Record) -> None:
        self._writer.writerow([_csv_cell(row.get(column)) for column in self._columns])


def cell_text(value: Any) -> str:
    """Any value on one line. A missing one is empty."""
    if isinstance(value, str):
        return value
    if isinstance(value, list | tuple) and not any(isinstance(part, Mapping) for part in value):
        return " ".join(map(cell_text, value))
    text = json_text(value)
    return "" if text == "null" else text


def _csv_cell(value: Any) -> Any:
    if value is None or type(value) is int or (type(value) is float and math.isfinite(value)):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    text = cell_text(value)
    if isinstance(value, str | list | tuple):
        # Python's writer leaves a lone carriage return unquoted, and readers end the row there.
        return for_spreadsheet(text.replace("\r\n", "\n").replace("\r", "\n"))
    return text


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _finite(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _finite(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(part) for part in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


_encode = json.JSONEncoder(allow_nan=False, default=_plain).encode
