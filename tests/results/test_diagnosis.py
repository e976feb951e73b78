import numpy as np
import pytest
from hypothesis import given

from seldbench.results.diagnosis import diagnose
from tests.support import event_rows, events

NONE = 3


def confusions(heard, said):
    found = diagnose([events(heard)], [events(said)], NONE).confusions
    return {(row, column): found[row, column] for row, column in np.argwhere(found).tolist()}


@pytest.mark.parametrize(
    ("heard", "said", "expected"),
    [
        ([(0, 0, 0, 0)], [(0, 0, 170, 0)], {(0, 0): 1}),
        ([(0, 0, 170, 0)], [(0, 1, -150, 0)], {(0, 1): 1}),
        ([(0, 0, 0, 0)], [(0, 1, 50, 0)], {(0, NONE): 1, (NONE, 1): 1}),
        ([(0, 0, 0, 0)], [(1, 0, 0, 0)], {(0, NONE): 1, (NONE, 0): 1}),
        # The right class wins over a nearer wrong one.
        ([(0, 0, 0, 0)], [(0, 1, 0, 0), (0, 0, 30, 0)], {(0, 0): 1, (NONE, 1): 1}),
        ([(0, 0, 0, 0), (0, 0, 90, 0)], [(0, 2, 85, 0), (0, 0, 5, 0)], {(0, 0): 1, (0, 2): 1}),
        ([(0, 2, 0, 0)], [], {(2, NONE): 1}),
    ],
)
def test_confusions_by_the_definition(heard, said, expected):
    assert confusions(heard, said) == expected


def test_recordings_are_never_paired_with_each_other():
    row, silence = events([(0, 0, 0, 0)]), events([])
    assert diagnose([row, silence], [silence, row], 1).confusions.tolist() == [[0, 1], [1, 0]]


@given(event_rows(frames=6), event_rows(frames=6))
def test_every_row_is_counted_once(heard, said):
    found = diagnose([events(heard)], [events(said)], NONE)
    for rows, totals in ((heard, found.confusions.sum(1)), (said, found.confusions.sum(0))):
        assert totals[:NONE].tolist() == [sum(row[1] == label for row in rows) for label in range(NONE)]
    for sectors in found.sectors.values():
        assert sum(sector.references for sector in sectors) == len(heard)
        assert sum(sector.found for sector in sectors) == found.confusions.trace()


def test_errors_go_to_the_sector_of_the_reference():
    heard = [(0, 0, 30, 0), (1, 0, 59, 0), (2, 0, 45, 0), (3, 0, 45, 0), (4, 0, 180, 0), (5, 0, 270, 45)]
    said = [(0, 0, 20, 0), (1, 0, 79, 0), (2, 0, 45, 60), (5, 0, -90, 40)]
    sectors = diagnose([events(heard)], [events(said)], 1).sectors
    counts = {name: [(each.start, each.references, each.found) for each in found] for name, found in sectors.items()}
    assert counts == {"azimuth": [(-180, 1, 0), (-90, 1, 1), (30, 4, 3)], "elevation": [(0, 5, 3), (30, 1, 1)]}
    assert [each.quartiles for each in sectors["azimuth"]] == [
        (),
        pytest.approx((5, 5, 5)),
        pytest.approx((15, 20, 40)),
    ]
