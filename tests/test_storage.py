from types import SimpleNamespace

import pytest

from seldbench import InputError
from seldbench.storage import atomic, refuse_without_space


def test_an_interrupted_write_leaves_the_old_file_and_no_litter(tmp_path):
    target = tmp_path / "file"
    target.write_text("old")

    def write():
        with atomic(target) as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write()
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("file", "old")]


def test_small_sizes_are_not_shown_as_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda folder: SimpleNamespace(free=2_000_000))
    with pytest.raises(InputError, match=r"has 2\.0 MB free, but this needs 30\.0 MB"):
        refuse_without_space(tmp_path, 3e7, "")
