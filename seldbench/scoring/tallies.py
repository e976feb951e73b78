"""Counting recordings under a protocol. A recording's tally does not depend on which others are counted with it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from seldbench.events import FRAMES_PER_SECOND, Events
from seldbench.geometry import Integers
from seldbench.scoring.counting import count_detection
from seldbench.scoring.matching import CLASSLESS, Counts, Matching
from seldbench.scoring.protocols import Rules, pooled

# Enough to spread NumPy's cost for each call, and few enough to stay in the processor's cache.
_ROWS_AT_ONCE = 1 << 16


@dataclass(frozen=True, eq=False)
class Tally:
    labels: Integers  # the classes that either side has. Of many classes, a recording has few.
    counts: Counts  # of those classes
    detection: Counts  # pooled
    overlap: int  # the most reference rows in one frame
    unscored_references: int
    unscored_predictions: int


def tally(rules: Rules, references: Mapping[str, Events], predictions: Mapping[str, Events]) -> dict[str, Tally]:
    tallies = {}
    for names in _batches(references, predictions, rules.classes):
        limits = [
            rules.frames or rules.protocol.scored_frames(int(references[name].frame.max(initial=0))) for name in names
        ]
        heard, said = (
            [_before(side[name], limit) for name, limit in zip(names, limits, strict=True)]
            for side in (references, predictions)
        )
        matching = Matching(heard, said, rules.classes, rules.protocol.segment_frames)
        counts = rules.protocol.count(matching)
        if matching.segment_frames != FRAMES_PER_SECOND:
            matching = Matching(heard, said, rules.classes, FRAMES_PER_SECOND)
        present = count_detection(matching)
        detection, is_present = pooled(present), present["N_ref"] + present["N_sys"] > 0
        classless = {key: counts.pop(key) for key in CLASSLESS}
        by_class = np.stack(list(counts.values()), axis=1)
        for index, name in enumerate(names):
            labels = np.flatnonzero(is_present[index])
            tallies[name] = Tally(
                labels=labels,
                counts=dict(zip(counts, by_class[index].take(labels, axis=1), strict=True))
                | {key: values[index] for key, values in classless.items()},
                detection={counter: values[index] for counter, values in detection.items()},
                overlap=int(np.unique_counts(heard[index].frame).counts.max(initial=0)),
                unscored_references=len(references[name]) - len(heard[index]),
                unscored_predictions=len(predictions[name]) - len(said[index]),
            )
    return tallies


def _before(events: Events, limit: int) -> Events:
    return events if events.frame.max(initial=0) < limit else events[events.frame < limit]


def _batches(references: Mapping[str, Events], predictions: Mapping[str, Events], classes: int) -> Iterator[list[str]]:
    names, rows = [], 0
    for name in references:
        names.append(name)
        rows += len(references[name]) + len(predictions[name]) + classes
        if rows >= _ROWS_AT_ONCE:
            yield names
            names, rows = [], 0
    if names:
        yield names
