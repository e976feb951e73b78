"""How a data set is divided: by audio format, and into the folds that train, select and test."""

from dataclasses import dataclass

# The evaluation files carry no fold in their names, so they count as one fold.
EVALUATION = "eval"
AUDIO_FORMATS = ("foa", "mic")


@dataclass(frozen=True)
class Split:
    train: tuple[str, ...]
    validation: tuple[str, ...]
    test: tuple[str, ...]


SPLITS = {
    "dev": Split(train=("3", "4", "5", "6"), validation=("2",), test=("1",)),
    "eval": Split(train=("2", "3", "4", "5", "6"), validation=("1",), test=(EVALUATION,)),
    "eval-all": Split(train=("1", "2", "3", "4", "5", "6"), validation=(), test=(EVALUATION,)),
}
