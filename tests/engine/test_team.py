import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch

import seldbench
from seldbench.engine.hardware import CPU
from seldbench.engine.jobs import Request, plan
from seldbench.engine.runs import run_jobs
from seldbench.engine.team import Team
from seldbench.results.record import read_run
from tests.engine import teammate
from tests.support import BRIEF_OPTIONS, predictions_of

# Stops the first attempt, in every process, after its third step was saved.
STOPPING = """
import os
from seldbench.cli import main
from seldbench.engine import resuming, step

resuming.Snapshots.is_due, learn, steps = True, step.TrainingStep.__call__, iter(range(4))
step.TrainingStep.__call__ = lambda *arguments: (learn(*arguments), next(steps) < 3 or os._exit(1))[0]
main()
"""


def torchrun(*arguments):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", "--local-addr", "127.0.0.1"]
    meeting = ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
    return subprocess.run([*launcher, *meeting, *map(str, arguments)], capture_output=True, text=True, timeout=300)


@pytest.fixture(autouse=True)
def _on_loopback(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")


def test_two_processes_have_one_processs_gradients_and_do_each_item_once(tmp_path):
    ended = torchrun(Path(teammate.__file__), tmp_path / "found.pt")
    assert ended.returncode == 0, ended.stderr
    found, done = torch.load(tmp_path / "found.pt")
    assert done == [(0, 0), (1, 1), (2, 0), (3, 1), (4, 0)]
    for (name, _), (loss, gradient) in zip(teammate.CASES, found, strict=True):
        expected_loss, expected = teammate.gradients(name, CPU)
        assert loss == pytest.approx(expected_loss.item(), rel=1e-5)
        assert (gradient - expected).norm() < 1e-4 * expected.norm()


def test_a_team_resumes_to_the_same_run_and_scores_each_clip_once(tiny_data, tmp_path):
    (tmp_path / "stopping.py").write_text(STOPPING)
    command = ["run", "multi-accdoa", "--data", tiny_data, *BRIEF_OPTIONS, "--set", "steps=6", "--set", "dropout=0.1"]
    assert torchrun(tmp_path / "stopping.py", *command, "--out", tmp_path / "resumed").returncode
    resumed, whole = (torchrun("-m", "seldbench", *command, "--out", tmp_path / out) for out in ("resumed", "whole"))
    assert (resumed.returncode, whole.returncode) == (0, 0), resumed.stderr
    assert resumed.stderr.count("resuming at step 3") == resumed.stdout.count("Saved in") == 1
    first, second = (read_run(*(tmp_path / out).iterdir()) for out in ("resumed", "whole"))
    assert first.record.environment.processes == 2
    assert predictions_of(first) == predictions_of(second)
    histories = [json.loads((each.folder / "history.json").read_text())["stages"]["seld"] for each in (first, second)]
    curves = [[(point["loss"], point["metrics"]) for point in each["checkpoints"]] for each in histories]
    assert curves[0] == curves[1]
    alone = seldbench.run("multi-accdoa", data=tiny_data, weights=first.folder, out=tmp_path / "alone", device="cpu")
    assert list(alone.record.recordings) == list(first.record.recordings)
    assert alone.metrics == pytest.approx(first.metrics, abs=0.02)


def test_a_batch_that_a_team_cannot_share_is_refused(tmp_path):
    with pytest.raises(seldbench.InputError, match="3 processes cannot share 16 chunks"):
        run_jobs(plan(["seldnet"], [0], Request()), Request(), replace(CPU, team=Team(0, 3)), tmp_path)


def test_a_schedulers_variables_alone_make_no_team(monkeypatch):
    for name in ("RANK", "WORLD_SIZE", "LOCAL_RANK"):
        monkeypatch.setenv(name, "2")
    assert Team.launched() == Team()
