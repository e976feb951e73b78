import os
import shutil
import sys
from pathlib import Path

import pytest
import torch

from seldbench.engine import slurm, spreading
from seldbench.results.record import find_runs
from tests.support import BRIEF_OPTIONS

# Slurm's commands, as far as an array on this machine needs them. Its last task is lost if there is a file "lose".
SLURM = {
    "sbatch": """cp "$1" submitted.sh
        last=$(sed -n 's/.*--array=0-\\([0-9]*\\).*/\\1/p' "$1")
        export SLURM_JOB_ID=7 SLURM_ARRAY_JOB_ID=7
        [ -e lose ] && last=$((last - 1))
        (for task in $(seq 0 "$last"); do SLURM_ARRAY_TASK_ID=$task bash "$1"; done; touch ended) >log 2>&1 &
        echo Submitted batch job 7""",
    "srun": 'shift 3; "$@"',
    "sinfo": "cat gres 2>/dev/null || echo '(null)'",
    "squeue": "[ -e ended ] || printf '7_0\\n7_1\\n'",
}


@pytest.fixture
def two_seeds(seldbench, tiny_data):
    return lambda *options: seldbench("run", "seldnet", "--seeds", 2, "--data", tiny_data, *BRIEF_OPTIONS, *options)


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    if sys.platform == "win32":
        pytest.skip("needs bash")
    for name, script in SLURM.items():
        (tmp_path / name).write_text(f"#!/usr/bin/env bash\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(slurm, "SECONDS_BETWEEN_LOOKS", 0.05)


def seeds_done():
    return [run.record.seed for run in find_runs([Path("runs")])]


def test_runs_are_shared_out_and_finished_ones_start_no_process(two_seeds, monkeypatch):
    assert two_seeds("--device", "cpu, CPU").stdout.count("Saved in") == 2
    assert seeds_done() == [0, 1]
    monkeypatch.delattr(spreading, "in_own_process")
    assert two_seeds("--device", "cpu,cpu").stderr.count("Reusing the finished run") == 2


def test_a_failed_run_stops_no_other_and_each_gets_a_free_device(seldbench, tiny_data, monkeypatch):
    def failing_first(task, environment):
        assert task.device in ("cpu:0", "cpu:1")
        if task.seed == 0:
            raise spreading.InputError("It broke.")
        return task()

    monkeypatch.setattr(spreading, "in_own_process", failing_first)
    result = seldbench("run", "seldnet", "--seeds", 2, "--data", tiny_data, *BRIEF_OPTIONS, "--device", "cpu:0,cpu:1")
    assert result.exit_code == 2
    assert "1 of 2 runs failed" in result.stderr
    assert "seldnet, seed 0: It broke." in result.stderr
    assert seeds_done() == [1]


def test_every_gpu_is_used_by_default(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert spreading.local_devices(None) == ["cuda:0", "cuda:1"]
    assert spreading.local_devices("cuda:1") == ["cuda:1"]


def test_an_array_reports_a_lost_job_and_then_submits_nothing_that_is_done(two_seeds, cluster):
    Path("lose").touch()
    result = two_seeds("--slurm", "--slurm-set", "--Time=4:00:00", "--slurm-set", "cpus-per-task=3")
    assert result.exit_code == 2
    assert "seed 1: The job ended early" in result.stderr
    assert seeds_done() == [0]
    script = Path("submitted.sh").read_text()
    assert {"--array=0-1%2", "--requeue", "--time=4:00:00", "--cpus-per-task=3"} <= set(script.split())
    assert (script.count("--cpus-per-task"), script.count("gpu")) == (1, 0)
    two_seeds("--device", "cpu")
    Path("submitted.sh").unlink()
    assert two_seeds("--slurm").stdout.count("Saved in") == 2
    assert not Path("submitted.sh").exists()


def test_a_cluster_with_gpus_is_asked_for_one_and_sbatchs_refusal_is_passed_on(two_seeds, cluster):
    Path("gres").write_text("gpu:h100:8")
    Path("sbatch").write_text('#!/usr/bin/env bash\ncp "$1" submitted.sh; echo invalid account >&2; exit 1')
    result = two_seeds("--slurm")
    assert (result.exit_code, "invalid account" in result.stderr) == (2, True)
    assert "--gres=gpu:1" in Path("submitted.sh").read_text().split()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--slurm-set", "time=5"], "goes with --slurm"),
        (["--slurm", "--slurm-set", "comment=a\nb"], "no option of sbatch"),
        (["--slurm", "--slurm-set", "nodes=2"], "each run is one task"),
        (["--slurm", "--device", "cpu,cpu"], "give each process its device"),
        (["--device", "cpu,gpu"], "cannot be used"),
    ],
)
def test_options_that_cannot_work_are_refused(two_seeds, cluster, options, message):
    result = two_seeds(*options)
    assert (result.exit_code, message in result.stderr) == (2, True)


def test_without_slurm_the_message_says_so(two_seeds, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda _: None)
    assert "not on the PATH" in two_seeds("--slurm").stderr
