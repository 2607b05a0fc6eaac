"""Small files for tests of the readers."""

import json

import pytest


@pytest.fixture
def file(tmp_path):
    """Write text, bytes or JSON data to a file, and return its path."""

    def write(content, name="input.csv"):
        if isinstance(content, dict):
            content = json.dumps(content)
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def json_lines(result):
    assert result.exit_code == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]
