import math
from collections import Counter
from itertools import permutations, product

import pytest
from hypothesis import given, strategies

from seldbench import InputError
from seldbench.scoring.scores import score_events
from tests.support import event_rows, events


def score(reference, prediction, **options):
    return score_events({"a": events(reference)}, {"a": events(prediction)}, classes=3, **options)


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
                min(sum(map(angle, fewer, chosen)) for chosen in permutations(more, len(fewer)))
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
def test_counts_follow_the_definition_in_any_row_order(reference, guesses, random):
    near = [(frame, label, azimuth + random.uniform(-30, 30), up + 0.3) for frame, label, azimuth, up in reference[::2]]
    prediction = near + [(frame, label, azimuth + 0.37, up) for frame, label, azimuth, up in guesses]
    if max(Counter(row[:2] for row in reference + prediction).values()) > 9:
        return  # too many assignments for the definition to try
    expected = counts_by_definition(reference, prediction)
    random.shuffle(prediction)
    assert score(reference, prediction).counts == pytest.approx(dict(expected), abs=1e-6)


@given(event_rows(min_size=1), event_rows(), event_rows(min_size=1), event_rows())
def test_recordings_count_alike_together_and_apart(first, first_guess, second, second_guess):
    references = {"a": events(first), "b": events(second)}
    together = score_events(references, {"a": events(first_guess), "b": events(second_guess)}, classes=3)
    assert together.recordings == {"a": score(first, first_guess).counts, "b": score(second, second_guess).counts}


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


def test_predictions_past_a_one_minute_reference_are_dropped_and_counted():
    result = score([(599, 0, 0, 0)], [(599, 0, 0, 0), (600, 0, 0, 0)])
    assert (result.counts["FP"], result.unscored_rows["prediction"]) == (0, 1)


def test_no_reference_events_is_an_error():
    with pytest.raises(InputError, match="no events"):
        score([], [(0, 0, 0, 0)])


def test_an_absurd_number_of_sources_is_refused():
    with pytest.raises(InputError, match="more than 1000 rows"):
        score([(0, 0, 0, 0)], [(0, 0, *angles) for angles in product(range(40), repeat=2)])
