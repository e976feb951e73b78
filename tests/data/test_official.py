import shutil

import pytest

from seldbench import official
from seldbench.layouts import read_events
from tests.support import SHARED, needs_shared, open_folds

NAME = "fold1_room1_mix001_ov1"


def test_the_list_has_the_600_development_and_200_evaluation_clips():
    names = {row["name"] for row in official._checksums()}
    assert [sum(name.startswith(start) for name in names) for start in ("fold", "mix")] == [600, 200]


@needs_shared
def test_real_labels_are_recognised_however_they_were_saved(tmp_path, monkeypatch):
    real = SHARED / f"scoring/cases/r01_tau2020_papafil/ref/{NAME}.csv"
    (tmp_path / "resaved.csv").write_text(real.read_text().replace(",", ".0;"), newline="\r\n")
    (events,) = read_events([tmp_path / "resaved.csv"], 14)
    assert not official.has_labels({NAME: events}, "1")  # the fold's other 99 are missing
    (row,) = [row for row in official._checksums() if row["name"] == NAME]
    monkeypatch.setattr(official, "_checksums", lambda: [row])
    assert [official.has_labels({NAME: each}, "1") for each in (events, events[1:])] == [True, False]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda root: None, True),
        (lambda root: shutil.copy(root / "foa_dev/fold2_room1_mix001_ov1.wav", root / f"foa_dev/{NAME}.wav"), False),
        (lambda root: (root / f"metadata_dev/{NAME}.csv").write_text("0,0,0,0,0"), False),
        (lambda root: [path.unlink() for path in root.glob(f"*/{NAME}.*")], False),
    ],
)
def test_a_data_set_is_official_only_when_it_is_whole_and_unchanged(own_data, as_official, change, expected):
    as_official(own_data)
    change(own_data)
    assert open_folds(own_data, "1").is_official("1") == expected
