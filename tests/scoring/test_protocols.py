import math
from collections import Counter
from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import given, strategies
from scipy.optimize import linear_sum_assignment

import seldbench
from seldbench import InputError
from seldbench.geometry import angle_between
from seldbench.scoring.pairing import Groups, pair
from tests.support import event_rows, events


def score(reference, prediction, **options):
    return seldbench.score(reference, prediction, classes=3, **options)


def angle(one, other):
    a1, e1, a2, e2 = map(math.radians, (*one, *other))
    return math.degrees(
        math.acos(min(1, math.sin(e1) * math.sin(e2) + math.cos(e1) * math.cos(e2) * math.cos(a1 - a2)))
    )


def counts_by_definition(reference, prediction):
    counts = Counter()
    for block in range(3):
        misses = false_alarms = 0
        for label in range(3):
            frames = [
                [[row[2:] for row in side if row[:2] == (frame, label)] for side in (reference, prediction)]
                for frame in range(10 * block, 10 * block + 10)
            ]
            heard, said = (any(frame[side] for frame in frames) for side in (0, 1))
            costs = [
                min(sum(map(angle, fewer, chosen, strict=True)) for chosen in permutations(more, len(fewer)))
                for fewer, more in (sorted(frame, key=len) for frame in frames)
                if fewer
            ]
            error = sum(costs) / len(costs) if costs else 0
            hit = bool(costs) and error <= 20
            counts.update(N_ref=heard, N_sys=said, TP=hit, M=bool(costs), angle=error)
            misses += heard and not hit
            false_alarms += said and not heard
        counts.update(FN=misses, FP=false_alarms, S=min(misses, false_alarms))
        counts.update(D=max(0, misses - false_alarms), I=max(0, false_alarms - misses))
    return counts


@given(event_rows(min_size=1), event_rows(), strategies.randoms())
def test_2020_counts_follow_the_definition_in_any_row_order(reference, guesses, random):
    near = [(frame, label, azimuth + random.uniform(-30, 30), up + 0.3) for frame, label, azimuth, up in reference[::2]]
    prediction = near + [(frame, label, azimuth + 0.37, up) for frame, label, azimuth, up in guesses]
    if max(Counter(row[:2] for row in reference + prediction).values()) > 9:
        return  # too many assignments for the definition to try
    expected = counts_by_definition(reference, prediction)
    random.shuffle(prediction)
    assert score(reference, prediction).counts == pytest.approx(dict(expected), abs=1e-6)


@given(strategies.integers(1, 7), strategies.integers(1, 7), strategies.randoms())
def test_pairs_are_scipys_even_where_they_tie(height, width, random):
    sides = [[(0, 0, random.choice([0, 10, 20, 30]), 0) for _ in range(size)] for size in (height, width)]
    reference, prediction = (Groups(events(rows), np.zeros(len(rows), dtype=int)) for rows in sides)
    pairs = pair(reference, prediction, angle_between, ties_matter=True)
    angles = angle_between(reference.events.azimuth[:, None], 0, prediction.events.azimuth, 0)
    assert np.array_equal([pairs.reference_row, pairs.predicted_row], linear_sum_assignment(angles))


def test_many_sources_are_paired_optimally():
    reference = [(0, 0, 30 * index, 0) for index in range(6)]
    prediction = [(0, 0, 30 * index + 2, 0) for index in reversed(range(7))]
    assert score(reference, prediction).metrics["LE"] == pytest.approx(6 * 2)


def test_a_reference_past_a_minute_is_scored_whole_unless_cut():
    reference, prediction = [(0, 0, 0, 0), (700, 0, 0, 0)], [(0, 0, 0, 0), (900, 1, 0, 0)]
    whole, cut = score(reference, prediction), score(reference, prediction, frames=600)
    assert (whole.metrics["ER"], cut.metrics["ER"]) == pytest.approx((1, 0))
    assert cut.unscored_rows == {"reference": 1, "prediction": 1}
    assert whole.signature != cut.signature


def test_no_reference_events_is_an_error():
    with pytest.raises(InputError, match="no events"):
        score([], [(0, 0, 0, 0)])


def test_an_absurd_number_of_sources_is_refused():
    with pytest.raises(InputError, match="more than 1000 rows"):
        score([(0, 0, 0, 0)], [(0, 0, *angles) for angles in product(range(40), repeat=2)])
