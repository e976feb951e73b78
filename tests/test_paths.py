import ctypes
import os
import shutil
import sys

import pytest

from seldbench.paths import visible_files

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
_CAPABILITIES_VERSION, _PAST_PERMISSIONS = 0x20080522, 0b110


@pytest.fixture
def lock():
    """Takes a path's permissions away. Linux's root, as in containers, gives up its right to ignore them."""
    modes = {}

    def lock(path):
        modes[path] = path.stat().st_mode
        path.chmod(0)

    if is_root := os.geteuid() == 0:
        libc, header, sets = ctypes.CDLL(None), (ctypes.c_uint32 * 2)(_CAPABILITIES_VERSION), (ctypes.c_uint32 * 6)()
        libc.capget(header, sets)
        libc.capset(header, type(sets)(sets[0] & ~_PAST_PERMISSIONS, *sets[1:]))
    yield lock
    if is_root:
        libc.capset(header, sets)
    for path, mode in modes.items():
        path.chmod(mode)


@pytest.mark.parametrize(
    ("locked", "command"),
    [
        ("own", "score own/metadata_dev own/metadata_dev"),
        ("own/metadata_dev", "score own/metadata_dev own/metadata_dev"),
        ("own/metadata_dev/more", "score own/metadata_dev own/metadata_dev"),
        ("own", "data check own/foa_dev"),
        ("own/foa_dev", "data check own"),
        ("own", "data simulate new --sounds own"),
        ("own", "data fetch new --archives own/foa_dev"),
        ("own", "verify own"),
        ("own", "info own/plugin.py:system"),
        ("runs", "run seld-t --data own --preset quick --pretrained runs/Cnn14.pth"),
        ("runs", "compare runs"),
        ("runs/b", "compare runs"),
        ("runs/b", "report runs/b"),
        ("runs", "predict runs/a own/foa_eval --out new"),
        ("runs/a/weights.safetensors", "predict runs/a own/foa_eval --out new"),
        ("own", "predict runs/a own/foa_eval --out new"),
        ("own/foa_eval/mix001.wav", "predict runs/a own/foa_eval --out new"),
    ],
)
def test_what_cannot_be_read_is_not_taken_for_missing(seldbench, own_data, tiny_run, tmp_path, lock, locked, command):
    (own_data / "metadata_dev/more").mkdir()
    for name in "ab":
        shutil.copytree(tiny_run.folder, tmp_path / "runs" / name)
    lock(tmp_path / locked)
    result = seldbench(*command.split())
    assert result.exit_code == 2
    assert "Permission denied" in result.stderr
    assert locked in result.stderr


def test_a_link_into_a_locked_folder_is_not_passed_over(tmp_path, lock):
    (tmp_path / "theirs/labels").mkdir(parents=True)
    (tmp_path / "ours").mkdir()
    (tmp_path / "ours/more").symlink_to(tmp_path / "theirs/labels")
    lock(tmp_path / "theirs")
    with pytest.raises(PermissionError, match="ours/more"):
        list(visible_files(tmp_path / "ours", ".csv"))


def test_the_locked_folders_at_the_top_of_a_disk_are_passed_over(tmp_path, lock):
    for name in ("lost+found", "System Volume Information", "$RECYCLE.BIN", ".Trash-0"):
        (tmp_path / name).mkdir()
        lock(tmp_path / name)
    (tmp_path / "a.csv").touch()
    assert list(visible_files(tmp_path, ".csv")) == [tmp_path / "a.csv"]
