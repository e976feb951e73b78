import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from zlib import crc32

import pytest

from seldbench import InputError
from seldbench.data.simulation import corpus
from seldbench.engine import resuming
from seldbench.engine.step import TrainingStep
from tests.support import TINY, predictions_of, rewrite_audio

pytestmark = pytest.mark.usefixtures("empty_cache")
SETTINGS = {
    "steps": 7,
    "batch": 16,
    "validate_every": 2,
    "start_at_prior": False,
    "dropout": 0.1,
    "mixup": 0.5,
    "chunk_hop_seconds": 2,
}


@pytest.fixture
def interrupted(run, monkeypatch):
    """A run that is stopped after some steps. Returns the run if it finished first."""
    monkeypatch.setattr(resuming, "SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(resuming, "_TIME_SHARE", 1e9)
    learn = TrainingStep.__call__

    def interrupted(steps, name="einv2", **options):
        taken = count()

        def stopping(*arguments):
            if next(taken) == steps:
                raise KeyboardInterrupt
            return learn(*arguments)

        with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
            patch.setattr(TrainingStep, "__call__", stopping)
            return run(name, **{"settings": SETTINGS} | options)

    return interrupted


def course(folder):
    stages = json.loads((folder / "history.json").read_text())["stages"].values()
    return [(point["step"], point["loss"], point["metrics"]) for stage in stages for point in stage["checkpoints"]]


@pytest.mark.parametrize(
    ("name", "changes", "attempts"),
    [
        ("einv2", {}, 3),
        ("seld-m", {"frozen": False}, 7),
        ("einv2", {"chunk_hop_seconds": None, "muon": 1, "pitch": 0.2}, 3),
    ],
)
def test_a_run_that_is_stopped_again_and_again_ends_as_an_unbroken_one(
    interrupted, run, tmp_path, empty_cache, name, changes, attempts
):
    unbroken = run(name, settings=SETTINGS | changes, out=tmp_path / "unbroken")
    shutil.rmtree(empty_cache)
    *stopped, resumed = (interrupted(3, name, settings=SETTINGS | changes) for _ in range(attempts))
    assert not any(stopped)
    assert (predictions_of(resumed), course(resumed.folder)) == (predictions_of(unbroken), course(unbroken.folder))
    assert list((tmp_path / "runs").iterdir()) == [resumed.folder]


def test_other_settings_or_data_never_pick_up_a_checkpoint(interrupted, own_data):
    interrupted(5, data=own_data)
    assert not interrupted(2, data=own_data, settings=SETTINGS | {"learning_rate": 0.01})
    assert interrupted(2, data=own_data)
    interrupted(5, data=own_data, seed=1)
    rewrite_audio([own_data / "foa_dev/fold3_room1_mix001_ov1.wav"], lambda samples: samples / 2)
    assert not interrupted(2, data=own_data, seed=1)


def test_a_damaged_checkpoint_is_named_and_left_there(interrupted, tmp_path):
    interrupted(3)
    (path,) = tmp_path.glob("runs/.*/*.checkpoint")
    path.write_bytes(path.read_bytes()[:5000] + b"flip" + path.read_bytes()[5004:])
    with pytest.raises(InputError, match=r"seld\.checkpoint is damaged"):
        interrupted(99)
    path.unlink()
    assert interrupted(99)


def test_a_full_disk_keeps_the_last_checkpoint(interrupted, monkeypatch):
    interrupted(5)

    def full(content):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(
            "seldbench.storage.zlib",
            SimpleNamespace(
                crc32=lambda part, start: full(part) if isinstance(part, memoryview) else crc32(part, start)
            ),
        )
        with pytest.raises(OSError, match=r"No space.*seld\.checkpoint"):
            interrupted(99)
    assert interrupted(2)


def command(data, out):
    code = "from seldbench.engine import resuming; resuming.SECONDS_BETWEEN_SAVES = 0; import seldbench.__main__"
    options = [
        "--data",
        data,
        "--preset",
        "quick",
        "--out",
        out,
        "--device",
        "cpu",
        "--set",
        "steps=150",
        "--set",
        "batch=2",
    ]
    return [sys.executable, "-c", code, "run", "seldnet", *options]


def files(out):
    return {path.name: path.read_bytes() for path in out.glob("[!.]*/predictions/*")}


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_signals_lose_nothing_and_two_processes_share_a_cache_and_a_run(tiny_data, tmp_path):
    alone = partial(subprocess.run, capture_output=True, check=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
    with ThreadPoolExecutor() as pool:
        twins = list(pool.map(alone, [command(tiny_data, tmp_path / "unbroken")] * 2))
    assert sum(b"quick preset, FOA" in each.stderr for each in twins) == 1

    def saved():
        return [path.stat().st_mtime_ns for path in tmp_path.glob("runs/.*/*.checkpoint")]

    for sent in (signal.SIGKILL, signal.SIGINT, signal.SIGTERM):
        before = saved()
        with subprocess.Popen(
            command(tiny_data, tmp_path / "runs"),
            stderr=subprocess.PIPE,
            env=alone.keywords["env"],
            preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),
        ) as process:
            while saved() == before and process.poll() is None:
                time.sleep(0.005)
            process.send_signal(sent)
            assert b"Traceback" not in process.communicate()[1]
    assert b"resuming at step" in alone(command(tiny_data, tmp_path / "runs")).stderr
    assert files(tmp_path / "runs") == files(tmp_path / "unbroken") != {}


@pytest.mark.parametrize(
    "damage",
    [Path.unlink, lambda path: rewrite_audio([path], lambda samples: samples / 2), lambda path: path.write_text("")],
)
def test_a_damaged_built_in_set_is_never_scored(run, monkeypatch, damage):
    monkeypatch.setattr(corpus, "BUILT_IN", replace(TINY, clips=1, frames=40))
    damage(corpus.built_in_folder() / "foa_dev/fold1_room1_mix001_ov2.wav")
    with pytest.raises(InputError, match=r"built-in set is damaged\. Remove"):
        run(data=None)


def test_digital_silence_trains_and_is_no_copy_of_other_silence(run, own_data):
    rewrite_audio(own_data.glob("foa_dev/*mix001*"), lambda samples: samples * 0)
    for path in own_data.glob("metadata_dev/*mix001*"):
        path.write_text("")
    assert 0 < run("salsa", data=own_data).metrics["SELD"] < 10
