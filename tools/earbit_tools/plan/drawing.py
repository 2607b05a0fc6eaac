"""A plan as four maps."""

import math
from typing import Any

import numpy as np

from earbit.model.readings import Floats
from earbit_tools.figures import COLOURS, label_motes, new_figure
from earbit_tools.plan.forecast import firing_share
from earbit_tools.plan.plan import Plan

_CELLS = 3000  # in each map; more are smoother and slower
_SOURCES_PER_PATCH = 30  # the maps are means over about this many simulated sources


def draw(plan: Plan) -> Any:
    ground, forecast = plan.ground, plan.forecast
    width, height = ground.high - ground.low
    figure, panels = new_figure(2, 2, (6, 1 + 4.6 * min(max(height / width, 0.3), 1.3)))
    layout, error, detection, saturation = panels.flat
    lattice = ground.lattice(math.sqrt(width * height / _CELLS))
    points = lattice.reshape(-1, 2)
    patch_m2 = ground.area * _SOURCES_PER_PATCH / len(forecast.sources)
    errors_m, chances = forecast.maps(points, math.sqrt(patch_m2 / (4 * math.pi)))
    shares = firing_share(plan.positions, plan.sound, points)
    worst_m = errors_m[ground.contains(points)].max(initial=forecast.rms_m[0])

    _draw_layout(layout, plan)
    layout.set_title(
        f"{len(plan.positions)} motes, with links of up to {plan.network.reach_m:.0f} m"
    )
    _draw_map(error, plan, lattice, errors_m, "YlOrRd", worst_m, "RMS error (m)")
    error.set_title(f"Expected error: {forecast.rms_m[0]:.3g} m RMS")
    _draw_map(detection, plan, lattice, 100 * chances, "RdYlBu", 100, "Rounds detected (%)")
    detection.set_title(f"Detection: {forecast.detected.mean():.0%} of rounds")
    _draw_map(saturation, plan, lattice, 100 * shares, "Purples", 100, "Motes that fire (%)")
    saturation.set_title(f"Saturation: {plan.saturated:.0%} of the plot")
    figure.legend(
        *layout.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False
    )
    return figure


def _draw_site(axes: Any, plan: Plan) -> Any:
    """Returns the outline, which maps are clipped to."""
    (outline,) = axes.fill(*plan.ground.corners.T, fill=False, linewidth=1, zorder=2)
    size = min(18, 2000 / len(plan.positions))
    dots = {"color": "k", "edgecolors": "w", "linewidths": 0.4, "zorder": 3}
    axes.scatter(*plan.positions.T, s=size, label="Mote", **dots)
    if len(plan.additions):
        axes.scatter(
            *plan.additions.T, s=130, marker="P", label="Next mote", **dots | {"color": COLOURS[2]}
        )
    shown = np.vstack([plan.ground.corners, plan.positions, plan.network.gateways])
    low, high = shown.min(axis=0), shown.max(axis=0)
    xlim, ylim = np.column_stack([low, high]) + np.array([-0.05, 0.05]) * (high - low).max()
    axes.set(xlabel="x (m)", ylabel="y (m)", xlim=xlim, ylim=ylim, aspect="equal")
    axes.ticklabel_format(style="plain", useOffset=False)
    axes.locator_params(nbins=5)
    return outline


def _draw_layout(axes: Any, plan: Plan) -> None:
    _draw_site(axes, plan)
    gateways, relays, _, links, _ = plan.network
    axes.plot(*links.T, color=COLOURS[0], linewidth=0.7, alpha=0.5, zorder=1)
    axes.scatter(*gateways.T, s=70, marker="^", color=COLOURS[0], zorder=4, label="Gateway")
    if len(relays):
        axes.scatter(*relays.T, s=18, marker="s", color=COLOURS[1], zorder=3, label="Added relay")
    label_motes(axes, plan.ids, plan.positions)


def _draw_map(
    axes: Any, plan: Plan, lattice: Floats, values: Floats, colours: str, top: float, label: str
) -> None:
    pitch = np.prod(plan.ground.high - plan.ground.low) ** 0.5 / _CELLS**0.5
    (left, bottom), (right, upper) = lattice[0, 0] - pitch / 2, lattice[-1, -1] + pitch / 2
    image = axes.imshow(
        values.reshape(lattice.shape[:2]),
        colours,
        vmin=0,
        vmax=top,
        origin="lower",
        extent=(left, right, bottom, upper),
        interpolation="bilinear",
    )
    image.set_clip_path(_draw_site(axes, plan))
    axes.figure.colorbar(image, label=label, shrink=0.8)
