"""The device, its precision, and the settings that make it fast and repeatable."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from seldbench.errors import InputError, unknown_name

PRECISIONS = ("float32", "bf16")
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    precision: str = "float32"

    @property
    def name(self) -> str:
        if self.device.type == "cuda":
            return torch.cuda.get_device_name(self.device)
        return str(torch.cpu.get_capabilities().get("cpu_name") or platform.machine())

    @property
    def has_fused_optimiser(self) -> bool:
        return self.device.type in ("cpu", "cuda")

    def place(self, module: nn.Module) -> None:
        module.to(self.device)
        # Asking this of the whole module fails on the weights of 3D convolutions.
        for parameter in module.parameters():
            if parameter.dim() == 4:
                parameter.data = parameter.data.to(memory_format=torch.channels_last)

    def send(self, tensor: Tensor) -> Tensor:
        """Copy to the device. For CUDA this does not wait for work that is already queued."""
        if self.device.type == "cuda":
            return tensor.pin_memory().to(self.device, non_blocking=True)
        return tensor.to(self.device)

    def autocast(self) -> AbstractContextManager[object]:
        return torch.autocast(self.device.type, torch.bfloat16) if self.precision == "bf16" else nullcontext()

    def generators(self) -> list[Tensor]:
        """The states of the random generators: the CPU's, and any of the device's own."""
        own = [] if self.device.type == "cpu" else [torch.get_device_module(self.device).get_rng_state(self.device)]
        return [torch.get_rng_state(), *own]

    def restore_generators(self, states: list[Tensor]) -> None:
        torch.set_rng_state(states[0])
        for state in states[1:]:
            torch.get_device_module(self.device).set_rng_state(state, self.device)

    @contextmanager
    def seeded(self, seed: int) -> Iterator[None]:
        """Repeatable random numbers and kernels. The caller's generators and choices are restored afterwards."""
        on_cuda = self.device.type == "cuda"
        with torch.random.fork_rng(devices=[self.device] if on_cuda else []), ExitStack() as undo:
            torch.default_generator.manual_seed(seed)
            if on_cuda:
                undo.enter_context(torch.cuda.device(self.device))
                torch.cuda.manual_seed(seed)
                undo.enter_context(_deterministic_cuda())
            elif self.device.type != "cpu":
                torch.manual_seed(seed)
            yield


def choose_hardware(device: str | None = None, precision: str | None = None) -> Hardware:
    """By default CUDA if there is any, and bf16 where it is native: emulated, it is slower than float32."""
    # cuBLAS reads this once, when it starts, and is not repeatable without it.
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    name = (device or ("cuda" if torch.cuda.is_available() else "cpu")).lower()
    try:
        chosen = torch.device(name)
        torch.ones(1, device=chosen).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).partition("\n")[0][:120]
        raise InputError(f"The device {name!r} cannot be used ({reason}). Leave it out, or give cpu.") from error
    if precision is not None and precision not in PRECISIONS:
        raise unknown_name("precision", precision, PRECISIONS)
    return Hardware(chosen, precision or ("bf16" if _has_native_bf16(chosen) else "float32"))


def keep_freed_memory() -> None:
    """Stop glibc from returning large blocks to the kernel, only to fault them in again on the next step."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def _has_native_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    capabilities = torch.cpu.get_capabilities()
    return device.type == "cpu" and bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


@contextmanager
def _deterministic_cuda() -> Iterator[None]:
    enabled = torch.are_deterministic_algorithms_enabled()
    warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
    torch.use_deterministic_algorithms(True)
    try:
        with torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True, allow_tf32=False):
            yield
    finally:
        torch.use_deterministic_algorithms(enabled, warn_only=warn_only)
