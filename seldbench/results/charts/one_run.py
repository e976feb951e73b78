"""The charts of a run's report."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from seldbench.geometry import Integers
from seldbench.results.charts.chart import BLUE, GREY, ORANGE, Chart, class_label
from seldbench.results.diagnosis import CONFUSED_WITHIN, SECTOR_DEGREES, Sector
from seldbench.results.display import heading
from seldbench.results.record import StageHistory
from seldbench.scoring.counting import THRESHOLD_DEGREES

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PALE_BLUE = "#b5cfe6"
_MOST_CLASSES = 24
_MOST_MARKERS = 40


def class_chart(by_class: Mapping[int, Mapping[str, Any]], classes: Sequence[str]) -> Chart:
    present = [number for number, row in by_class.items() if row["N_ref"]]
    shown = sorted(present, key=lambda number: by_class[number]["F"])[:_MOST_CLASSES]

    def draw(figure: Figure) -> None:
        panel, rows = figure.subplots(), np.arange(len(shown))
        for metric, offset, colour in (("F", -0.2, BLUE), ("LR", 0.2, _PALE_BLUE)):
            shares = [100 * by_class[number][metric] for number in shown]
            panel.barh(rows + offset, shares, 0.4, color=colour, label=heading(metric))
        panel.set_yticks(rows, [class_label(classes, number) for number in shown])
        panel.set(xlim=(0, 100), ylim=(len(shown) - 0.4, -0.6), xlabel="%")
        panel.grid(axis="x")
        figure.legend(loc="outside lower center", ncols=2)

    caption = "The gap between the two bars is mostly sound that was named rightly and placed wrongly."
    title = "Classes, worst first" if len(shown) == len(present) else f"The worst {len(shown)} classes"
    return Chart("classes", title, caption, (5.2, 1.3 + 0.22 * len(shown)), draw)


def confusion_chart(confusions: Integers, classes: Sequence[str]) -> Chart:
    """Of very many classes, those with the most errors."""
    involved = (confusions.sum(0) + confusions.sum(1))[:-1]
    worst = np.argsort(2 * confusions.diagonal()[:-1] - involved, kind="stable")
    shown = sorted(worst[involved[worst] > 0][:_MOST_CLASSES].tolist())
    names, kept = [class_label(classes, number) for number in shown], [*shown, len(classes)]
    totals = np.tile(confusions.sum(1, keepdims=True), len(confusions))
    totals[-1] = confusions.sum(0)
    percent = (100 * confusions / totals.clip(min=1))[np.ix_(kept, kept)]

    def draw(figure: Figure) -> None:
        panel = figure.subplots()
        panel.imshow(percent**0.5, cmap="Blues", vmin=0, vmax=10, aspect="auto")
        for row, column in np.argwhere(percent >= 0.5):
            colour = "white" if percent[row, column] > 35 else "black"
            panel.text(column, row, f"{percent[row, column]:.0f}", ha="center", va="center", size=7, color=colour)
        panel.set_xticks(range(len(kept)), [*names, "(missed)"], rotation=50, ha="right", rotation_mode="anchor")
        panel.set_yticks(range(len(kept)), [*names, "(false alarm)"])
        panel.set(xlabel="prediction", ylabel="reference")
        panel.spines[:].set_visible(False)

    caption = (
        "Percent of each class's reference frames; in the last row, of its predicted ones. In each frame, sources of "
        f"one class are paired first. Those left over are a confusion if they lie within {CONFUSED_WITHIN}°."
    )
    side = max(5.2, 2 + 0.22 * len(kept))
    return Chart("confusions", "What each class was taken for", caption, (side, side - 0.2), draw)


def direction_chart(angle: str, sectors: Sequence[Sector]) -> Chart:
    width = SECTOR_DEGREES[angle]
    centres = [sector.start + width / 2 for sector in sectors]
    low, median, high = np.array([sector.quartiles or [np.nan] * 3 for sector in sectors]).T

    def draw(figure: Figure) -> None:
        errors, found = figure.subplots(2, sharex=True, height_ratios=[2, 1])
        errors.errorbar(centres, median, [median - low, high - median], fmt="o", color=BLUE, capsize=3)
        errors.axhline(THRESHOLD_DEGREES, color=GREY, linestyle="--", linewidth=1)
        errors.set(ylim=(0, None), ylabel="error (°)")
        found.bar(centres, [100 * each.found / each.references for each in sectors], 0.9 * width, color=_PALE_BLUE)
        ticks = np.arange(sectors[0].start, sectors[-1].start + width + 1, width)
        ticks = ticks[:: 1 + len(ticks) // 10]
        found.set(ylim=(0, 100), ylabel="found (%)", xlabel=f"reference {angle} (°)", xticks=ticks)
        for panel in (errors, found):
            panel.grid(axis="y")

    caption = (
        "The median and quartiles of the angle to a prediction of the same class, and the share of reference frames "
        f"that have one. The dashed line is the {THRESHOLD_DEGREES}° threshold."
    )
    return Chart(f"error-by-{angle}", f"Error by {angle}", caption, (5.2, 3.6), draw)


def learning_chart(stage: str, history: StageHistory, select_by: str) -> Chart:
    steps = [each.step for each in history.checkpoints]
    curves = {"training loss": ([each.loss for each in history.checkpoints], BLUE)}
    if validation := [each.metrics[select_by] for each in history.checkpoints if each.metrics]:
        curves[f"validation {select_by}"] = validation, ORANGE

    def draw(figure: Figure) -> None:
        panels = figure.subplots(len(curves), sharex=True, squeeze=False)[:, 0]
        for panel, (name, (values, colour)) in zip(panels, curves.items(), strict=True):
            panel.plot(steps, values, color=colour, marker="o" if len(steps) <= _MOST_MARKERS else "", markersize=4)
            panel.axvline(history.selected_step, color=GREY, linestyle="--", linewidth=1)
            panel.set_ylabel(name)
            panel.grid(axis="y")
        panels[-1].set(xlim=(0, 1.03 * history.steps), xlabel="step")

    caption = f"The weights of step {history.selected_step:,} were kept. Each loss is the mean since the point before."
    caption += " Another run trained this stage." * history.reused
    return Chart(f"learning-{stage}", f"Training of the {stage} stage", caption, (5.2, 3.6), draw)
