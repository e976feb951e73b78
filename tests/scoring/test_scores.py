import pytest
from hypothesis import given

import seldbench
from tests.support import event_rows

REFERENCES = {"single": [[0, 0, 0, 0], [10, 0, 0, 0]], "double": [[0, 0, 0, 0], [0, 1, 90, 0]], "silent": []}
PREDICTIONS = {
    "single": [[0, 0, 10, 0]],
    "double": [[0, 0, 40, 0], [0, 1, 90, 0], [10, 2, 0, 0]],
    "silent": [[0, 2, 0, 0]],
}


@pytest.fixture
def score():
    return seldbench.score(REFERENCES, PREDICTIONS, classes=3)


def test_by_class(score):
    rows = score.by_class()
    assert [(row["N_ref"], row["F"], row["LE"], row["LR"]) for row in rows.values()] == [
        pytest.approx(row) for row in [(3, 2 / 5, 25, 4 / 5), (1, 1, 0, 1), (0, 0, 180, 0)]
    ]


def test_by_recording_and_overlap_are_the_scores_of_those_recordings_alone(score):
    for overlap, name in ((1, "single"), (2, "double")):
        alone = seldbench.score(REFERENCES[name], PREDICTIONS[name], classes=3).metrics | {"N_ref": 2}
        assert score.by_recording()[name] == score.by_overlap()[overlap] == alone
    assert score.by_recording()["silent"]["ER"] is score.by_overlap()[0]["SELD"] is None


def test_the_true_recall_ignores_false_alarms_as_2020s_lr_does_not(score):
    assert (score.localization_recall, score.metrics["LR"]) == pytest.approx((3 / 4, 2 * 3 / (4 + 5)))


@pytest.mark.parametrize("protocol", ["dcase2020", "dcase2022", "dcase2024"])
@given(reference=event_rows(min_size=1), prediction=event_rows())
def test_detection_follows_the_segment_based_definition(protocol, reference, prediction):
    heard, said = ({(frame // 10, label) for frame, label, *_ in side} for side in (reference, prediction))
    errors = sum(
        max(sum(cell[0] == second for cell in faults) for faults in (heard - said, said - heard)) for second in range(3)
    )
    sides = ([(*row[:2], 0, *row[2:], far) for row in side] for side, far in ((reference, 100), (prediction, 1)))
    score = seldbench.score(*sides, protocol=protocol, frames=30, pred_format="polar_distance")
    assert score.detection == pytest.approx(
        {"ER": errors / len(heard), "F": 2 * len(heard & said) / (len(heard) + len(said))}
    )


@pytest.mark.parametrize(
    ("protocol", "signature"),
    [
        ("dcase2020", "dcase2020|classes:14|threshold:20|average:micro|frames:auto|version:1"),
        ("dcase2021", "dcase2021|classes:12|threshold:20|average:micro|frames:auto|version:1"),
        ("DCASE2023", "dcase2022|classes:13|threshold:20|average:macro|frames:auto|version:1"),
        ("dcase2024", "dcase2024|classes:13|threshold:20|relative-distance:1|average:macro|frames:auto|version:1"),
    ],
)
def test_signatures_and_each_years_defaults(protocol, signature):
    assert seldbench.score([[0, 0, 0, 50, 0, 200], [5, 0, 0, 50, 0, 200]], [], protocol=protocol).signature == signature


def test_later_editions_report_what_their_length_rule_leaves_out():
    references = {"a": [[0, 0, 0, 0], [10, 0, 0, 0]], "silent": []}
    predictions = {"a": [[0, 0, 0, 0], [15, 0, 0, 0]], "silent": [[3, 0, 0, 0]]}
    official, whole = (
        seldbench.score(references, predictions, protocol="dcase2022", frames=each) for each in (None, 20)
    )
    assert (official.unscored_rows, official.counts["I"]) == ({"reference": 1, "prediction": 2}, 0)
    assert (whole.unscored_rows, whole.counts["I"]) == ({"reference": 0, "prediction": 0}, 1)
