"""Scoring from Python: all at once, or a recording at a time."""

from collections.abc import Mapping

from seldbench.errors import InputError, some_of
from seldbench.scoring.inputs import Recording, Recordings, checked_events, matched
from seldbench.scoring.protocols import choose_rules
from seldbench.scoring.scores import Score
from seldbench.scoring.tallies import Tally, tally


def score(
    reference: Recordings,
    prediction: Recordings,
    *,
    protocol: str = "dcase2020",
    classes: int | None = None,
    average: str | None = None,
    frames: int | None = None,
    ref_format: str | None = None,
    pred_format: str | None = None,
    only: str = "*",
) -> Score:
    """Score predictions against references.

    Each side is a folder of CSV files, one recording, or a dictionary of recordings by name. A recording is a CSV
    file, `Events`, or an array of rows in a CSV layout. `classes` and `average` default to the protocol's own.
    `frames` replaces its rule for a recording's length. `only` is a pattern such as "fold1_*" that picks recordings.
    """
    accumulator = Accumulator(
        protocol=protocol,
        classes=classes,
        average=average,
        frames=frames,
        ref_format=ref_format,
        pred_format=pred_format,
    )
    accumulator._add_all(*matched(reference, prediction, only))
    return accumulator.score()


class Accumulator:
    """Scores recordings as they come, as in a validation loop, keeping only their counts. The options are `score`'s."""

    def __init__(
        self,
        *,
        protocol: str = "dcase2020",
        classes: int | None = None,
        average: str | None = None,
        frames: int | None = None,
        ref_format: str | None = None,
        pred_format: str | None = None,
    ) -> None:
        self._rules = choose_rules(protocol, classes, average, frames)
        self._formats = ref_format, pred_format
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
        rules = self._rules
        heard, said = (
            checked_events(recordings, side, rules.classes, layout, rules.protocol.has_distance)
            for recordings, side, layout in zip(
                (references, predictions), ("reference", "prediction"), self._formats, strict=True
            )
        )
        self._keep(tally(rules, heard, said))

    def _keep(self, tallies: Mapping[str, Tally]) -> None:
        if repeated := [name for name in tallies if name in self._tallies]:
            raise InputError(f"{some_of(map(repr, repeated))} would be counted twice. Name each recording, or reset().")
        self._tallies |= tallies
