"""What a run's report says."""

import json
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

import numpy as np

from seldbench.errors import InputError, some_of
from seldbench.geometry import Integers
from seldbench.paths import exists, name_key
from seldbench.results.charts.chart import Chart
from seldbench.results.charts.one_run import class_chart, confusion_chart, direction_chart, learning_chart
from seldbench.results.charts.timeline import timeline
from seldbench.results.comparison import changes, compare
from seldbench.results.diagnosis import diagnose
from seldbench.results.display import dropped_label_notes, heading, marked_name, shown, shown_span
from seldbench.results.outcome import Outcome
from seldbench.results.pages import Section
from seldbench.results.record import HISTORY_FILE, History, Run, read_json
from seldbench.results.score_text import breakdown
from seldbench.results.sheets import Sheet, to_sheet
from seldbench.results.speeds import run_speed_sheet
from seldbench.scoring.scores import Score

_MOST_CONFUSIONS = 10
_N_REF = "N_ref is the number of references that the protocol counts."
_PHASES = {
    "data": "Opening and checking the data",
    "features": "Features",
    "training": "Training and validation",
    "prediction": "Prediction",
    "scoring": "Scoring",
    "speed": "Measuring speed",
}


class ReportPage:
    """`clips` are the names, as typed, of those that get a timeline besides the best and the worst."""

    def __init__(self, run: Run, outcome: Outcome, clips: Sequence[str]) -> None:
        self._folder, self._record, self._outcome = run.folder, run.record, outcome
        record = run.record
        self._group = compare([record])[0] if outcome.score else None
        self._by_clip = outcome.score.by_recording() if outcome.score else {}
        self._clips = [self._clip(name) for name in clips]
        is_named = len(record.classes) == record.rules.classes
        self._classes = record.classes if is_named else [f"class {number}" for number in range(record.rules.classes)]
        self.title = marked_name(record.system, record.fidelity)

    def summary(self) -> str:
        record = self._record
        facts = f"{len(self._outcome.predictions)} test clip(s), {record.audio.upper()}, seed {record.seed}."
        if changed := changes(record):
            facts += f" Not as the preset has it: {', '.join(changed)}."
        if self._group:
            return f"{self._group.caption()} {facts}"
        return f"{record.preset.capitalize()} preset on {record.data.name}, with no test labels and no score. {facts}"

    def tiles(self) -> list[tuple[str, str, str]]:
        # Of the table's rows, only this run's can have any: the others are published ones.
        spans = next((row.intervals for row in self._group.rows if row.intervals), None) if self._group else None
        return [
            (heading(name), shown(name, value), f"95%: {shown_span(name, spans[name])}" if spans else "")
            for name, value in self._record.metrics.items()
        ]

    def sections(self) -> list[Section]:
        score = self._outcome.score
        sections = [*(self._scored(score) if score else ()), self._timelines(), self._learning(), self._cost()]
        record = self._record
        source = f"{self.title}, {record.preset} preset, {'simulated ' * record.data.simulated}{record.data.name} data"
        labelled = [replace(each, charts=[replace(chart, source=source) for chart in each.charts]) for each in sections]
        return [*(each for each in labelled if each.sheets or each.charts), self._provenance()]

    def _scored(self, score: Score) -> list[Section]:
        assert self._group
        outcome, by_class = self._outcome, score.by_class()
        found = diagnose(list(outcome.references.values()), list(outcome.predictions.values()), len(self._classes))
        detection = f"Detection alone, in 1 s segments: ER {score.detection['ER']:.3f}, F {score.detection['F']:.1%}."
        named = {f"{number} {self._classes[number]}": row for number, row in by_class.items() if row["N_ref"]}
        absent = [name for number, name in enumerate(self._classes) if not by_class[number]["N_ref"]]
        class_notes = ["ER belongs to no class, so each SELD uses the overall one."]
        class_notes += [f"Not in the references: {some_of(absent, 10)}."] * bool(absent)
        overlap = breakdown("Sources", score.by_overlap())
        return [
            Section(
                "Scores",
                " ".join([detection, *score.notes()]),
                [
                    to_sheet(self._group),
                    Sheet.of("Clips by the most sources that they have at once.", overlap, [_N_REF]),
                ],
                folded={"Every clip": Sheet.of("", breakdown("Clip", self._by_clip))},
            ),
            Section(
                "Classes",
                sheets=[Sheet.of("Scores by class.", breakdown("Class", named), class_notes)],
                charts=[class_chart(by_class, self._classes)],
                side_by_side=True,
            ),
            Section(
                "Confusions",
                sheets=self._commonest(found.confusions),
                charts=[confusion_chart(found.confusions, self._classes)],
                side_by_side=True,
            ),
            Section("Directions", charts=[direction_chart(*each) for each in found.sectors.items()], side_by_side=True),
        ]

    def _commonest(self, confusions: Integers) -> list[Sheet]:
        mistakes = confusions[:-1, :-1] * (1 - np.eye(len(self._classes), dtype=int))
        pairs = sorted(np.argwhere(mistakes).tolist(), key=lambda pair: -mistakes[*pair])[:_MOST_CONFUSIONS]
        lines = [
            {
                "Reference": self._classes[heard],
                "Taken for": self._classes[said],
                "Frames": f"{mistakes[heard, said]:,}",
                "Share": f"{mistakes[heard, said] / confusions[heard].sum():.1%}",
            }
            for heard, said in pairs
        ]
        return [Sheet.of("The commonest confusions.", lines)] if lines else []

    def _timelines(self) -> Section:
        scores = {name: row["SELD"] for name, row in self._by_clip.items() if row["N_ref"]}
        ranked = sorted(scores, key=lambda name: scores[name])
        roles = {ranked[0]: "the best clip", ranked[-1]: "the worst clip"} if len(ranked) > 1 else {}
        names = dict.fromkeys([*roles, *self._clips]) or (ranked or list(self._outcome.predictions))[:1]
        return Section("Timelines", charts=[self._timeline(name, roles.get(name), scores.get(name)) for name in names])

    def _timeline(self, name: str, role: str | None, seld: float | None) -> Chart:
        title = ", ".join(filter(None, [name, role, None if seld is None else f"SELD {shown('SELD', seld)}"]))
        outcome = self._outcome
        return timeline(title, self._classes, outcome.predictions[name], outcome.references.get(name), name=name)

    def _learning(self) -> Section:
        path = self._folder / HISTORY_FILE
        stages = read_json(History, path).stages if exists(path) else {}
        charts = [
            learning_chart(name, history, self._record.settings[f"{name}.recipe.select_by"])
            for name, history in stages.items()
            if history.checkpoints
        ]
        return Section("Learning", charts=charts, side_by_side=True)

    def _cost(self) -> Section:
        timings = self._record.timings
        lines = [
            {"Phase": _PHASES.get(phase, phase), "Seconds": f"{seconds:,.1f}"} for phase, seconds in timings.items()
        ]
        phases = Sheet.of(f"The run took {sum(timings.values()):,.0f} s.", lines) if lines else None
        return Section("Timings", sheets=[sheet for sheet in (phases, run_speed_sheet(self._record)) if sheet])

    def _provenance(self) -> Section:
        record = self._record
        facts = [f"Finished {record.finished}.", f"Fidelity: {record.fidelity}."]
        facts += (note[0].upper() + note[1:] for note in dropped_label_notes(record.dropped_labels))
        if environment := record.environment:
            facts.append(f"{environment.listed_versions()}, on {environment.platform}; code {environment.code}.")
        lines = [
            {"Setting": key, "Value": json.dumps(value), "Changed": "yes" * (key in record.changed)}
            for key, value in record.settings.items()
        ]
        return Section("Provenance", " ".join(facts), folded={"Every setting": Sheet.of("", lines)} if lines else {})

    def _clip(self, typed: str) -> str:
        """In any letter case, or as a path to its audio or labels."""
        names = {name_key(name): name for name in self._outcome.predictions}
        path = Path(name_key(typed.strip()))
        if found := names.get(path.name) or names.get(path.stem):
            return found
        close = [names[each] for each in get_close_matches(path.stem, names)] or names.values()
        raise InputError(f"{self._folder} has no test clip {typed!r}. It has {some_of(close)}.")
