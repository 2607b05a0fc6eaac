"""The folder into which a study or a plan writes its files."""

import itertools
from collections.abc import Sequence
from pathlib import Path

from earbit.errors import InputError
from earbit.files.atomic import atomic_text
from earbit.files.records import CsvWriter, Record


def new_path(name: str, ending: str = "") -> Path:
    """The first of name, name-2, ... that is free, so that earlier results are kept."""
    names = itertools.chain([name], (f"{name}-{count}" for count in itertools.count(2)))
    return next(path for name in names if not (path := Path(name + ending)).exists())


def make_folder(given: Path | None, name: str) -> Path:
    """The folder given, or a new one."""
    given = given or new_path(name)
    given.mkdir(parents=True, exist_ok=True)
    return given


def check_inputs_are_spared(
    folder: Path | None, names: Sequence[str], inputs: Sequence[Path | None]
) -> None:
    """Refuse a folder in which writing these names would replace one of the inputs."""
    existing = [folder / name for name in names if folder and (folder / name).exists()]
    for path, given in itertools.product(existing, inputs):
        if given and path.samefile(given):
            raise InputError(f"{given} would be overwritten: choose another folder with -o")


def write_table(path: Path, rows: Sequence[Record]) -> None:
    with atomic_text(path) as stream:
        writer = CsvWriter(stream, list(dict.fromkeys(key for row in rows for key in row)))
        for row in rows:
            writer.write(row)
