"""What a study works with: its seed and size, the workers, and the folder for its files."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from earbit.errors import EarbitError, import_extra

Outcome = TypeVar("Outcome")
_CONNECT_TIMEOUT_S = 10  # so that a wrong address fails soon


@dataclass(frozen=True)
class Bench:
    folder: Path
    seed: int = 0
    asked_runs: int | None = None
    jobs: int = 1  # as joblib counts them: -1 is every core
    data: Path | None = None  # a folder of recordings, or of measured links

    def runs(self, default: int) -> int:
        return self.asked_runs or default

    def map(
        self, function: Callable[..., Outcome], tasks: Sequence[tuple[Any, ...]], label: str
    ) -> list[Outcome]:
        """`function(*task)` for each task, in order, on the workers and with a progress bar."""
        joblib = import_extra("joblib", "study")
        parallel = joblib.Parallel(self.jobs if len(tasks) > 1 else 1, return_as="generator")
        outcomes = parallel(joblib.delayed(function)(*task) for task in tasks)
        return list(_with_progress(outcomes, len(tasks), label))

    def save(self, figure: Any, name: str) -> None:
        figure.savefig(self.folder / f"{name}.png")


@contextmanager
def dask_cluster(address: str) -> Iterator[None]:
    """Within this, `Bench.map` runs on the workers of the Dask scheduler at `address`."""
    distributed = import_extra("distributed", "dask")
    joblib = import_extra("joblib", "study")
    try:
        client = distributed.Client(address, timeout=_CONNECT_TIMEOUT_S)
    except (OSError, ValueError) as error:
        raise EarbitError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client, joblib.parallel_config(backend="dask"):
        yield


def _with_progress(outcomes: Iterator[Outcome], total: int, label: str) -> Iterator[Outcome]:
    """A bar on a terminal, and a line at each tenth in a log."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import track

    console = Console(stderr=True)
    if console.is_terminal:
        yield from track(outcomes, escape(label), total, console=console)
        return
    for done, outcome in enumerate(outcomes, 1):
        if 10 * done // total > 10 * (done - 1) // total:
            console.out(f"{label}: {done / total:.0%}", highlight=False)
        yield outcome
