"""The charts of a comparison."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from seldbench.errors import InputError
from seldbench.results.charts.chart import BLUE, GREY, ORANGE, Chart, label
from seldbench.results.display import heading, marked_name, shown
from seldbench.results.rows import Group, Row
from seldbench.scoring.scores import HIGHER_IS_BETTER, METRICS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_POINTS = 24
_BACKING = {"facecolor": "white", "linewidth": 0, "pad": 0.5}


def comparison_charts(groups: Iterable[Group]) -> list[Chart]:
    charts = []
    for group in groups:
        charts += [_ablation_chart(group, family) for family in group.ablations()]
        if timed := [row for row in group.rows if row.speed]:
            charts.append(_compute_chart(group, timed[:_MOST_POINTS]))
    if not charts:
        raise InputError("There is nothing to draw: no row has a speed or an ablation. Give runs of `seldbench run`.")
    return charts


def _ablation_chart(group: Group, rows: Sequence[Row]) -> Chart:
    """Figure 5 of the MSDFnet paper. Dots and not bars, since the axes do not start at zero."""

    def draw(figure: Figure) -> None:
        panels = figure.subplots(1, len(METRICS), sharey=True)
        for panel, metric in zip(panels, METRICS, strict=True):
            scale = 100 if metric in HIGHER_IS_BETTER else 1
            panel.axvline(scale * rows[0].metrics[metric], color=GREY, linestyle=":", linewidth=1)
            for place, row in enumerate(rows):
                value, spread = scale * row.metrics[metric], row.spread and scale * row.spread[metric]
                panel.errorbar(value, place, xerr=spread, fmt="o", color=BLUE if place else ORANGE, capsize=2)
                text = shown(metric, row.metrics[metric])
                panel.annotate(
                    text, (value, place), (0, 6), textcoords="offset points", ha="center", size=8, bbox=_BACKING
                )
            panel.set_title(f"{heading(metric)} ({'higher' if scale > 1 else 'lower'} is better)", size=8)
            panel.margins(x=0.25)
            panel.locator_params(axis="x", nbins=3)
        names = [f"{label(row.title)}\n{len(row.seeds)} seed(s)" for row in rows]
        panels[0].set_yticks(range(len(rows)), names)
        panels[0].set_ylim(len(rows) - 0.5, -0.8)
        if any(row.spread for row in rows):
            figure.supxlabel("Means over seeds, ± their standard deviation", size=8)

    name = f"ablations-{rows[0].system}-{_suffix(group)}"
    return Chart(name, group.caption(), "", (10, 1.2 + 0.42 * len(rows)), draw)


def _compute_chart(group: Group, rows: Sequence[Row]) -> Chart:
    speeds = [row.speed for row in rows if row.speed]
    costs = {"GFLOP for 4 s of audio": [speed.gflops for speed in speeds]}
    # Times compare only within one machine.
    if len({row.machine for row in rows}) == 1:
        costs[f"ms for 4 s, from the waveform\n{rows[0].machine}"] = [speed.latency_ms.median for speed in speeds]

    def draw(figure: Figure) -> None:
        from matplotlib.ticker import LogLocator, NullFormatter

        *panels, key = figure.subplots(1, len(costs) + 1, width_ratios=[*[3] * len(costs), 2.2])
        for panel, (name, values) in zip(panels, costs.items(), strict=True):
            for number, (row, cost) in reversed(list(enumerate(zip(rows, values, strict=True), 1))):
                score, spread = row.metrics["SELD"], row.spread and row.spread["SELD"]
                panel.errorbar(cost, score, spread, color=GREY, linewidth=1, zorder=1)
                disc = {"boxstyle": f"circle,pad={0.3 if number < 10 else 0.15}", "fc": BLUE, "ec": "white", "lw": 0.5}
                panel.text(cost, score, str(number), ha="center", va="center", size=7, color="white", bbox=disc)
            panel.set(xlabel=name, ylabel="SELD (lower is better)")
            if 0 < 10 * min(values) < max(values):
                panel.set_xscale("log")
                panel.xaxis.set(
                    major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_formatter=NullFormatter()
                )
            panel.margins(0.08)
            panel.grid()
        names = (label(marked_name(row.title, row.fidelity)) for row in rows)
        key.text(
            0,
            1,
            "\n".join(f"{number}  {name}" for number, name in enumerate(names, 1)),
            va="top",
            size=8,
            linespacing=1.4,
        )
        key.set_axis_off()

    return Chart(f"compute-{_suffix(group)}", group.caption(), "", (10, 4.6), draw)


def _suffix(group: Group) -> str:
    return f"{group.data}-{group.split}-{group.preset}"
