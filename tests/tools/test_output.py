import csv
import io
import json

import numpy as np
import pytest

from earbit.files.safe_text import from_spreadsheet
from earbit_tools.output import RecordWriter, write_records

ROUNDS = [
    {"round": 1, "detected": False, "fixes": []},
    {"round": 2, "detected": True, "fixes": [{"x": -1.25}, {"x": 30.0}]},
]


def printed(records, output_format):
    write_records(records, output_format, stream=(stream := io.StringIO()))
    return stream.getvalue()


def test_a_round_is_one_json_line_or_a_row_for_each_fix():
    assert [json.loads(line) for line in printed(ROUNDS, "jsonl").splitlines()] == ROUNDS
    assert printed(ROUNDS, "csv") == "round,detected,x\n1,false,\n2,true,-1.25\n2,true,30.0\n"
    assert printed(ROUNDS, "table").splitlines() == [
        "round  detected     x",
        "    1        no     -",
        "    2       yes  -1.2",
        "    2       yes  30.0",
    ]


def test_json_is_strict_whatever_numpy_hands_in():
    record = {"a": np.float32("nan"), "b": np.array([1, np.inf]), "c": np.bool_(True)}
    assert printed([record], "jsonl") == '{"a": null, "b": [1.0, null], "c": true}\n'


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "'=1"])
def test_text_is_no_formula_in_a_spreadsheet_and_reads_back(text):
    _, (cell,) = csv.reader(io.StringIO(printed([{"id": text}], "csv")))
    assert cell == "'" + text
    assert from_spreadsheet(cell) == text


def test_text_cannot_start_a_new_row_or_command_the_terminal():
    record = {"id": "a\r=1\x1b[2J\u202e"}
    assert len(list(csv.reader(io.StringIO(printed([record], "csv"), newline="")))) == 2
    assert printed([record], "table").splitlines()[1] == r"a\r=1\x1b[2J\u202e"


def test_a_live_record_is_flushed_at_once():
    pipe = io.BytesIO()
    writer = RecordWriter("csv", ["round"], io.TextIOWrapper(pipe))
    writer.write(ROUNDS[0])
    assert pipe.getvalue() == b"round\n1\n"
