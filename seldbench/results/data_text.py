"""The report of `seldbench data check`, as text."""

from collections.abc import Mapping
from typing import Any

from tabulate import tabulate

from seldbench.results.display import plain_text


def render_inspection(report: Mapping[str, Any]) -> str:
    """From what `--json` would print."""
    parts = report["parts"]
    origin = (
        "the official data"
        if report["official"]
        else "simulated"
        if report["simulated"]
        else "not the official 2020 data"
    )
    sections = [f"{report['layout']} layout, {report['audio'].upper()}, scored by {report['protocol']}; {origin}."]
    if parts:
        rows = {name: [part[name] for part in parts.values()] for name in ("clips", "labelled", "minutes")}
        for name in next(iter(parts.values()))["rows_by_class"]:
            rows[f"rows: {plain_text(name)}"] = [part["rows_by_class"][name] for part in parts.values()]
        for count in sorted({count for part in parts.values() for count in part["frames_by_overlap"]}):
            rows[f"frames with {count} at once"] = [part["frames_by_overlap"].get(count, 0) for part in parts.values()]
        cells = [[name, *(f"{value:,.0f}" for value in (*values, sum(values)))] for name, values in rows.items()]
        sections.append(
            tabulate(
                cells, ["", *parts, "all"], disable_numparse=True, colalign=["left", *["right"] * (len(parts) + 1)]
            )
        )
    if report["agreement"] is not None:
        sections.append(f"The mean cosine between heard and labelled direction is {report['agreement']:.2f}.")
    sections += map(plain_text, report["notes"])
    verdicts = [f"FAULT: {plain_text(fault)}" for fault in report["faults"]]
    if not report["judged"]:
        verdicts.append(
            "The sound field was not judged: that takes about 40 s of labelled sound."
            + " The other checks passed." * (not verdicts)
        )
    return "\n\n".join([*sections, "\n".join(verdicts) or "No fault found."])
