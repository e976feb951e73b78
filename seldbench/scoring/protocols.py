"""The DCASE editions. Each is frozen: a changed rule needs a new name."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from seldbench.editions import EDITIONS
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
    class_names: tuple[str, ...]
    averages: tuple[str, ...]  # the default comes first
    scored_frames: Callable[[int], int]  # of a recording, from the last frame of its reference
    count: Callable[[Matching], Counts]
    formula: Callable[[Counts], Metrics]
    segment_frames: int = FRAMES_PER_SECOND
    has_distance: bool = False

    @property
    def expects_one_minute(self) -> bool:
        return self.scored_frames is _one_minute


def _one_minute(last: int) -> int:
    """The clips of those years last 60 s and the official scorers stop there. A longer reference is scored whole."""
    return _MINUTE if last < _MINUTE else MAX_FRAMES


def _seconds_begun_before(last: int) -> int:
    return -(-last // FRAMES_PER_SECOND) * FRAMES_PER_SECOND


def _frames_before(last: int) -> int:
    return last


_MICRO, _EITHER = ("micro",), ("macro", "micro")
_TAU_2020, _TAU_2021, _STARSS = (EDITIONS[name].classes for name in ("tau2020", "tau2021", "starss"))
_2022 = Protocol("dcase2022", _STARSS, _EITHER, _seconds_begun_before, counting.count_2022, formulas.metrics_2021)
PROTOCOLS = {
    "dcase2020": Protocol("dcase2020", _TAU_2020, _MICRO, _one_minute, counting.count_2020, formulas.metrics_2020),
    "dcase2021": Protocol("dcase2021", _TAU_2021, _MICRO, _one_minute, counting.count_2021, formulas.metrics_2021),
    "dcase2022": _2022,
    "dcase2023": _2022,
    "dcase2024": Protocol(
        "dcase2024", _STARSS, _EITHER, _frames_before, counting.count_2024, formulas.metrics_2024, 1, True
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
        frames = "all" if self.frames == MAX_FRAMES else self.frames or "auto"
        return (
            f"{self.protocol.name}|classes:{self.classes}|threshold:{counting.THRESHOLD_DEGREES}{distance}"
            f"|average:{self.average}|frames:{frames}|version:{_SCORER_VERSION}"
        )

    def for_clips(self, lengths: Iterable[int]) -> Rules:
        """For clips whose frames are known. A rule made for clips of one minute must not cut longer ones."""
        is_cut = self.protocol.expects_one_minute and self.frames is None and max(lengths, default=0) > _MINUTE
        return replace(self, frames=MAX_FRAMES) if is_cut else self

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
    found = re.fullmatch(r"(\w+)\|classes:(\d{1,9})\|.*\|average:(\w+)\|frames:(?:auto|(all|\d{1,9}))\|.*", signature)
    if found:
        rules = choose_rules(found[1], int(found[2]), found[3], found[4])
        if rules.signature == signature:
            return rules
    raise InputError(f"This seldbench does not score as {signature!r}. Upgrade it.")


def choose_rules(
    protocol: str = "dcase2020", classes: int | None = None, average: str | None = None, frames: int | str | None = None
) -> Rules:
    if protocol.lower() not in PROTOCOLS:
        raise unknown_name("protocol", protocol, PROTOCOLS)
    chosen = PROTOCOLS[protocol.lower()]
    if isinstance(frames, str):
        frames = MAX_FRAMES if frames.lower() == "all" else int(frames) if frames.isdecimal() else frames
    for name, value, limit in (("classes", classes, MAX_CLASSES), ("frames", frames, MAX_FRAMES)):
        if value is not None and value not in range(1, limit + 1):
            raise InputError(f"The number of {name} must be a whole number from 1 to {limit}, not {value!r}.")
    average = (average or chosen.averages[0]).lower()
    if average not in chosen.averages:
        raise InputError(f"{chosen.name} has no {average!r} average. Choose from: {', '.join(chosen.averages)}.")
    return Rules(chosen, int(classes or len(chosen.class_names)), average, None if frames is None else int(frames))
