"""A system's score. Metrics, breakdowns, intervals and tests are all functions of the counts of its recordings."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from seldbench.errors import InputError, unknown_name
from seldbench.events import Events
from seldbench.scoring import uncertainty
from seldbench.scoring.formulas import Metrics, metrics_detection
from seldbench.scoring.matching import CLASSLESS, Counts
from seldbench.scoring.protocols import Rules, pooled
from seldbench.scoring.tallies import Tally, tally
from seldbench.scoring.uncertainty import RESAMPLES, Intervals, summed

METRICS = ("ER", "F", "LE", "LR", "SELD")
HIGHER_IS_BETTER = ("F", "LR", "mAP")
_SUMS_OF_ERRORS = ("angle", "distance", "relative_distance")

# By name, with None for a metric that is undefined.
Values = dict[str, Any]


@dataclass(frozen=True)
class Difference:
    """One system's metric minus another's."""

    value: float | None
    interval: tuple[float, float] | None
    p_value: float | None


class Score:
    """`metrics` holds ER, F, LE, LR and SELD, and under dcase2024 also DE and RDE.

    F and LR run from 0 to 1, LE is in degrees and DE in metres. A metric that is undefined is None.
    """

    def __init__(self, rules: Rules, tallies: Mapping[str, Tally]) -> None:
        self._rules, self._tallies = rules, dict(sorted(tallies.items()))
        if not any(each.overlap for each in tallies.values()):
            raise InputError("The references hold no events in the scored frames, so there is no score. Check them.")
        self._totals = _totals(list(self._tallies.values()), rules.classes)
        self.signature = rules.signature
        self.metrics = _values(rules.metrics(self._totals))
        self.counts = _whole_counts(self._totals)
        self.unscored_rows = {
            "reference": sum(each.unscored_references for each in tallies.values()),
            "prediction": sum(each.unscored_predictions for each in tallies.values()),
        }

    def __repr__(self) -> str:
        return f"Score({self.metrics}, {self.signature!r})"

    @cached_property
    def _counts(self) -> Counts:
        """By recording, in as much detail as the average needs."""
        tallies = list(self._tallies.values())
        if self._rules.average == "micro":
            return _stacked(pooled(each.counts) for each in tallies)
        counts = {name: np.zeros((len(tallies), len(total))) for name, total in self._totals.items()}
        for index, each in enumerate(tallies):
            for name, values in each.counts.items():
                counts[name][index, [0] if name in CLASSLESS else each.labels] = values
        return counts

    @cached_property
    def recordings(self) -> dict[str, dict[str, float]]:
        """The counts of each."""
        return {name: _whole_counts(each.counts) for name, each in self._tallies.items()}

    def needed_counts(self) -> dict[str, dict[str, Any]]:
        """Of each recording, in as much detail as the average needs: pooled, or a list by class."""
        if self._rules.average == "micro":
            return self.recordings
        return {
            name: {counter: values[index].squeeze().tolist() for counter, values in self._counts.items()}
            for index, name in enumerate(self._tallies)
        }

    @property
    def localization_recall(self) -> float | None:
        """The share of reference cells that were matched. Only dcase2020 needs it: its LR is an F-score."""
        return self.counts["M"] / self.counts["N_ref"] if self._rules.protocol.name == "dcase2020" else None

    @property
    def detection(self) -> Values:
        """ER and F of one-second segments, with classes pooled and directions ignored."""
        totals = summed(_stacked(each.detection for each in self._tallies.values()))
        return _values(metrics_detection(totals), 0)

    def by_class(self) -> dict[int, Values]:
        """ER belongs to no class and is left out; as in the official scorers, SELD uses the pooled one."""
        metrics = self._rules.protocol.formula(self._totals)
        del metrics["ER"]
        references = self._totals["N_ref"]
        return {label: _values(metrics, label) | {"N_ref": int(references[label])} for label in range(len(references))}

    def by_recording(self) -> dict[str, Values]:
        metrics = uncertainty.in_parts(self._rules.metrics, self._counts)
        return {
            name: _values(metrics, index) | {"N_ref": counts["N_ref"]}
            for index, (name, counts) in enumerate(self.recordings.items())
        }

    def by_overlap(self) -> dict[int, Values]:
        """Recordings grouped by the most sources that their reference has at once."""
        groups = {}
        for overlap in sorted({each.overlap for each in self._tallies.values()}):
            totals = _totals([each for each in self._tallies.values() if each.overlap == overlap], self._rules.classes)
            groups[overlap] = _values(self._rules.metrics(totals)) | {"N_ref": int(totals["N_ref"].sum())}
        return groups

    def intervals(self, method: str = "jackknife", *, resamples: int = RESAMPLES, seed: int = 0) -> Intervals:
        """A 95% interval for each metric: the official "jackknife", or a "bootstrap" over recordings."""
        if method == "jackknife":
            return uncertainty.jackknife(self._rules.metrics, self._counts)
        if method == "bootstrap":
            return uncertainty.bootstrap(self._rules.metrics, self._counts, resamples, seed)
        raise unknown_name("interval", method, ["jackknife", "bootstrap"])

    def against(self, other: Score, *, resamples: int = RESAMPLES, seed: int = 0) -> dict[str, Difference]:
        """A paired test of this system against another that was scored alike on the same recordings."""
        if self.signature != other.signature:
            raise InputError(f"One score is {self.signature} and the other {other.signature}. Score both alike.")
        is_alike = list(self._tallies) == list(other._tallies) and all(
            np.array_equal(ours["N_ref"], theirs["N_ref"])
            for ours, theirs in ((self._counts, other._counts), (self._totals, other._totals))
        )
        if not is_alike:
            raise InputError("A paired test needs the same references on both sides. Score both systems on one set.")
        statistic, both = self._rules.metrics, (self._counts, other._counts)
        gaps = _values(uncertainty.difference(statistic, self._totals, other._totals))
        intervals = uncertainty.bootstrap_difference(statistic, *both, resamples, seed)
        p_values = uncertainty.randomization_test(statistic, *both, resamples, seed)
        return {name: Difference(gap, intervals[name], p_values[name]) for name, gap in gaps.items()}

    def notes(self) -> list[str]:
        return [
            f"{rows} {side} row(s) lie past the frames that {self._rules.protocol.name} scores and were left out."
            for side, rows in self.unscored_rows.items()
            if rows
        ]

    def as_dict(self) -> dict[str, Any]:
        names = ("metrics", "signature", "localization_recall", "detection", "counts", "unscored_rows", "recordings")
        return {name: getattr(self, name) for name in names}


def score_events(references: Mapping[str, Events], predictions: Mapping[str, Events], rules: Rules) -> Score:
    """Of events that are known to be valid."""
    return Score(rules, tally(rules, references, predictions))


def _totals(tallies: Sequence[Tally], classes: int) -> Counts:
    """By class. Sorting first makes the last bit independent of the recordings' order."""
    labels, totals = np.concatenate([each.labels for each in tallies]), {}
    for name in tallies[0].counts:
        values = np.concatenate([each.counts[name] for each in tallies])
        if name in CLASSLESS:
            totals[name] = values.sum(keepdims=True)
        else:
            order = np.argsort(values)
            totals[name] = np.bincount(labels[order], values[order], classes).astype(np.float64)
    return totals


def _stacked(recordings: Iterable[Counts]) -> Counts:
    listed = list(recordings)
    return {name: np.array([each[name] for each in listed]) for name in listed[0]}


def _whole_counts(counts: Counts) -> dict[str, float]:
    return {name: (float if name in _SUMS_OF_ERRORS else int)(values.sum()) for name, values in counts.items()}


def _values(metrics: Metrics, *index: int) -> Values:
    return {name: None if np.isnan(values[index]) else float(values[index]) for name, values in metrics.items()}
