"""The report of `seldbench score`, as text."""

from collections.abc import Mapping
from typing import Any

from tabulate import tabulate

from seldbench.results.display import heading, plain_text, shown, shown_span


def render_score(report: Mapping[str, Any]) -> str:
    """From what `--json` would print."""
    parts = [_metrics(report)]
    tables = [breakdown(key.removeprefix("by_"), rows) for key, rows in report.items() if key.startswith("by_")]
    parts += [tabulate(lines, "keys", disable_numparse=True) for lines in tables]
    detection, lines = report["detection"], []
    if report["localization_recall"] is not None:
        lines.append(f"Localization recall {report['localization_recall']:.1%} (this protocol's LR is an F-score)")
    lines.append(f"Detection alone, 1 s segments: ER {detection['ER']:.3f}, F {detection['F']:.1%}")
    lines.append(f"{len(report['recordings'])} recording(s); {report['signature']}")
    return "\n\n".join([*parts, "\n".join(lines)])


def _metrics(report: Mapping[str, Any]) -> str:
    metrics = report["metrics"]
    columns = {"": list(map(heading, metrics)), "value": [shown(*entry) for entry in metrics.items()]}
    if "intervals" in report:
        columns[f"95% ({report['interval_method']})"] = [shown_span(*entry) for entry in report["intervals"].items()]
    if "against" in report:
        tests = report["against"].items()
        columns["minus the other"] = [shown(metric, test["value"]) for metric, test in tests]
        columns["95% of the gap"] = [shown_span(metric, test["interval"]) for metric, test in tests]
        columns["p"] = ["n/a" if test["p_value"] is None else f"{test['p_value']:.4f}" for _, test in tests]
    return tabulate(columns, "keys" if len(columns) > 2 else (), "plain", disable_numparse=True)


def breakdown(kind: str, rows: Mapping[Any, Mapping[str, Any]]) -> list[dict[str, str]]:
    """From one of a score's `by_` methods to text by heading."""
    return [
        {kind: plain_text(str(name))}
        | {heading(metric): shown(metric, value) for metric, value in row.items() if metric != "N_ref"}
        | {"N_ref": str(row["N_ref"])}
        for name, row in rows.items()
    ]
