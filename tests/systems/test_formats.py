import math
from collections import Counter
from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given

from seldbench.scoring.direction_classes import direction_classes
from seldbench.scoring.protocols import choose_rules
from seldbench.systems.formats.accdoa import ACCDOA
from seldbench.systems.formats.class_angles import ClassAngles
from seldbench.systems.formats.class_wise import ClassWise
from seldbench.systems.formats.gated_tracks import GatedTracks
from seldbench.systems.formats.grid_tracks import GridTracks
from seldbench.systems.formats.named_tracks import NamedTracks
from seldbench.systems.formats.single_tasks import Detection, DirectionClasses
from seldbench.systems.formats.track_wise import TrackWise
from seldbench.systems.labels import to_labels
from tests.support import event_rows, events, rows_of

LOG2 = math.log(2)


def encode(output, rows, frames=25, classes=3):
    return output.encode(to_labels(events(rows), frames), classes)


@pytest.mark.parametrize("output", [TrackWise(), GatedTracks()], ids=lambda each: type(each).__name__)
@given(rows=event_rows())
def test_tracks_give_back_the_first_two_sources_of_each_frame(output, rows):
    seen, kept = Counter(), []
    for row in rows:
        seen[row[0]] += 1
        kept += [row] * (seen[row[0]] <= 2)
    assert sorted(rows_of(output.decode(encode(output, rows)))) == sorted(kept)


@pytest.mark.parametrize("output", [ClassWise(), ClassAngles()], ids=lambda each: type(each).__name__)
@given(rows=event_rows())
def test_class_wise_gives_back_the_last_source_of_each_class_and_frame(output, rows):
    kept = {row[:2]: row for row in rows}
    assert sorted(rows_of(output.decode(encode(output, rows)))) == sorted(kept.values())


@pytest.mark.parametrize(
    "output", [TrackWise(), GatedTracks(), GridTracks(), NamedTracks()], ids=lambda each: type(each).__name__
)
@given(rows=event_rows())
def test_track_losses_ignore_which_track_holds_which_source_in_each_frame(output, rows):
    targets = encode(output, rows)[None]
    generator = torch.Generator().manual_seed(0)
    outputs = torch.randn(targets.shape, generator=generator)
    swapped = torch.where(torch.rand(1, 25, 1, 1, generator=generator) < 0.5, targets.flip(2), targets)
    torch.testing.assert_close(output.loss(outputs, swapped), output.loss(outputs, targets))


def test_the_track_wise_loss_takes_the_better_assignment_and_is_not_masked():
    output = TrackWise(detection_weight=0.5, direction_weight=0.5)
    outputs = torch.zeros(1, 1, 2, 6)
    outputs[0, 0, :, 3] = torch.tensor([0.3, 1])
    assert output.loss(outputs, encode(output, [(0, 1, 0, 0)], 1)[None]) == pytest.approx((LOG2 + 0.3**2 / 6) / 2)


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (ClassWise(detection_loss="squared"), 0.25 + 2 / 6),
        (ClassWise(direction_loss="root", direction_weight=1000), LOG2 + 1000 * math.sqrt(2) / 6),
        (ClassWise(direction_loss="absolute"), LOG2 + 1),
    ],
)
def test_class_wise_losses_count_directions_only_of_active_classes(output, expected):
    outputs = torch.zeros(1, 1, 3, 4)
    outputs[0, 0, 1, 1:] = 0.9
    assert output.loss(outputs, encode(output, [(0, 0, 0, 0), (0, 2, 90, 0)], 1)[None]) == pytest.approx(expected)


def test_the_gated_loss_goes_the_short_way_round():
    outputs = torch.zeros(1, 1, 2, 7)
    outputs[..., -2] = math.radians(-170)
    expected = math.log(4) + LOG2 + math.radians(20 + 10) / 2
    assert GatedTracks().loss(outputs, encode(GatedTracks(), [(0, 0, 170, 10)], 1)[None]) == pytest.approx(expected)


def test_a_gated_track_needs_both_activity_and_a_class():
    activated = encode(GatedTracks(), [(frame, 0, 0, 0) for frame in range(3)], 3)
    activated[0, 0, -3] = 0.4
    activated[1, 0, :4] = torch.tensor([0.3, 0, 0, 0.7])
    assert GatedTracks().decode(activated).frame.tolist() == [2]


@pytest.mark.parametrize("output", [TrackWise(), GatedTracks(), ClassWise(), ClassWise(direction_loss="root")])
def test_a_silent_batch_has_finite_gradients(output):
    targets = encode(output, [])[None]
    outputs = torch.ones_like(targets, requires_grad=True)
    output.loss(outputs, targets).backward()
    assert outputs.grad.isfinite().all()


def first_of_each(rows, key, most):
    seen = Counter()
    return [row for row in rows if seen.update([key(row)]) or seen[key(row)] <= most]


@pytest.mark.parametrize("tracks", [1, 2, 3])
@given(rows=event_rows(frames=4))
def test_accdoa_gives_back_the_first_sources_of_each_class(tracks, rows):
    output, rows = ACCDOA(tracks=tracks, merge_degrees=0), list(dict.fromkeys(rows))
    assert sorted(rows_of(output.decode(encode(output, rows)))) == sorted(
        first_of_each(rows, lambda row: row[:2], tracks)
    )


@pytest.mark.parametrize(
    ("azimuths", "expected"), [((0, 14, 90), [7, 90]), ((0, 16, 90), [0, 16, 90]), ((0, 24, 12), [12])]
)
def test_near_tracks_are_merged(azimuths, expected):
    output = ACCDOA(tracks=3)
    assert output.decode(encode(output, [(0, 0, each, 0) for each in azimuths])).azimuth.tolist() == expected


@given(event_rows(frames=2, classes=2, max_size=10))
def test_adpit_takes_the_best_filling_that_uses_every_source(rows):
    targets = encode(ACCDOA(tracks=3), rows, 2, 2)
    outputs, errors = torch.randn(targets.shape, generator=torch.Generator().manual_seed(0)), []
    for said, heard in zip(outputs.flatten(0, 1), targets.flatten(0, 1), strict=True):
        sources = [each for each in heard if each.any()] or [heard[0]]
        ways = [way for way in product(range(len(sources)), repeat=3) if len(set(way)) == len(sources)]
        errors.append(min((said - torch.stack([sources[index] for index in way])).square().mean() for way in ways))
    assert ACCDOA(tracks=3).loss(outputs[None], targets[None]) == pytest.approx(np.mean(errors), rel=1e-5)


def test_the_angle_loss_is_periodic_and_masked():
    outputs = torch.zeros(1, 1, 3, 3)
    outputs[0, 0, :, 1] = math.radians(-150)
    expected = LOG2 + (1 - 2 / 3.5) + (1 - math.cos(math.radians(60))) + math.radians(10) ** 2
    assert ClassAngles().loss(outputs, encode(ClassAngles(), [(0, 0, 150, 10)], 1)[None]) == pytest.approx(expected)


@pytest.mark.parametrize("blur", [0, 7])
@given(rows=event_rows())
def test_grid_tracks_give_back_two_sources_on_the_grid(blur, rows):
    output = GridTracks(blur_degrees=blur)
    kept = first_of_each(rows, lambda row: row[0], 2)
    expected = [
        (*row[:2], (5 * round(row[2] / 5) + 180) % 360 - 180, np.clip(5 * round(row[3] / 5), -45, 45)) for row in kept
    ]
    assert sorted(rows_of(output.decode(encode(output, rows)))) == sorted(expected)


def test_the_count_picks_the_likeliest_tracks():
    activated = encode(GridTracks(), [(0, 0, 0, 0), (0, 1, 90, 0)], 1)
    activated[0, 0, :4], activated[0, :, -3:] = torch.tensor([0.6, 0, 0, 0.4]), torch.tensor([0.3, 0.4, 0.3])
    assert rows_of(GridTracks().decode(activated)) == [(0, 1, 90, 0)]


@given(event_rows(min_size=1))
def test_single_tasks_encode_what_the_scorer_counts_and_their_targets_score_perfectly(rows):
    marks = np.hstack(list(direction_classes(events(rows), 25).values()))
    assert np.array_equal(encode(DirectionClasses(), rows), marks)
    for output, best in (
        (Detection(), [0, 1]),
        (DirectionClasses(), [1] * 3),
        (DirectionClasses(angles="elevation"), [1]),
    ):
        metrics = output.evaluate({"a": events(rows)}, {"a": encode(output, rows)}, choose_rules(classes=3))
        assert list(metrics.values()) == pytest.approx(best)


def test_named_tracks_compete_with_silence_and_only_active_tracks_have_a_direction():
    output, outputs = NamedTracks(), torch.zeros(1, 1, 2, 6)
    outputs[0, 0, :, 3] = torch.tensor([-5, 0.4])
    expected = math.log(4) + 0.6 / 2
    assert output.loss(outputs, encode(output, [(0, 1, 0, 0)], 1)[None]) == pytest.approx(expected, abs=1e-4)
    assert output.activate(outputs)[..., :3].unique().tolist() == [0.25]
    assert output.activate(outputs)[0, 0, :, 3].tolist() == pytest.approx([-1.25, 0.1])
