"""`earbit bench`: time Earbit against its peers."""

from collections.abc import Iterator
from typing import Any

import click

from earbit import registry
from earbit.errors import EarbitError
from earbit_tools.benchmarks import OFFLINE, QUICK, SUITES
from earbit_tools.output import format_option, tell, write_records


@click.command("bench")
@click.argument("suites", nargs=-1, type=click.Choice(list(SUITES)))
@click.option("--all", "run_all", is_flag=True, help=f"Run {', '.join(OFFLINE)}: a few minutes.")
@format_option
def command(suites: tuple[str, ...], run_all: bool, output_format: str) -> None:
    """Time Earbit against its peers, on the same bits, and check that the answers agree.

    Without arguments, run the quick suite, `core`. Times are wall-clock: use an idle machine.
    """
    from earbit_tools.benchmarks.timing import describe_machine

    tell(describe_machine())
    chosen = dict.fromkeys([*(OFFLINE if run_all else ()), *suites] or QUICK)
    records: list[dict[str, Any]] = []
    for suite in chosen:
        click.echo(f"{suite} ", nl=False, err=True)
        rows = list(_with_progress(registry.load("suite", SUITES, suite)()))
        records += [{"suite": suite, **row} for row in rows]
        if output_format == "table":
            write_records(rows, output_format)
    if output_format != "table":
        write_records(records, output_format)
    if not (suites or run_all):
        tell("For 10,000 motes, whole commands and memory, run: earbit bench --all")
    if wrong := [record["work"] for record in records if record.get("agrees") is False]:
        raise EarbitError(f"Earbit and its peer gave different answers: {'; '.join(wrong)}")


def _with_progress(rows: Iterator[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """A dot for each row. A spinner's thread would compete with what is being timed."""
    for row in rows:
        click.echo(".", nl=False, err=True)
        yield row
    click.echo(err=True)
