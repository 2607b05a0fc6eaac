"""The one JSON form of a round, a fix, an incident and a far sound, and records as CSV or JSON."""

import csv
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TextIO

from earbit.files.safe_text import for_spreadsheet
from earbit.files.times import iso_time
from earbit.model.incidents import FarSound, Incident

if TYPE_CHECKING:  # so that `earbit --help` does not wait for numpy
    from earbit.model.fixes import Fix, Result
    from earbit.model.frame import Frame
    from earbit.model.records import Round

Record = Mapping[str, Any]


def round_record(
    number: int, result: "Result | Round", frame: "Frame | None", with_incident: bool = False
) -> dict[str, Any]:
    return {
        "round": number,
        "detected": bool(result.detected),
        "site_noise": bool(result.site_noise),
        "fixes": [fix_record(fix, frame, with_incident) for fix in result.fixes],
    }


def fix_record(fix: "Fix", frame: "Frame | None", with_incident: bool = False) -> dict[str, Any]:
    """A site's fixes always have the fields of a track, and others only if they are tracked."""
    record = place_record(fix.x, fix.y, frame)
    record["radius_m"] = round(float(fix.radius_m), 3)
    record["outside"] = bool(fix.outside)
    record["bearing_deg"] = fix.bearing_deg and round(fix.bearing_deg, 1)
    if fix.round or fix.track_id is not None:
        record["track"] = fix.track_id
        record["speed_m_s"] = fix.speed_m_s and round(fix.speed_m_s, 3)
        record["heading_deg"] = fix.heading_deg and round(fix.heading_deg, 1)
        record["bang"] = fix.bang
    if with_incident:
        record["incident"] = fix.incident
    return record


def incident_record(incident: Incident, frame: "Frame | None") -> dict[str, Any]:
    """Without a person's verdict, which only the map and the export show."""
    return {
        "id": incident.id,
        "open": incident.open,
        "start": iso_time(incident.start),
        "end": iso_time(incident.end),
        "duration_s": round(incident.end - incident.start, 3),
        "first_round": incident.first_round,
        "last_round": incident.last_round,
        **place_record(incident.x, incident.y, frame),
        "radius_m": incident.radius_m and round(incident.radius_m, 3),
        "outside": incident.outside,
        "bearing_deg": incident.bearing_deg and round(incident.bearing_deg, 1),
        "likely_radius_m": incident.likely_radius_m and round(incident.likely_radius_m, 3),
        "bang": incident.bang,
        "wanted": incident.wanted,
        "shots": incident.shots,
    }


def far_sound_record(far: FarSound) -> dict[str, Any]:
    return far._asdict() | {"start": iso_time(far.start), "end": iso_time(far.end)}


def place_record(x: float | None, y: float | None, frame: "Frame | None") -> dict[str, Any]:
    """`x` and `y`, and `lat` and `lon` if known, each to about a millimetre."""
    if x is None or y is None:
        return {"x": None, "y": None}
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
