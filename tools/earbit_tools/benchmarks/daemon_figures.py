"""The row that the daemon's suites report."""

from earbit_tools.benchmarks.timing import Row


def figure(work: str, value: float, least: float | None = None, most: float | None = None) -> Row:
    row: Row = {"work": work, "value": value, "target": None, "met": None}
    if least is not None:
        row |= {"target": f">= {least:g}", "met": bool(value >= least)}
    if most is not None:
        row |= {"target": f"<= {most:g}", "met": bool(value <= most)}
    return row
