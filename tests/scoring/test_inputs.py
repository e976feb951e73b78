import subprocess
import sys

import pytest

import seldbench


@pytest.fixture
def folders(tmp_path):
    for side in ("ref", "pred"):
        (tmp_path / side).mkdir()
        for name in ("fold1_a", "fold2_b"):
            (tmp_path / side / f"{name}.csv").write_text("0,1,0,10,0\n")
    return tmp_path / "ref", tmp_path / "pred"


def test_nested_folders_letter_case_and_stray_files_change_nothing(folders):
    reference, prediction = folders
    clean = seldbench.score(*folders).as_dict()
    (reference / "room").mkdir()
    (reference / "fold1_a.csv").rename(reference / "room/fold1_a.csv")
    (prediction / "fold2_b.csv").rename(prediction / "FOLD2_B.CSV")
    for stray in (".DS_Store", "._fold1_a.csv", "notes.txt"):
        (prediction / stray).write_bytes(b"\0\1")
    assert seldbench.score(*folders).as_dict() == clean


def test_a_missing_prediction_is_an_error_unless_left_out_on_purpose(folders):
    (folders[1] / "fold2_b.csv").unlink()
    with pytest.raises(seldbench.InputError, match=r"no prediction for .*fold2_b\.csv"):
        seldbench.score(*folders)
    assert list(seldbench.score(*folders, only="fold1_*").recordings) == ["fold1_a"]


def test_a_prediction_without_a_reference_is_an_error(folders):
    (folders[1] / "extra.csv").touch()
    with pytest.raises(seldbench.InputError, match=r"no reference for .*extra\.csv"):
        seldbench.score(*folders)


def test_two_files_for_one_recording_are_an_error(folders):
    (folders[1] / "old").mkdir()
    (folders[1] / "old/fold1_a.csv").touch()
    with pytest.raises(seldbench.InputError, match="same recording"):
        seldbench.score(*folders)


def test_an_empty_prediction_is_silence(folders):
    (folders[1] / "fold2_b.csv").write_text("")
    assert seldbench.score(*folders).metrics["ER"] == pytest.approx(0.5)


def test_scoring_imports_neither_torch_nor_scipy(folders):
    program = "import sys, seldbench.cli; seldbench.score(*sys.argv[1:]); print({'torch', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program, *folders], text=True).strip() == "set()"
