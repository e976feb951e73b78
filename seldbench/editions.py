"""The classes, splits and protocol of each DCASE data set."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import PurePath

from seldbench.splits import SPLITS, Split, dcase_splits

CLASSES = (
    "alarm",
    "crying baby",
    "crash",
    "barking dog",
    "running engine",
    "female scream",
    "female speech",
    "burning fire",
    "footsteps",
    "knocking on door",
    "male scream",
    "male speech",
    "ringing phone",
    "piano",
)
_STARSS_CLASSES = (
    "female speech",
    "male speech",
    "clapping",
    "telephone",
    "laughter",
    "domestic sounds",
    "footsteps",
    "door",
    "music",
    "musical instrument",
    "water tap",
    "bell",
    "knock",
)


@dataclass(frozen=True)
class Edition:
    title: str
    classes: tuple[str, ...]
    protocol: str
    splits: Mapping[str, Split]
    paths: str = ""  # a pattern that the paths of its files have, and no other edition's
    synthetic_folds: tuple[str, ...] = ()  # published apart, to train on as well

    @property
    def folds(self) -> list[str]:
        return sorted({fold for split in self.splits.values() for fold in split.train + split.validation + split.test})


EDITIONS = {
    "tau2020": Edition("TAU-NIGENS 2020", CLASSES, "dcase2020", SPLITS, r"/fold\d+_.*_ov\d"),
    "tau2021": Edition(
        "TAU-NIGENS 2021",
        tuple(name for name in CLASSES if name not in ("running engine", "burning fire")),
        "dcase2021",
        dcase_splits("1234", "5", "6"),
        "(foa|mic|metadata)_(dev|eval)/(dev-(train|val|test)|eval-test)/",
    ),
    # It has no validation fold. The baseline selects on the test fold; we keep the last weights.
    "starss": Edition(
        "STARSS22/23",
        _STARSS_CLASSES,
        "dcase2022",
        dcase_splits("3", "", "4"),
        "dev-(train|test)-(sony|tau)|(starss|dcase2022_seld_synth)[^/]*/(foa|mic|metadata)",
        synthetic_folds=("1", "2"),
    ),
}


def edition_of(paths: Iterable[PurePath]) -> str | None:
    """By the names that the official archives unpack to."""
    names = "\n".join(path.as_posix() for path in paths).lower()
    return next((name for name, edition in EDITIONS.items() if re.search(edition.paths, names)), None)
