"""A group of rows as people read it, in the layout of the MSDFnet paper's Table 2. Nothing here is escaped yet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from seldbench.results.display import heading, shown, shown_span
from seldbench.results.rows import PUBLISHED, SIGNIFICANCE, Group, Row
from seldbench.scoring.scores import HIGHER_IS_BETTER, METRICS

_FLAG = "†"


class Cell(NamedTuple):
    text: str
    is_best: bool = False


@dataclass(frozen=True)
class Sheet:
    caption: str
    headings: list[str]
    rows: list[list[Cell]]
    notes: list[str]

    @classmethod
    def of(cls, caption: str, lines: Sequence[Mapping[str, str]], notes: Sequence[str] = ()) -> Self:
        """From rows of text by heading."""
        return cls(caption, list(lines[0]), [list(map(Cell, line.values())) for line in lines], list(notes))

    @property
    def has_best(self) -> bool:
        return any(cell.is_best for row in self.rows for cell in row)


def to_sheet(group: Group) -> Sheet:
    rows = group.rows
    sources = list(dict.fromkeys(row.source for row in rows if row.source))
    columns = {
        "System": [Cell(row.title + (f" [{sources.index(row.source) + 1}]" if row.source else "")) for row in rows]
    }
    columns |= {heading(metric): _metric_cells(group, metric) for metric in METRICS}
    if not group.quoted_from:
        facts = {
            "SELD, 95%": [shown_span("SELD", row.intervals["SELD"]) if row.intervals else "" for row in rows],
            "Behind?": [_verdict(row, group) for row in rows],
            "Seeds": [str(len(row.seeds) or "") for row in rows],
            "Parameters": ["" if row.parameters is None else f"{row.parameters:,}" for row in rows],
            "Trained on": [_folds(row.train_folds) for row in rows],
            "Marks": [", ".join(row.marks()) for row in rows],
        }
        columns |= {name: list(map(Cell, texts)) for name, texts in facts.items() if any(texts)}
    notes = [
        *(_stage_note(row) for row in rows if row.stages),
        *_legend(group),
        *(f"[{number}] {source}" for number, source in enumerate(sources, 1)),
    ]
    return Sheet(group.caption(), list(columns), [list(row) for row in zip(*columns.values(), strict=True)], notes)


def ablation_sheet(group: Group) -> Sheet | None:
    lines = [
        {
            "Ablation": row.title,
            "Of": change.parent,
            "Change in SELD": f"{change.gap:+.3f}",
            "95%": " to ".join(f"{end:+.3f}" for end in change.interval or ()),
            "The part": _tested("helps" if change.gap > 0 else "hurts", change.p_value),
        }
        for row in group.rows
        if (change := row.ablation) and change.p_value is not None
    ]
    note = "A positive change is a worse score without the part. Tests are paired, with Holm's correction."
    return Sheet.of("What each ablation changes.", lines, [note]) if lines else None


def _metric_cells(group: Group, metric: str) -> list[Cell]:
    best = (max if metric in HIGHER_IS_BETTER else min)(row.metrics[metric] for row in group.rows)
    is_contest = len(group.rows) > 1 and not group.quoted_from
    return [Cell(_metric_text(row, metric), is_contest and row.metrics[metric] == best) for row in group.rows]


def _metric_text(row: Row, metric: str) -> str:
    text = row.printed.get(metric) or shown(metric, row.metrics[metric])
    if row.spread:
        text += " ± " + shown(metric, row.spread[metric]).rstrip("%°")
    return text + _FLAG * (metric in row.flagged)


def _verdict(row: Row, group: Group) -> str:
    if row.p_value is None:
        is_tested = row.is_leader and any(other.p_value is not None for other in group.rows)
        return ("leader" if row is group.rows[0] else "best run") if is_tested else ""
    return _tested("yes", row.p_value)


def _tested(finding: str, p_value: float) -> str:
    chance = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"
    return f"{finding if p_value < SIGNIFICANCE else 'unclear'}, {chance}"


def _stage_note(row: Row) -> str:
    stages = (
        f"{stage} "
        + ", ".join(f"{metric} {value:{'.1%' if metric == 'F' else '.3f'}}" for metric, value in metrics.items())
        for stage, metrics in row.stages.items()
    )
    return f"Stages of {row.title}{' on MIC' * (row.audio == 'mic')}, each alone: {'; '.join(stages)}."


def _folds(folds: tuple[str, ...] | None) -> str:
    if not folds:
        return "?"
    if not folds[0].isdigit():
        return ", ".join(folds)
    is_range = len(folds) > 2 and "".join(folds) in "123456789"
    return "folds " + (f"{folds[0]}-{folds[-1]}" if is_range else ", ".join(folds))


def _legend(group: Group) -> list[str]:
    rows = group.rows
    if group.quoted_from:
        return [f"{_FLAG} Wrong, or not what it is presented as."]
    notes = {
        "± is the standard deviation over seeds.": any(row.spread for row in rows),
        f"Behind?: whether the gap in SELD to the best run is significant at {SIGNIFICANCE:.0%} (paired, with Holm's "
        "correction).": any(row.p_value is not None for row in rows),
        "With one seed, intervals and tests reflect the test recordings and not the luck of training.": any(
            row.intervals and not row.spread for row in rows
        ),
        "Published figures are quoted and cannot be tested; their SELD is worked out from the other four.": any(
            row.fidelity == PUBLISHED for row in rows
        ),
        "? is not stated.": any("?" in "".join(row.marks()) or not row.train_folds for row in rows),
        "Unverified: the references are not here, so it was not scored again.": any(row.unverified for row in rows),
    }
    return [*(note for note, applies in notes.items() if applies), f"Protocol: {group.signature}"]
