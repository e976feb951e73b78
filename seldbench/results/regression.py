"""Whether a run is worse than its baseline."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from seldbench.errors import InputError, some_of, unknown_name
from seldbench.results.comparison import circumstances, contestant, distinct, mean_metrics, spread
from seldbench.results.display import heading, marked_name, shown
from seldbench.results.record import Record, find_runs, linked
from seldbench.results.sheets import Cell, Sheet
from seldbench.scoring.scores import HIGHER_IS_BETTER, METRICS

DEFAULT_TOLERANCE = 0.01
_RANGES = dict.fromkeys(METRICS, 1) | {"LE": 180}
_FEWEST_FOR_A_SPREAD = 3
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Check:
    runs: list[Record]
    baseline: list[Record]
    tolerances: dict[str, float]

    def regressions(self) -> list[str]:
        new, old = mean_metrics(self.runs), mean_metrics(self.baseline)
        losses = {name: (new[name] - old[name]) * (-1 if name in HIGHER_IS_BETTER else 1) for name in METRICS}
        return [name for name, loss in losses.items() if loss > self.tolerances[name] + _ROUNDING]

    def sheet(self) -> Sheet:
        new, old, worse = mean_metrics(self.runs), mean_metrics(self.baseline), self.regressions()
        rows = [
            [
                Cell(heading(name)),
                *(Cell(shown(name, side[name])) for side in (old, new)),
                Cell(_amount(name, new[name] - old[name], "+")),
                Cell(_amount(name, self.tolerances[name])),
                Cell("WORSE" if name in worse else "ok"),
            ]
            for name in METRICS
        ]
        outcome = f"Regression in {', '.join(map(heading, worse))}" if worse else "No regression"
        run = self.runs[0]
        system = marked_name(run.system, run.fidelity)
        caption = f"{outcome}: {system}, {run.preset} preset, on {run.data.name}, {run.split} split."
        return Sheet(
            caption, ["Metric", "Baseline", "Run", "Change", "Tolerance", "Verdict"], rows, self._differences()
        )

    def _differences(self) -> list[str]:
        old, new = (_facts(side) for side in (self.baseline, self.runs))
        shared = [name for name in old if name in new]
        return [f"{name}: {old[name]} in the baseline, {new[name]} now" for name in shared if old[name] != new[name]]


def check(run: Path, against: Path, tolerances: Sequence[str] = (), deviations: float | None = None) -> Check:
    runs, baseline = _seeds(run), _seeds(against)
    first, *others = linked([*baseline, *runs])
    for record in others:
        for name, is_same in {
            "split": record.split == first.split,
            "data": record.data.identity == first.data.identity,
            "protocol": record.signature == first.signature,
        }.items():
            if not is_same:
                raise InputError(
                    f"The runs in {run} and {against} differ in their {name}, so a change of score would mean nothing. "
                    "Make a new baseline."
                )
    allowed = {name: DEFAULT_TOLERANCE * extent for name, extent in _RANGES.items()}
    if deviations is not None:
        allowed = _from_spread(baseline, deviations, against)
    # Whatever the order, a tolerance for one metric wins over one for all.
    for text in sorted(tolerances, key=lambda text: "=" in text):
        allowed |= _parsed_tolerance(text)
    return Check(runs, baseline, allowed)


def _seeds(path: Path) -> list[Record]:
    runs = find_runs([path])
    kinds = {
        "systems or settings": lambda record: contestant(record)[:2],
        "versions of the code": lambda record: record.environment and record.environment.code,
    }
    for kind, of_record in kinds.items():
        if len(differing := {of_record(run.record): run.folder.name for run in runs}) > 1:
            raise InputError(
                f"{path} holds different {kind}, whose mean would be neither's score: {some_of(differing.values())}. "
                "Give the runs of one."
            )
    return distinct(run.record for run in runs)


def _from_spread(baseline: list[Record], deviations: float, path: Path) -> dict[str, float]:
    measured = spread(baseline)
    if not measured or len(baseline) < _FEWEST_FOR_A_SPREAD or not 0 < deviations < math.inf:
        raise InputError(f"--deviations needs a positive number, and at least {_FEWEST_FOR_A_SPREAD} runs in {path}.")
    return {name: deviations * deviation for name, deviation in measured.items()}


def _parsed_tolerance(text: str) -> dict[str, float]:
    key, _, amount = (part.strip() for part in text.rpartition("="))
    names = {spelling: name for name in METRICS for spelling in (name.lower(), heading(name).lower())}
    if key and key.lower() not in names:
        raise unknown_name("metric", key, METRICS)
    name = names.get(key.lower())
    try:
        number = amount.removesuffix("°") if name == "LE" else amount.removesuffix("%")
        value = float(number.replace(",", ".")) / (100 if amount.endswith("%") else 1)
    except ValueError:
        value = math.nan
    if not 0 <= value < _RANGES[name or "SELD"]:
        raise InputError(f"The tolerance {text!r} is not a share below 1, or degrees for LE. Write 0.02, F=2% or LE=3.")
    return {name: value} if name else {each: value * extent for each, extent in _RANGES.items()}


def _amount(metric: str, value: float, sign: str = "") -> str:
    """With one more digit than the metric itself, as tolerances may be tight."""
    if metric in HIGHER_IS_BETTER:
        return f"{value:{sign}.2%}"
    return f"{value:{sign}.2f}°" if metric == "LE" else f"{value:{sign}.4f}"


def _facts(runs: Sequence[Record]) -> dict[str, str]:
    """What a side's runs were made with; where they differ among themselves, each value."""
    each = [
        {"system": run.system, "preset": run.preset, "audio": run.audio, "seed": run.seed}
        | dict(zip(("device", "precision", "source"), circumstances(run), strict=False))
        | run.settings
        for run in runs
    ]
    return {name: ", ".join(dict.fromkeys(str(facts.get(name)) for facts in each)) for name in each[0]}
