"""One recording's classes and x, y, z over time, as in Figure 4 of the MSDFnet paper."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from seldbench.events import FRAMES_PER_SECOND, Events
from seldbench.geometry import Floats, Integers, to_vectors
from seldbench.results.charts.chart import GREY, Chart, class_label

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_COLOURS = (
    *("#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2"),
    *("#555555", "#a6a700", "#17becf", "#14247a", "#00664f", "#8b0a50", "#d9a400"),
)
_LINES: dict[str, dict[str, Any]] = {"reference": {"linewidth": 7, "alpha": 0.3}, "prediction": {"linewidth": 2}}
_MOST_NAMED = 40  # classes
_MOST_COLUMNS = 2000  # no picture shows more, so longer recordings are drawn in coarser steps


def timeline(
    title: str,
    classes: Sequence[str],
    prediction: Events,
    reference: Events | None = None,
    *,
    frames: int = 1,
    name: str = "",
) -> Chart:
    """The axis covers at least `frames`."""
    sides = {"prediction": prediction} if reference is None else {"reference": reference, "prediction": prediction}
    present = np.unique(np.concatenate([events.label for events in sides.values()])).tolist()
    frames = max(frames, *(int(events.frame.max(initial=0)) + 1 for events in sides.values()))
    step, named = -(-frames // _MOST_COLUMNS), present[:: len(present) // _MOST_NAMED + 1]
    class_inches = 0.3 + 0.17 * max(len(named), 2)

    def draw(figure: Figure) -> None:
        from matplotlib.lines import Line2D

        panels = figure.subplots(4, sharex=True, height_ratios=[class_inches, 1, 1, 1])
        for side, events in sides.items():
            for row, number in enumerate(present):
                own = events[events.label == number]
                heights = [np.full(len(own), float(row)), *to_vectors(own.azimuth, own.elevation).T]
                for panel, values in zip(panels, heights, strict=True):
                    _dashes(panel, own.frame, values, step, color=_COLOURS[number % len(_COLOURS)], **_LINES[side])
        panels[0].set_yticks(list(map(present.index, named)), [class_label(classes, number) for number in named])
        panels[0].set_ylim(max(len(present), 1) - 0.4, -0.6)
        if not present:
            panels[0].text(0.5, 0.5, "no events", ha="center", va="center", transform=panels[0].transAxes)
        for panel, axis in zip(panels[1:], ("x (front)", "y (left)", "z (up)"), strict=True):
            panel.set(ylim=(-1.15, 1.15), yticks=[-1, 0, 1], ylabel=axis)
        for panel in panels:
            panel.grid(axis="y")
        panels[-1].set(xlim=(0, frames / FRAMES_PER_SECOND), xlabel="seconds")
        keys = [Line2D([], [], color=GREY, **_LINES[side]) for side in sides]
        panels[0].legend(keys, list(sides), loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0)

    caption = "A class has one colour in all panels. Directions are unit vectors."
    return Chart(f"timeline-{name}", title, caption, (10, class_inches + 4), draw)


def _dashes(panel: Axes, frames: Integers, heights: Floats, step: int, **style: Any) -> None:
    """A level line for each run of frames at one height."""
    heights, columns = np.unique(np.column_stack([heights.round(2), frames // step]), axis=0).T
    starts = np.flatnonzero((np.diff(heights, prepend=np.nan) != 0) | (np.diff(columns, prepend=np.nan) != 1))
    ends = np.append(starts, len(columns))[1:] - 1
    breaks = np.full(len(starts), np.nan)
    times = np.column_stack([columns[starts], columns[ends] + 1, breaks]) * step / FRAMES_PER_SECOND
    panel.plot(times.ravel(), heights[starts].repeat(3), solid_capstyle="butt", **style)
