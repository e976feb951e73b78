"""Many runs as one Slurm job array. A job that is pre-empted or out of time is queued again, and resumes."""

import getpass
import pickle
import re
import shutil
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from seldbench.engine.hardware import PRECISIONS
from seldbench.engine.jobs import Job
from seldbench.engine.spreading import Task, finished_folders, gathered, outcome_of
from seldbench.errors import InputError
from seldbench.extras import require_extra
from seldbench.paths import exists
from seldbench.progress import progress, say
from seldbench.results.record import Run

LOGS_FOLDER = ".slurm"
SECONDS_BETWEEN_LOOKS = 5.0
_MINUTES, _MOST_TIMEOUTS = 120, 100
_GONE_AFTER_LOOKS = 12  # a shared disk may show a result well after its job has left the queue


@dataclass(frozen=True)
class _Requeueing:
    task: Task

    def __call__(self) -> Path | str:
        return outcome_of(self.task)

    def checkpoint(self) -> Any:
        """Training saves its own state, so the same task is all that submitit needs."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)


def run_array(tasks: Sequence[Task], jobs: Sequence[Job], options: Mapping[str, str]) -> list[Run]:
    """`options` are sbatch's. The nodes must see this folder, the data and this Python at the same paths."""
    require_extra("slurm", "--slurm")
    if not all(map(shutil.which, ("sbatch", "srun", "sinfo", "squeue"))):
        raise InputError("Slurm's commands are not on the PATH. Run this on the cluster, or leave --slurm out.")
    given = _sbatch_options(options)
    asks_for_gpus = any("gpu" in name or (name == "gres" and "gpu" in str(value)) for name, value in given.items())
    partition = [f"--partition={given['partition']}"] if "partition" in given else []
    device = tasks[0].device or ("cuda" if asks_for_gpus or "gpu" in _ask("sinfo", "-ho", "%G", *partition) else "cpu")
    device_type, precision = device.lower().partition(":")[0], tasks[0].precision
    if device_type == "cuda" and not asks_for_gpus:
        given["gres"] = ",".join(filter(None, [str(given.get("gres", "")), "gpu:1"]))
    finished = finished_folders(tasks, jobs, device_type, [precision] if precision else PRECISIONS)
    left = [replace(task, device=device) for task, folder in zip(tasks, finished, strict=True) if not folder]
    outcomes = iter(_awaited(_submitted(left, given)) if left else ())
    return gathered(tasks, [folder or next(outcomes) for folder in finished])


def _sbatch_options(options: Mapping[str, str]) -> dict[str, str | bool]:
    given: dict[str, str | bool] = {}
    for key, value in options.items():
        name = key.strip().lstrip("-").lower().replace("_", "-")
        if not re.fullmatch(r"[a-z][a-z-]*", name) or not value.isprintable():
            raise InputError(f"--slurm-set {key!r} is no option of sbatch. Write it as in --slurm-set partition=gpu.")
        if name in ("array", "output", "error", "nodes", "ntasks", "ntasks-per-node", "signal"):
            raise InputError(f"--slurm-set {name} is seldbench's to set: each run is one task. Leave it out.")
        given[name] = value.strip().lower() == "true" or value.strip()
    return given


def _submitted(tasks: Sequence[Task], options: Mapping[str, str | bool]) -> list[Any]:
    import submitit

    logs = tasks[0].out / LOGS_FOLDER
    executor = submitit.SlurmExecutor(logs, max_num_timeout=_MOST_TIMEOUTS)
    # Of two spellings of one option, submitit writes the one with underscores last.
    additional = {"requeue": True} | {name.replace("-", "_"): value for name, value in options.items()}
    executor.update_parameters(
        job_name="seldbench", time=_MINUTES, cpus_per_task=2, stderr_to_stdout=True, additional_parameters=additional
    )
    try:
        submitted = executor.submit_array([_Requeueing(task) for task in tasks])
    except submitit.core.utils.FailedJobError as error:
        raise InputError(f"sbatch refused the array ({str(error).strip()}). Check --slurm-set.") from error
    array = submitted[0].job_id.partition("_")[0]
    say(f"Slurm job {array} has {len(tasks)} run(s), with logs in {logs}. It goes on until done or `scancel {array}`.")
    return submitted


def _awaited(submitted: Sequence[Any]) -> list[Path | str]:
    """From the results' files and the queue: submitit's own waiting needs an accounting database."""
    outcomes: dict[int, Path | str] = {}
    absences = [0] * len(submitted)
    with progress("Runs", len(submitted)) as bar:
        while len(outcomes) < len(submitted):
            time.sleep(SECONDS_BETWEEN_LOOKS)
            queued = _queued()
            for index, job in enumerate(submitted):
                absences[index] = 0 if queued is None or job.job_id in queued else absences[index] + 1
                result = job.paths.result_pickle
                if index not in outcomes and (exists(result) or absences[index] >= _GONE_AFTER_LOOKS):
                    status, value = pickle.loads(result.read_bytes()) if exists(result) else ("gone", "")
                    outcomes[index] = value if status == "success" else f"The job ended early. See {job.paths.stdout}."
                    bar.advance()
    return [outcomes[index] for index in range(len(submitted))]


def _queued() -> list[str] | None:
    try:
        return _ask("squeue", "--all", "--array", "-ho", "%i", "--user", getpass.getuser()).split()
    except InputError:  # a busy controller is no reason to give up on the jobs
        return None


def _ask(*command: str) -> str:
    answer = subprocess.run(command, capture_output=True, text=True)
    if answer.returncode:
        raise InputError(f"{command[0]} failed ({answer.stderr.strip()}). Check that Slurm is up.")
    return answer.stdout
