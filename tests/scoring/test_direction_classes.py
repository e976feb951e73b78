import numpy as np
import pytest
from hypothesis import given, strategies
from sklearn.metrics import average_precision_score

import seldbench
from seldbench.scoring.direction_classes import direction_classes, mean_average_precision
from tests.support import events


@given(strategies.integers(0, 1000), strategies.sampled_from([2, 10, 10**6]))
def test_average_precision_is_scikit_learns_with_and_without_ties(seed, levels):
    rng = np.random.default_rng(seed)
    targets, scores = rng.random((40, 5)) < 0.3, rng.integers(levels, size=(40, 5)) / levels
    targets[0], targets[:, 4] = True, False
    assert mean_average_precision(targets, scores) == pytest.approx(
        average_precision_score(targets[:, :4], scores[:, :4])
    )


def test_azimuth_wraps_and_elevation_is_clamped():
    targets = direction_classes(events([(0, 0, 178, 60), (0, 1, -3, 2), (2, 0, 177, -44)]), 3)
    assert np.argwhere(targets["azimuth"]).tolist() == [[0, 0], [0, 35], [2, 71]]
    assert np.argwhere(targets["elevation"]).tolist() == [[0, 9], [0, 18], [2, 0]]


def test_frames_are_pooled_over_recordings():
    first, second = np.zeros((2, 2, 72))
    first[0, 36], second[1, 36] = 0.5, 0.9  # a true front, outranked by a false one in the other recording
    assert seldbench.direction_precision([[[0, 0, 0, 0]], []], azimuth=[first, second]) == {"azimuth": 0.5}


def test_scores_that_do_not_cover_the_reference_are_refused():
    with pytest.raises(seldbench.InputError, match="at least 6 frames by 19"):
        seldbench.direction_precision([[[5, 0, 0, 0]]], elevation=[np.zeros((3, 19))])
