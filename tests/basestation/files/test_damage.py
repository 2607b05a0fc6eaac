"""However a file is damaged, a reader gives finite numbers or an InputError."""

import io
import random
from contextlib import suppress

import numpy as np
import openpyxl
import pytest

from earbit.errors import InputError
from earbit.files.boundary import read_boundary
from earbit.files.decisions import read_decisions
from earbit.files.positions import read_positions
from earbit.files.truth import read_truth
from earbit.files.waypoints import write_positions
from earbit.model.frame import Frame

TRIALS = 40
FRAME = Frame.around([-3.0], [37.0])
SPLINTERS = [*b'"\n\r,;.-#<>{}[]e09 \0\xff', *b"nan 1e999 null ,,, 1e-400 true".split()]
TABLES = {
    "utm.csv": "id;x;y;zone\na;371296,5;5934638;12U\nb;371335;5934641;12U\nc;371300;5934600;12U\n",
    "dms.csv": "id,lat,lon\na,3 0 1S,37.0\nb,-3.001,37.001\nc,-3.002,E37 0.1\n",
    "bits.csv": "round,mote,bit,offset_db,x,y\n1,a,1,0,5,6\n1,b,0,12,7,8\n2,a,,0,9,1\n",
}


def sample(path):
    if path.name in TABLES:
        return TABLES[path.name].encode()
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in ["id", "x", "y"], ["a", 1, 2], ["b", 30, 4]:
            book.active.append(row)
        book.save(buffer := io.BytesIO())
        return buffer.getvalue()
    write_positions(path, "abc", np.array([[0.0, 0], [50, 0], [0, 50]]), FRAME)
    return path.read_bytes()


def damaged(data, rng):
    for _ in range(rng.randint(1, 3)):
        at, splinter = rng.randrange(len(data) + 1), rng.choice(SPLINTERS)
        splinter = splinter if isinstance(splinter, bytes) else bytes([splinter])
        data = data[:at] + splinter + data[at + rng.choice([0, 1, 1, 4, 30, len(data)]) :]
    return data


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", [*TABLES, "a.csv", "a.gpx", "a.kml", "a.geojson", "a.xlsx"])
def test_damage_never_crashes_a_reader(tmp_path, name):
    path, rng = tmp_path / name, random.Random(name)
    whole = sample(path)
    for _ in range(TRIALS):
        path.write_bytes(damaged(whole, rng))
        for read in read_positions, read_boundary, read_truth:
            with suppress(InputError):
                assert np.isfinite(read(path).xy).all()
        with suppress(InputError):
            assert not np.isinf(read_decisions(path, "ab").bits()).any()
