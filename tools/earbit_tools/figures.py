"""Matplotlib figures in one style, drawn without a display and without global state."""

from typing import Any

from earbit.errors import import_extra

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#666666")
MARKERS = "osD^vPX*"


def new_figure(
    rows: int = 1, columns: int = 1, panel_inches: tuple[float, float] = (5.2, 3.9), **shared: Any
) -> tuple[Any, Any]:
    """A figure and its axes, as `Figure.subplots` gives them."""
    width, height = panel_inches
    figure = import_extra("matplotlib.figure", "study").Figure(
        (columns * width, rows * height), dpi=130, layout="constrained"
    )
    axes = figure.subplots(rows, columns, **shared)
    for panel in figure.axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.set_prop_cycle(color=COLOURS)
    return figure, axes


def literal(text: object) -> str:
    """A user's text, kept from being read as a formula or, in a legend, as hidden."""
    text = str(text).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text
