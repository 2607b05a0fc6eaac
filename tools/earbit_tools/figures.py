"""Matplotlib figures in one style, drawn without a display and without global state."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from earbit.errors import InputError

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#666666")
MARKERS = "osD^vPX*"
_LABELLED_UP_TO_MOTES = 60  # the names of more would hide each other
_SUFFIXES = (".png", ".svg", ".pdf")


def new_figure(
    rows: int = 1, columns: int = 1, panel_inches: tuple[float, float] = (5.2, 3.9), **shared: Any
) -> tuple[Any, Any]:
    """A figure and its axes, as `Figure.subplots` gives them."""
    from matplotlib.figure import Figure

    width, height = panel_inches
    figure = Figure((columns * width, rows * height), dpi=130, layout="constrained")
    axes = figure.subplots(rows, columns, **shared)
    for panel in figure.axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.set_prop_cycle(color=COLOURS)
    return figure, axes


def label_motes(axes: Any, ids: Sequence[str], positions: Any) -> None:
    if len(ids) <= _LABELLED_UP_TO_MOTES:
        for name, position in zip(ids, positions, strict=True):
            axes.annotate(literal(name[:12]), position, (3, 3), textcoords="offset points", size=7)


def check_plot_path(path: Path) -> None:
    """Fail before the work, not after it."""
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"{path}: a plot's name must end in {', '.join(_SUFFIXES)}")
    if not path.parent.is_dir():
        raise InputError(f"{path.parent}: no such folder")


def literal(text: object) -> str:
    """A user's text, kept from being read as a formula or, in a legend, as hidden."""
    text = str(text).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text
