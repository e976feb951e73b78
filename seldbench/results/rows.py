"""What a comparison holds, whatever format it is shown in."""

from dataclasses import dataclass, field

from seldbench.results.record import EXTERNAL, Speed
from seldbench.scoring.uncertainty import Intervals

PUBLISHED = "published"
SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Ablation:
    """A row's SELD minus that of the system which it lacks a part of."""

    parent: str
    gap: float
    interval: tuple[float, float] | None
    p_value: float | None


@dataclass(frozen=True)
class Row:
    """One system, averaged over its seeds. None is a fact that is not known."""

    system: str
    fidelity: str
    metrics: dict[str, float]
    notes: tuple[str, ...] = ()  # what sets this row apart from the system as it ships
    seeds: tuple[int, ...] = ()
    spread: dict[str, float] | None = None  # the standard deviation over seeds
    intervals: Intervals | None = None
    stages: dict[str, dict[str, float]] = field(default_factory=dict)  # the metrics of those before the last
    is_leader: bool = False  # the best row that has counts, which the others are tested against
    p_value: float | None = None  # of the gap in SELD
    ablation: Ablation | None = None
    parameters: int | None = None
    speed: Speed | None = None
    machine: str = ""  # where the speed was measured
    audio: str | None = None
    train_folds: tuple[str, ...] | None = None
    augmentation: tuple[str, ...] | None = None
    outside_data: tuple[str, ...] = ()
    ensemble: bool | None = None
    unverified: bool = False
    source: str = ""  # a citation, or an outside system's description
    printed: dict[str, str] = field(default_factory=dict)  # published figures, with their own digits
    flagged: tuple[str, ...] = ()  # the metrics that are known to be wrong

    @property
    def title(self) -> str:
        return self.system + (f" ({', '.join(self.notes)})" if self.notes else "")

    @property
    def is_significant(self) -> bool | None:
        return None if self.p_value is None else self.p_value < SIGNIFICANCE

    def is_ablation_of(self, other: Row) -> bool:
        """By its name, NAME-no-PART, if all else is the same."""
        is_alike = (self.notes, self.audio, self.outside_data) == (other.notes, other.audio, other.outside_data)
        return is_alike and self.system.startswith(f"{other.system}-no-")

    def marks(self) -> list[str]:
        """All that a reader must know before comparing this row with another."""
        facts = {
            self.fidelity: self.fidelity in (PUBLISHED, EXTERNAL, "reconstruction"),
            "unverified": self.unverified,
            "MIC": self.audio and self.audio != "foa",
            "augmented": self.augmentation,
            "ensemble": self.ensemble,
            "outside data": bool(self.outside_data),
        }
        return [name + "?" * (holds is None) for name, holds in facts.items() if holds or holds is None]


@dataclass(frozen=True)
class Group:
    """Rows of one data set, split, preset and protocol, best first."""

    data: str
    split: str
    preset: str
    signature: str
    rows: tuple[Row, ...]
    fingerprint: str | None = None  # None for the official data
    simulated: bool = False
    trained_elsewhere: str | None = None
    quoted_from: str | None = None  # for another's table, which keeps its order and is not ranked

    def ablations(self) -> list[list[Row]]:
        """Each system that has any, followed by them."""
        families = [[row, *(each for each in self.rows if each.is_ablation_of(row))] for row in self.rows]
        return [family for family in families if len(family) > 1]

    def caption(self) -> str:
        if self.quoted_from:
            return self.quoted_from
        data = ("simulated data " if self.simulated else "") + self.data
        if self.fingerprint:
            data += f" ({self.fingerprint})"
        caption = f"{self.preset.capitalize()} preset on {data}, {self.split} split."
        if self.trained_elsewhere:
            caption += f" Weights trained on {self.trained_elsewhere}."
        if self.fingerprint or self.preset != "paper":
            caption += " Not comparable with published DCASE results."
        return caption


def ranked(rows: list[Row]) -> tuple[Row, ...]:
    return tuple(sorted(rows, key=lambda row: (row.metrics["SELD"], row.title)))
