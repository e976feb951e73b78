"""Comparisons as text, in the layout of the MSDFnet paper's Table 2."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict

from tabulate import tabulate

from seldbench.results.comparison import Group
from seldbench.results.display import heading, markdown_text, plain_text, shown
from seldbench.results.record import METRICS


def render(groups: Sequence[Group], style: str = "table") -> str:
    if style == "json":
        return json.dumps([asdict(group) for group in groups], indent=1)
    if style == "markdown":
        return "\n\n".join(_table(group, "pipe", markdown_text, "**{}**", "{}") for group in groups)
    return "\n\n".join(_table(group, "simple", plain_text, "{}*", "{} ") for group in groups)


def _table(group: Group, layout: str, text: Callable[[str], str], best: str, other: str) -> str:
    is_contest = len(group.rows) > 1

    def cells(metrics: Mapping[str, float]) -> list[str]:
        marks = {metric: best if is_contest and metrics[metric] == group.best(metric) else other for metric in METRICS}
        return [mark.format(shown(metric, metrics[metric])) for metric, mark in marks.items()]

    rows = [
        [
            text(row.system + (f" ({', '.join(row.notes)})" if row.notes else "")),
            *cells(row.metrics),
            len(row.seeds),
            f"{row.parameters:,}",
        ]
        for row in group.rows
    ]
    headings = ["System", *map(heading, METRICS), "Seeds", "Parameters"]
    table = tabulate(rows, headings, layout, disable_numparse=True)
    legend = [f"{best.format('best')} of its column"] if is_contest else []
    return "\n\n".join([text(_caption(group)), table, "; ".join([*legend, text(group.signature)])])


def _caption(group: Group) -> str:
    kind = "simulated data " if group.simulated else ""
    caption = f"{group.preset.capitalize()} preset on {kind}{group.data} ({group.fingerprint}), {group.split} split."
    if group.trained_elsewhere:
        caption += f" Weights trained on {group.trained_elsewhere}."
    if group.simulated or group.preset == "quick":
        caption += " Not comparable with published DCASE results."
    return caption
