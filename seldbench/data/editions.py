"""The classes, splits and protocol of each DCASE data set."""

from collections.abc import Mapping
from dataclasses import dataclass

from seldbench.data.splits import SPLITS, Split, dcase_splits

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

    @property
    def folds(self) -> list[str]:
        return sorted({fold for split in self.splits.values() for fold in split.train + split.validation + split.test})


EDITIONS = {
    "tau2020": Edition("TAU-NIGENS 2020", CLASSES, "dcase2020", SPLITS),
    "tau2021": Edition(
        "TAU-NIGENS 2021",
        tuple(name for name in CLASSES if name not in ("running engine", "burning fire")),
        "dcase2021",
        dcase_splits("1234", "5", "6"),
    ),
    # It has no validation fold. The baseline selects on the test fold; we keep the last weights.
    "starss": Edition("STARSS22/23", _STARSS_CLASSES, "dcase2022", dcase_splits("3", "", "4")),
}
