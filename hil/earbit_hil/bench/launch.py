"""Starts the bench under pytest, and hands it the user's choices."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from earbit.errors import import_extra


@dataclass(frozen=True)
class Choices:
    ports: tuple[str, ...] = ()  # none: emulated boards
    sound: str = "field"  # or "inject" or "speaker"
    full: bool = False
    boards: tuple[str, ...] = ()  # a profile for each port; none: as each reports
    region: str | None = None
    relays: bool = False

    def pytest_configure(self, config: Any) -> None:
        config.earbit_choices = self


def run_bench(choices: Choices, junit: Path, arguments: Sequence[str] = ()) -> int:
    pytest = import_extra("pytest", "hil")
    folder = Path(__file__).parent
    options = ["-v", "-ra", "--tb=short", "--no-header", "-p", "no:cacheprovider"]
    options += ["-c", str(folder / "pytest.toml"), "--rootdir", str(folder), f"--junit-xml={junit}"]
    return int(pytest.main([str(folder), *options, *arguments], plugins=[choices]))
