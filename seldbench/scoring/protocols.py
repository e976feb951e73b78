"""The DCASE editions. Each is frozen: a changed rule needs a new name."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from seldbench.errors import InputError, unknown_name
from seldbench.events import FRAMES_PER_SECOND, MAX_FRAMES
from seldbench.scoring import counting, formulas
from seldbench.scoring.formulas import Metrics, mean_of_defined
from seldbench.scoring.matching import Counts, Matching

MAX_CLASSES = 1000
# Part of the signature. It changes only when a fault in our implementation of a protocol is mended.
_SCORER_VERSION = 1
_MINUTE = 60 * FRAMES_PER_SECOND


@dataclass(frozen=True)
class Protocol:
    name: str
    classes: int
    averages: tuple[str, ...]  # the default comes first
    scored_frames: Callable[[int], int]  # of a recording, from the last frame of its reference
    count: Callable[[Matching], Counts]
    formula: Callable[[Counts], Metrics]
    segment_frames: int = FRAMES_PER_SECOND
    has_distance: bool = False


def _one_minute(last: int) -> int:
    """The clips of those years last 60 s and the official scorers stop there. A longer reference is scored whole."""
    return _MINUTE if last < _MINUTE else MAX_FRAMES


def _seconds_begun_before(last: int) -> int:
    return -(-last // FRAMES_PER_SECOND) * FRAMES_PER_SECOND


def _frames_before(last: int) -> int:
    return last


_MICRO, _EITHER = ("micro",), ("macro", "micro")
_2022 = Protocol("dcase2022", 13, _EITHER, _seconds_begun_before, counting.count_2022, formulas.metrics_2021)
PROTOCOLS = {
    "dcase2020": Protocol("dcase2020", 14, _MICRO, _one_minute, counting.count_2020, formulas.metrics_2020),
    "dcase2021": Protocol("dcase2021", 12, _MICRO, _one_minute, counting.count_2021, formulas.metrics_2021),
    "dcase2022": _2022,
    "dcase2023": _2022,
    "dcase2024": Protocol(
        "dcase2024", 13, _EITHER, _frames_before, counting.count_2024, formulas.metrics_2024, 1, True
    ),
}


@dataclass(frozen=True)
class Rules:
    """A protocol with its options settled: all that a score depends on besides the events."""

    protocol: Protocol
    classes: int
    average: str
    frames: int | None

    @property
    def signature(self) -> str:
        distance = f"|relative-distance:{counting.THRESHOLD_RELATIVE_DISTANCE}" if self.protocol.has_distance else ""
        return (
            f"{self.protocol.name}|classes:{self.classes}|threshold:{counting.THRESHOLD_DEGREES}{distance}"
            f"|average:{self.average}|frames:{self.frames or 'auto'}|version:{_SCORER_VERSION}"
        )

    def metrics(self, counts: Counts) -> Metrics:
        """Averaged over the classes, whose axis is dropped."""
        by_class = self.protocol.formula(self.reduced(counts))
        return {name: mean_of_defined(values) for name, values in by_class.items()}

    def reduced(self, counts: Counts) -> Counts:
        """No more than the average needs."""
        return pooled(counts) if self.average == "micro" else counts


def pooled(counts: Counts) -> Counts:
    return {name: values.sum(axis=-1, keepdims=True) for name, values in counts.items()}


def rules_of(signature: str) -> Rules:
    found = re.fullmatch(r"(\w+)\|classes:(\d{1,9})\|.*\|average:(\w+)\|frames:(?:auto|(\d{1,9}))\|.*", signature)
    if found:
        rules = choose_rules(found[1], int(found[2]), found[3], int(found[4]) if found[4] else None)
        if rules.signature == signature:
            return rules
    raise InputError(f"This seldbench does not score as {signature!r}. Upgrade it.")


def choose_rules(
    protocol: str = "dcase2020", classes: int | None = None, average: str | None = None, frames: int | None = None
) -> Rules:
    if protocol.lower() not in PROTOCOLS:
        raise unknown_name("protocol", protocol, PROTOCOLS)
    chosen = PROTOCOLS[protocol.lower()]
    for name, value, limit in (("classes", classes, MAX_CLASSES), ("frames", frames, MAX_FRAMES)):
        if value is not None and value not in range(1, limit + 1):
            raise InputError(f"The number of {name} must be a whole number from 1 to {limit}, not {value!r}.")
    average = (average or chosen.averages[0]).lower()
    if average not in chosen.averages:
        raise InputError(f"{chosen.name} has no {average!r} average. Choose from: {', '.join(chosen.averages)}.")
    return Rules(chosen, int(classes or chosen.classes), average, None if frames is None else int(frames))
