import math
from collections import Counter

import pytest
import torch
from hypothesis import given

from seldbench.systems.formats.class_wise import ClassWise
from seldbench.systems.formats.gated_tracks import GatedTracks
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


@given(event_rows())
def test_class_wise_gives_back_the_last_source_of_each_class_and_frame(rows):
    kept = {row[:2]: row for row in rows}
    assert sorted(rows_of(ClassWise().decode(encode(ClassWise(), rows)))) == sorted(kept.values())


@pytest.mark.parametrize("output", [TrackWise(), GatedTracks()], ids=lambda each: type(each).__name__)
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
