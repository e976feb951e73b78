"""Comparisons as text, in the layout of the MSDFnet paper's Table 2."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict

from tabulate import tabulate

from seldbench.results.comparison import Group

_COLUMNS = {
    "ER": ("ER20", "{:.3f}"),
    "F": ("F20", "{:.1%}"),
    "LE": ("LE_CD", "{:.1f}°"),
    "LR": ("LR_CD", "{:.1%}"),
    "SELD": ("SELD", "{:.3f}"),
}


def render(groups: Sequence[Group], style: str = "table") -> str:
    if style == "json":
        return json.dumps([asdict(group) for group in groups], indent=1)
    if style == "markdown":
        return "\n\n".join(_table(group, "pipe", _markdown_text, "**{}**", "{}") for group in groups)
    return "\n\n".join(_table(group, "simple", _plain_text, "{}*", "{} ") for group in groups)


def _table(group: Group, layout: str, text: Callable[[str], str], best: str, other: str) -> str:
    is_contest = len(group.rows) > 1

    def cells(metrics: Mapping[str, float]) -> list[str]:
        return [
            (best if is_contest and metrics[metric] == group.best(metric) else other).format(
                form.format(metrics[metric])
            )
            for metric, (_, form) in _COLUMNS.items()
        ]

    rows = [
        [
            text(row.system + (f" ({', '.join(row.notes)})" if row.notes else "")),
            *cells(row.metrics),
            len(row.seeds),
            f"{row.parameters:,}",
        ]
        for row in group.rows
    ]
    headings = ["System", *(heading for heading, _ in _COLUMNS.values()), "Seeds", "Parameters"]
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


def _plain_text(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#!])", r"\\\1", _plain_text(text))
