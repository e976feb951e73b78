"""Scores of named recordings: counts for each, and the metrics of their sum."""

from collections.abc import Mapping
from dataclasses import dataclass

from seldbench.errors import InputError
from seldbench.events import Events
from seldbench.scoring import dcase2020

PROTOCOL = "dcase2020"
HIGHER_IS_BETTER = ("F", "LR")
# Part of the signature. It changes only when a fault in our implementation of a protocol is mended.
_SCORER_VERSION = 1


@dataclass(frozen=True)
class Score:
    """`metrics` holds ER, F, LE, LR and SELD, with F and LR from 0 to 1 and LE in degrees."""

    metrics: dict[str, float]
    signature: str
    counts: dict[str, float]
    recordings: dict[str, dict[str, float]]
    unscored_rows: dict[str, int]

    def notes(self) -> list[str]:
        return [
            f"{rows} {side} row(s) lie past the last scored frame and were left out."
            for side, rows in self.unscored_rows.items()
            if rows
        ]


def score_events(
    references: Mapping[str, Events], predictions: Mapping[str, Events], classes: int, frames: int | None = None
) -> Score:
    """Score the prediction for each reference. `frames` cuts every recording at that length."""
    names = sorted(references)
    limits = {name: frames or dcase2020.scored_frames(references[name]) for name in names}
    sides = {"reference": references, "prediction": predictions}
    kept = {side: [events[name][events[name].frame < limits[name]] for name in names] for side, events in sides.items()}
    if not any(map(len, kept["reference"])):
        raise InputError("The references hold no events in the scored frames, so there is no error rate. Check them.")
    counters = dcase2020.count(kept["reference"], kept["prediction"], classes)
    totals = {counter: values.sum().item() for counter, values in counters.items()}
    signature = (
        f"{PROTOCOL}|classes:{classes}|threshold:{dcase2020.THRESHOLD_DEGREES}|average:micro"
        f"|frames:{frames or 'auto'}|version:{_SCORER_VERSION}"
    )
    return Score(
        metrics=dcase2020.metrics(totals),
        signature=signature,
        counts=totals,
        recordings={
            name: {counter: values[index].item() for counter, values in counters.items()}
            for index, name in enumerate(names)
        },
        unscored_rows={
            side: sum(len(events[name]) for name in names) - sum(map(len, kept[side])) for side, events in sides.items()
        },
    )
