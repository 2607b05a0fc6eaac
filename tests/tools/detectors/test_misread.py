"""Every file of the shared folder `misread`, which holds habits of real recorders and programs."""

import pytest
import shapely

from earbit.files.boundary import read_boundary
from earbit.files.positions import read_positions
from earbit_tools.training.index import read_index
from support.files import json_lines


def test_the_files_that_were_misread(cli, shared_data):
    folder = shared_data / "misread"
    names = "hemisphere-columns dms-in-columns datum-column kobo spanish-header wkt sections"
    for name in *(f"{name}.csv" for name in names.split()), "points.gpkg":
        motes = read_positions(folder / name)
        middle = (43.7495, -110.6995) if "datum" in name else (-3.2505, -60.6995)
        assert motes.frame.to_latlon(*motes.xy.mean(axis=0)) == pytest.approx(middle, abs=2e-5)
    plot = read_boundary(folder / "plot-cut-at-180.geojson")
    assert shapely.Polygon(plot.xy).area == pytest.approx(141_600, abs=50)

    for name, start_s in (
        ("20260301_060000T.WAV", 655),
        ("size-stale.wav", 15),
        ("cut-off.flac", 15),
    ):
        rounds = json_lines(cli("listen", folder / name, "--format", "jsonl"))
        assert [r["time_s"] - start_s for r in rounds if r["bit"]] == [0, 1, 2]

    for name in "spans.csv", "raven.txt":
        assert {clip.span_s for clip in read_index(folder / "train" / name)} == {(5, 7)}

    options = (
        "--attributes",
        "temp",
        "--mote-column",
        "mote",
        "--time-column",
        "time",
        "--window",
        50,
    )
    assert "15 event, 1 outlier" in cli("anomalies", folder / "staggered.csv", *options).stderr
    assert "clocks go back" in cli("anomalies", folder / "clocks-go-back.csv", *options).stderr
