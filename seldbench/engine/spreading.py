"""Many runs at once: each in a process of its own, on whichever of this machine's devices is free."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from queue import SimpleQueue

import torch

from seldbench.engine.hardware import choose_hardware
from seldbench.engine.identity import Identity
from seldbench.engine.jobs import Job, Request, plan
from seldbench.engine.processes import in_own_process
from seldbench.engine.runs import finished_run, open_data, run_jobs, say_reused
from seldbench.errors import InputError
from seldbench.paths import exists
from seldbench.progress import say
from seldbench.results.record import Run


@dataclass(frozen=True)
class Task:
    """One run, as plain values that another process or machine can act on."""

    model: str
    seed: int | None
    request: Request
    device: str | None
    precision: str | None
    compile: bool | None
    out: Path

    def __call__(self) -> Path:
        hardware = choose_hardware(self.device, self.precision, self.compile)
        return run_jobs(plan([self.model], [self.seed], self.request), self.request, hardware, self.out)[0].folder

    def __str__(self) -> str:
        return self.model + (f", seed {self.seed}" if self.seed is not None else "")


def local_devices(device: str | None) -> list[str | None]:
    """Those of a list with commas, or by default every GPU."""
    if device:
        return [name for name in map(str.strip, device.split(",")) if name] or [None]
    return [f"cuda:{index}" for index in range(torch.cuda.device_count())] or [None]


def finished_folders(
    tasks: Sequence[Task], jobs: Sequence[Job], device_type: str, precisions: Sequence[str]
) -> list[Path | None]:
    """Opening the data here also checks it, and makes the built-in set, once for all."""
    dataset, folders = open_data(jobs, tasks[0].request), []
    for task, job in zip(tasks, jobs, strict=True):
        identity = Identity(job, dataset)
        candidates = (task.out / identity.folder_name(identity.context(device_type, each)) for each in precisions)
        folders.append(folder := next(filter(exists, candidates), None))
        if folder:
            say_reused(folder)
    return folders


def outcome_of(action: Callable[[], Path]) -> Path | str:
    """A run's folder, or why there is none."""
    try:
        return action()
    except (InputError, OSError) as error:
        say(f"A run failed: {error}")
        return str(error)


def gathered(tasks: Sequence[Task], outcomes: Sequence[Path | str]) -> list[Run]:
    if faults := [f"{task}: {each}" for task, each in zip(tasks, outcomes, strict=True) if isinstance(each, str)]:
        summary = f"{len(faults)} of {len(tasks)} runs failed. The same command does only what is left."
        raise InputError("\n".join([summary, *faults]))
    return [finished_run(Path(folder)) for folder in outcomes]


def spread(tasks: Sequence[Task], jobs: Sequence[Job], devices: Sequence[str | None]) -> list[Run]:
    """A run that fails does not stop the others."""
    first, *others = (choose_hardware(device, tasks[0].precision) for device in devices)
    if any((each.device.type, each.precision) != (first.device.type, first.precision) for each in others):
        raise InputError("The devices differ in kind or precision, so their runs would too. Name devices of one kind.")
    finished = finished_folders(tasks, jobs, first.device.type, [first.precision])
    free: SimpleQueue[str | None] = SimpleQueue()
    for device in devices:
        free.put(device)
    # Several live progress bars would overwrite each other.
    environment = {"OMP_NUM_THREADS": str(max(1, torch.get_num_threads() // len(devices))), "TERM": "dumb"}

    def outcome(task: Task) -> Path | str:
        device = free.get()
        try:
            return outcome_of(lambda: in_own_process(replace(task, device=device), environment))
        finally:
            free.put(device)

    pool = ThreadPoolExecutor(len(devices))
    try:
        coming = [folder or pool.submit(outcome, task) for task, folder in zip(tasks, finished, strict=True)]
        return gathered(tasks, [each if isinstance(each, Path) else each.result() for each in coming])
    finally:
        pool.shutdown(cancel_futures=True)
