"""How a data set is divided: by audio format, and into the folds that train, select and test."""

from dataclasses import dataclass

AUDIO_FORMATS = ("foa", "mic")
SPLIT_NAMES = ("dev", "eval", "eval-all")
# The evaluation files carry no fold in their names, so they count as one fold.
EVALUATION = "eval"


@dataclass(frozen=True)
class Split:
    train: tuple[str, ...]
    validation: tuple[str, ...]
    test: tuple[str, ...]


def dcase_splits(train: str, validation: str, test: str) -> dict[str, Split]:
    """From the folds of the development split. For evaluation, each fold moves up one role."""
    return {
        "dev": Split(tuple(train), tuple(validation), tuple(test)),
        "eval": Split(tuple(sorted(train + validation)), tuple(test), (EVALUATION,)),
        "eval-all": Split(tuple(sorted(train + validation + test)), (), (EVALUATION,)),
    }


# Those of TAU-NIGENS 2020, and of the simulated sets.
SPLITS = dcase_splits("3456", "2", "1")
