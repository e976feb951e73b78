"""Comparisons in each output format."""

import csv
import io
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from textwrap import fill
from typing import Any

from tabulate import tabulate

from seldbench.results.display import latex_text, markdown_text, plain_text, spreadsheet_text
from seldbench.results.pages import page
from seldbench.results.rows import Group, Row
from seldbench.results.sheets import Sheet, ablation_sheet, to_sheet
from seldbench.results.speeds import speed_sheet
from seldbench.scoring.scores import METRICS

_TERMINAL_PROSE_WIDTH = 118
_SPEED_COLUMNS = ("gflops", "peak_memory_mb", "train_chunks_per_s", "infer_chunks_per_s", "real_time_factor")


def render(groups: Sequence[Group], style: str = "table") -> str:
    if style == "json":
        return json.dumps([asdict(group) | {"rows": list(map(_row_json, group.rows))} for group in groups], indent=1)
    if style == "csv":
        return _csv(groups)
    sheets = [sheet for group in groups for sheet in sheets_of(group)]
    if style == "html":
        return page("comparison.html", sheets=sheets)
    return "\n\n".join(map({"table": terminal, "markdown": markdown, "latex": latex}[style], sheets))


def sheets_of(group: Group) -> list[Sheet]:
    return [sheet for sheet in (to_sheet(group), ablation_sheet(group), speed_sheet(group)) if sheet]


def terminal(sheet: Sheet) -> str:
    notes = ["* is the best of its column."] * sheet.has_best + sheet.notes
    caption, *notes = (fill(plain_text(text), _TERMINAL_PROSE_WIDTH) for text in (sheet.caption, *notes))
    return "\n\n".join([caption, _tabulated(sheet, "simple", plain_text, "{}*"), "\n".join(notes)])


def markdown(sheet: Sheet) -> str:
    notes = ["Bold is the best of its column."] * sheet.has_best + sheet.notes
    parts = [markdown_text(sheet.caption), _tabulated(sheet, "pipe", markdown_text, "**{}**")]
    return "\n\n".join([*parts, "\n".join(f"- {markdown_text(note)}" for note in notes)]).rstrip()


def latex(sheet: Sheet) -> str:
    rows = [list(map(latex_text, sheet.headings)), *_cells(sheet, latex_text, r"\textbf{{{}}}")]
    headings, *body = (" & ".join(row) + r" \\" for row in rows)
    lines = [
        r"% Needs \usepackage{booktabs,graphicx} and \usepackage[T1]{fontenc}.",
        r"\begin{table*}",
        rf"\caption{{{latex_text(sheet.caption)}}}",
        r"\centering\resizebox{\ifdim\width>\textwidth\textwidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{'l' * len(sheet.headings)}}}",
        *(r"\toprule", headings, r"\midrule", *body, r"\bottomrule"),
        r"\end{tabular}}",
        rf"\par\smallskip\raggedright\footnotesize {latex_text(' '.join(sheet.notes))}",
        r"\end{table*}",
    ]
    return "\n".join(lines)


def _cells(sheet: Sheet, text: Callable[[str], str], best: str) -> list[list[str]]:
    return [[(best if cell.is_best else "{}").format(text(cell.text)) for cell in row] for row in sheet.rows]


def _tabulated(sheet: Sheet, layout: str, text: Callable[[str], str], best: str) -> str:
    return tabulate(_cells(sheet, text, best), sheet.headings, layout, disable_numparse=True)


def _row_json(row: Row) -> dict[str, Any]:
    return asdict(row) | {
        "speed": row.speed and row.speed.model_dump(),
        "is_significant": row.is_significant,
        "marks": row.marks(),
    }


def _csv(groups: Sequence[Group]) -> str:
    lines = [_csv_line(group, row, rank) for group in groups for rank, row in enumerate(group.rows, 1)]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(lines[0])
    for line in lines:
        writer.writerow(spreadsheet_text(value) if isinstance(value, str) else value for value in line.values())
    return text.getvalue().rstrip("\n")


def _csv_line(group: Group, row: Row, rank: int) -> dict[str, Any]:
    line: dict[str, Any] = {
        name: getattr(group, name) for name in ("data", "fingerprint", "simulated", "split", "preset")
    }
    line |= {"rank": None if group.quoted_from else rank, "system": row.title, **row.metrics}
    for metric in METRICS:
        low, high = (row.intervals or {}).get(metric) or (None, None)
        line |= {f"{metric}_sd": (row.spread or {}).get(metric), f"{metric}_low": low, f"{metric}_high": high}
    return line | {
        "p_value": row.p_value,
        "significant": row.is_significant,
        "seeds": len(row.seeds) or None,
        "parameters": row.parameters,
        **{name: getattr(row.speed, name, None) for name in _SPEED_COLUMNS},
        "latency_ms": row.speed and row.speed.latency_ms.median,
        "machine": row.machine,
        "trained_on": _joined(row.train_folds),
        "augmentation": _joined(row.augmentation),
        "outside_data": _joined(row.outside_data),
        "marks": _joined(row.marks()),
        "flagged": _joined(row.flagged),
        "source": row.source,
        "caption": group.caption(),
        "signature": group.signature,
    }


def _joined(items: Sequence[str] | None) -> str:
    return "not stated" if items is None else ", ".join(items)
