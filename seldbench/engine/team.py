"""The processes that torchrun starts for one run. All take the same path through it, and only the leader writes."""

import atexit
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
from torch import Tensor, distributed, nn

from seldbench.errors import InputError
from seldbench.progress import console

# The others wait while one makes features or holds a lock. torchrun ends them all if one fails.
_PATIENCE = timedelta(days=1)


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1
    local_rank: int = 0

    @classmethod
    def launched(cls) -> Team:
        """Slurm and MPI set some of these variables for jobs that are no team, but never the last."""
        names = ("RANK", "WORLD_SIZE", "LOCAL_RANK")
        return cls(*(int(os.environ[name]) for name in names)) if "TORCHELASTIC_RUN_ID" in os.environ else cls()

    @property
    def is_leader(self) -> bool:
        return self.rank == 0

    @contextmanager
    def joined(self, device: torch.device) -> Iterator[None]:
        if self.size == 1:
            yield
            return
        console.quiet = not self.is_leader
        if device.type == "cuda":
            torch.cuda.set_device(device)
        if not distributed.is_initialized():
            distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=_PATIENCE)
            atexit.register(distributed.destroy_process_group)
        yield
        distributed.barrier()

    def decided[Result](self, action: Callable[[], Result]) -> Result:
        """The leader acts, and all get its result."""
        if self.size == 1:
            return action()
        result: list[Any] = [action() if self.is_leader else None]
        distributed.broadcast_object_list(result)
        return result[0]

    def mapped[Item, Result](self, action: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Each item is done by one process, and all get every result, in order."""
        shares = self._collected([action(item) for place, item in enumerate(items) if place % self.size == self.rank])
        return [shares[place % self.size][place // self.size] for place in range(sum(map(len, shares)))]

    def agree(self, identity: str) -> None:
        if len(set(self._collected(identity))) > 1:
            raise InputError("The processes differ in their data, code, device or options. Give all the same.")

    def share(self, batch: Tensor) -> Tensor:
        return batch.chunk(self.size)[self.rank]

    def whole(self, share: Tensor) -> Tensor:
        """The batch that the shares make. Gradients flow to this process's own."""
        if self.size == 1:
            return share
        parts = [share.new_empty(share.shape) for _ in range(self.size)]
        distributed.all_gather(parts, share.detach().contiguous())
        parts[self.rank] = share
        return torch.cat(parts)

    def take_leaders_statistics(self, model: nn.Module) -> None:
        if self.size > 1:
            for buffer in model.buffers():
                distributed.broadcast(buffer, 0)

    def _collected[Result](self, own: Result) -> list[Result]:
        everyones = [own] * self.size
        if self.size > 1:
            distributed.all_gather_object(everyones, own)
        return everyones
