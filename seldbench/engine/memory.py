"""Keeping, watching and running out of memory."""

import ctypes
import math
import os
import platform
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor

from seldbench.engine.hardware import Hardware
from seldbench.errors import InputError
from seldbench.storage import shown_size
from seldbench.systems.recipe import Recipe

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_LIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_PAGES, _CONTAINER_LIMIT = Path("/proc/self/statm"), Path("/sys/fs/cgroup/memory.max")
_SECONDS_BETWEEN_LOOKS = 0.05
_REMEDY = "add --set accumulate={}, which learns from the same batch in that many parts"


def keep_freed_memory() -> None:
    """Stop glibc from returning large blocks to the kernel, only to fault them in again on the next step."""
    if _LIBC:
        _LIBC.mallopt(_M_MMAP_MAX, 0)
        _LIBC.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


class PeakMemory:
    """Within a block: the most that CUDA's tensors took or, on Linux, the process did, leaving out mapped files."""

    def __init__(self, hardware: Hardware) -> None:
        self.megabytes: float | None = None
        self._device, self._done = hardware.device, threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> PeakMemory:
        if self._device.type == "cuda":
            torch.cuda.reset_peak_memory_stats(self._device)
        elif self._device.type == "cpu" and _LIBC and _PAGES.exists():
            _LIBC.malloc_trim(0)  # what earlier work left
            self._watcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        if self._device.type == "cuda":
            self.megabytes = torch.cuda.max_memory_allocated(self._device) / 1e6
        elif self._watcher.ident:
            self._watcher.join()

    def _watch(self) -> None:
        is_done = False
        while not is_done:
            is_done = self._done.wait(_SECONDS_BETWEEN_LOOKS)
            resident, of_files = map(int, _PAGES.read_text().split()[1:3])
            self.megabytes = max(self.megabytes or 0, (resident - of_files) * os.sysconf("SC_PAGE_SIZE") / 1e6)


def refuse_oversized(forward: Callable[[int], object], recipe: Recipe, hardware: Hardware) -> None:
    """`forward` passes so many chunks. Linux kills a process that takes too much, so a CPU is asked beforehand."""
    if hardware.device.type != "cpu" or not _PAGES.exists():
        return
    share, available = recipe.batch // hardware.team.size, _machine_bytes()
    needed = (_kept_for_backward(forward, 2) - _kept_for_backward(forward, 1)) * share
    if needed / recipe.accumulate > available:
        # Half is left for gradients and all else.
        parts = next((n for n in range(1, share) if share % n == 0 and needed / n < available / 2), share)
        raise InputError(
            f"A batch of {recipe.batch} needs over {shown_size(needed / recipe.accumulate)}, and this machine has "
            f"{shown_size(available)}. Use a GPU, or {_REMEDY.format(parts)}."
        )


@contextmanager
def explained_shortage(recipe: Recipe) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not isinstance(error, torch.OutOfMemoryError) and "DefaultCPUAllocator" not in str(error):
            raise
        batch = recipe.batch
        parts = next((n for n in range(recipe.accumulate + 1, batch) if batch % n == 0), batch)
        raise InputError(
            f"A batch of {batch} does not fit in the device's memory. Free some, or {_REMEDY.format(parts)}."
        ) from error


def _machine_bytes() -> float:
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else ""
    return min(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), int(limit) if limit.isdigit() else math.inf)


def _kept_for_backward(forward: Callable[[int], object], chunks: int) -> int:
    kept = {}

    def keep(tensor: Tensor) -> None:
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda _: torch.empty(0)):
        forward(chunks)
    return sum(storage.nbytes() for storage in kept.values())
