"""Scoring from Python: all at once, or a recording at a time."""

import re
from collections.abc import Mapping, Sequence

from seldbench import official
from seldbench.errors import InputError, some_of
from seldbench.events import Events
from seldbench.label_rows import Reading
from seldbench.scoring.inputs import (
    Recording,
    Recordings,
    checked_predictions,
    checked_references,
    matched,
    usual_protocol,
)
from seldbench.scoring.protocols import choose_rules
from seldbench.scoring.scores import Score
from seldbench.scoring.tallies import Tally, tally


def score(
    reference: Recordings,
    prediction: Recordings,
    *,
    protocol: str | None = None,
    classes: int | Sequence[str] | None = None,
    average: str | None = None,
    frames: int | str | None = None,
    ref_format: str | None = None,
    pred_format: str | None = None,
    ref_distance_unit: str | None = None,
    pred_distance_unit: str | None = None,
    only: str = "*",
) -> Score:
    """Score predictions against references.

    Each side is a folder of CSV files, one recording, a table that names its recordings, or a dictionary of
    recordings by name. A recording is a CSV file, `Events`, or an array of rows in a CSV layout. `protocol` defaults
    to that of the data set that the references lie in, or else to dcase2020. `classes`, as a number or their names,
    and `average` default to the protocol's own. `frames`, a number or "all", replaces its rule for a recording's
    length. `only` is a pattern such as "fold1_*" that picks recordings.
    """
    references, predictions = matched(reference, prediction, only)
    accumulator = Accumulator(
        protocol=protocol or usual_protocol(references),
        classes=classes,
        average=average,
        frames=frames,
        ref_format=ref_format,
        pred_format=pred_format,
        ref_distance_unit=ref_distance_unit,
        pred_distance_unit=pred_distance_unit,
    )
    accumulator._add_all(references, predictions)
    return accumulator.score()


class Accumulator:
    """Scores recordings as they come, as in a validation loop, keeping only their counts. The options are `score`'s."""

    def __init__(
        self,
        *,
        protocol: str = "dcase2020",
        classes: int | Sequence[str] | None = None,
        average: str | None = None,
        frames: int | str | None = None,
        ref_format: str | None = None,
        pred_format: str | None = None,
        ref_distance_unit: str | None = None,
        pred_distance_unit: str | None = None,
    ) -> None:
        names, count = (tuple(classes), len(classes)) if isinstance(classes, list | tuple) else ((), classes)
        self._rules = rules = choose_rules(protocol, count, average, frames)  # type: ignore[arg-type]
        if not names and rules.classes == len(rules.protocol.class_names):
            names = rules.protocol.class_names
        self._readings = [
            Reading(rules.classes, names, layout, unit, needs_distance=rules.protocol.has_distance)
            for layout, unit in ((ref_format, ref_distance_unit), (pred_format, pred_distance_unit))
        ]
        self._tallies: dict[str, Tally] = {}

    def add(self, reference: Recording, prediction: Recording, name: str | None = None) -> None:
        """Count one recording. Without a name it is numbered."""
        name = f"#{len(self._tallies):06}" if name is None else str(name)
        self._add_all({name: reference}, {name: prediction})

    def merge(self, other: Accumulator) -> None:
        """Take in another's recordings, such as those of another process. They need names of their own."""
        if other._rules != self._rules:
            raise InputError(f"Cannot merge {other._rules.signature} into {self._rules.signature}. Score both alike.")
        self._keep(other._tallies)

    def score(self) -> Score:
        return Score(self._rules, self._tallies)

    def reset(self) -> None:
        self._tallies = {}

    def _add_all(self, references: Mapping[str, Recording], predictions: Mapping[str, Recording]) -> None:
        heard = checked_references(references, self._readings[0])
        tallies = tally(self._rules, heard, checked_predictions(predictions, self._readings[1], heard))
        if self._rules.protocol.expects_one_minute and self._rules.frames is None:
            cut = (name for name, each in tallies.items() if each.unscored_predictions)
            if unknown := [name for name in cut if not self._lasts_one_minute(name, heard[name])]:
                raise InputError(
                    f"The predictions of {some_of(map(repr, unknown))} go on past 60 s and the references do not, so "
                    "their length is not known. Give --frames all if the clips are longer, or --frames 600 if they "
                    "last one minute."
                )
        self._keep(tallies)

    def _lasts_one_minute(self, name: str, reference: Events) -> bool:
        if self._rules.protocol.name == "dcase2021":  # whose checksums are not at hand
            return bool(re.fullmatch(r"(fold\d_room\d_)?mix\d{3}", name.lower()))
        return official.is_label_file(name, reference)

    def _keep(self, tallies: Mapping[str, Tally]) -> None:
        if repeated := [name for name in tallies if name in self._tallies]:
            raise InputError(f"{some_of(map(repr, repeated))} would be counted twice. Name each recording, or reset().")
        self._tallies |= tallies
