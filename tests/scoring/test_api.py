import pickle

import numpy as np
import pytest
from hypothesis import given, strategies
from scipy.spatial.transform import Rotation

import seldbench
from seldbench import Accumulator, Events, InputError
from tests.support import event_rows

every_protocol = pytest.mark.parametrize("protocol", ["dcase2020", "dcase2021", "dcase2022", "dcase2024"])
recording = strategies.tuples(event_rows(), event_rows(), strategies.integers(0, 99))


def arrays(reference, guesses, seed):
    """In the polar_distance layout. Random fractions keep angles clear of ties and of the threshold."""
    rng = np.random.default_rng(seed)
    reference = np.array([*reference, (0, 0, 0, 0), (29, 1, 0, 0)], dtype=float)
    prediction = np.concatenate([reference[::2], np.reshape(guesses, (-1, 4))])
    for rows in (reference, prediction):
        rows[:, 2:] += rng.uniform(-9, 9, (len(rows), 2))
    return [
        np.column_stack([rows[:, :2], np.zeros(len(rows)), rows[:, 2:], rng.uniform(1, 4, len(rows)) * unit])
        for rows, unit in ((reference, 100), (prediction, 1))
    ]


def cartesian(rows, rotation=None):
    front = Rotation.from_euler("ZY", rows[:, 3:5] * [1, -1], degrees=True)
    return np.column_stack([rows[:, :3], (rotation * front if rotation else front).apply([2.5, 0, 0]), rows[:, 5]])


def counts(reference, prediction, protocol):
    formats = {
        side: "polar_distance" if rows.shape[1] == 6 else None
        for side, rows in (("ref_format", reference), ("pred_format", prediction))
    }
    return seldbench.score(reference, prediction, protocol=protocol, **formats).counts


@every_protocol
@given(recording)
def test_rotation_and_coordinate_form_change_nothing(protocol, drawn):
    reference, prediction = arrays(*drawn)
    expected, turn = pytest.approx(counts(reference, prediction, protocol), abs=1e-6), Rotation.random(rng=drawn[2])
    assert counts(reference, cartesian(prediction), protocol) == expected
    assert counts(cartesian(reference, turn), cartesian(prediction, turn), protocol) == expected


@every_protocol
@given(recording)
def test_row_order_changes_nothing_but_the_slots_of_2021_and_2022(protocol, drawn):
    reference, prediction = arrays(*drawn)
    rng = np.random.default_rng(drawn[2])
    if protocol in ("dcase2021", "dcase2022"):
        reordered = reference[np.argsort(-reference[:, 0], kind="stable")]
    else:
        reordered = rng.permutation(reference)
    assert counts(reordered, rng.permutation(prediction), protocol) == pytest.approx(
        counts(reference, prediction, protocol)
    )


@every_protocol
@given(strategies.lists(recording, min_size=2, max_size=3))
def test_together_apart_and_in_any_order_give_the_very_same_score(protocol, drawn):
    options = {"protocol": protocol, "ref_format": "polar_distance", "pred_format": "polar_distance"}
    pairs = {f"r{index}": arrays(*each) for index, each in enumerate(drawn)}
    together = seldbench.score(*({name: pair[side] for name, pair in pairs.items()} for side in (0, 1)), **options)
    assert together.recordings == {name: seldbench.score(*pair, **options).counts for name, pair in pairs.items()}

    here, elsewhere, unnamed = (Accumulator(**options) for _ in range(3))
    for index, name in enumerate(reversed(pairs)):
        (elsewhere if index % 2 else here).add(*pairs[name], name)
        unnamed.add(*pairs[name])
    here.merge(pickle.loads(pickle.dumps(elsewhere)))
    assert here.score().as_dict() == together.as_dict()
    assert (unnamed.score().counts, unnamed.score().metrics) == (together.counts, together.metrics)


def test_an_accumulator_counts_a_name_once_and_survives_bad_input():
    accumulator, rows = Accumulator(), [[0, 0, 0, 0]]
    accumulator.add(rows, rows, "a")
    with pytest.raises(InputError, match="'a' would be counted twice"):
        accumulator.add(rows, [], "a")
    with pytest.raises(InputError, match="The prediction of 'b', row 1: class 14"):
        accumulator.add(rows, [*rows, [0, 14, 0, 0]], "b")
    with pytest.raises(InputError, match="Cannot merge"):
        accumulator.merge(Accumulator(classes=3))
    assert accumulator.score().metrics["ER"] == 0
    accumulator.reset()
    accumulator.add(rows, [], "a")
    assert accumulator.score().metrics["ER"] == pytest.approx(1)


def test_dense_outputs_become_events():
    active, vectors = np.zeros((3, 2, 5), dtype=bool), np.zeros((3, 2, 5, 3))
    active[2, 1, 4], vectors[2, 1, 4] = True, (0, 0.5, 0.5)
    assert Events.from_activity(active, vectors).table().tolist() == [[2, 4, 1, 90, 45]]
    assert seldbench.score([[2, 4, 100, 45]], Events.from_activity(active[:, 1], vectors[:, 1])).counts["TP"] == 1
    with pytest.raises(InputError, match="Apply a threshold"):
        Events.from_activity(active * 0.9, vectors)
    with pytest.raises(InputError, match="one more axis"):
        Events.from_activity(active, vectors.swapaxes(2, 3))


@pytest.mark.parametrize(
    ("prediction", "options", "message"),
    [
        ([[0, 0, 0, 0], [1, 0]], {}, "not a table of numbers"),
        ([0, 0, 0, 0], {}, r"shape \(4,\)"),
        ({"a": []}, {}, "no names to match"),
        ([], {"average": "macro"}, "dcase2020 has no 'macro' average"),
        ([], {"classes": 0}, "number of classes"),
        ([], {"frames": 10**12}, "number of frames"),
        ([[0, 0, 0, 0]], {"protocol": "dcase2024"}, "row 0: there is no distance"),
        ([[0, 0, 0, 50, 0, 200]], {"protocol": "dcase2024"}, "predictions in metres"),
    ],
)
def test_bad_arrays_and_options_are_refused(prediction, options, message):
    with pytest.raises(InputError, match=message):
        seldbench.score([[0, 0, 0, 50, 0, 200], [5, 0, 0, 50, 0, 200]], prediction, **options)
