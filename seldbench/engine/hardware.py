"""The device, its precision, and the settings that make it fast and repeatable."""

import os
import platform
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from seldbench.engine.team import Team
from seldbench.errors import InputError, unknown_name

PRECISIONS = ("float32", "bf16")


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    precision: str = "float32"
    compile: bool | None = None  # None leaves it to the length of training
    plain: bool = False  # without any of our tuning, as the baseline of timings
    team: Team = field(default_factory=Team)

    @property
    def name(self) -> str:
        if self.device.type == "cuda":
            return torch.cuda.get_device_name(self.device)
        return str(torch.cpu.get_capabilities().get("cpu_name") or platform.machine())

    @property
    def has_fused_optimiser(self) -> bool:
        return self.device.type in ("cpu", "cuda") and not self.plain

    def place(self, module: nn.Module) -> None:
        module.to(self.device)
        # Asking this of the whole module fails on the weights of 3D convolutions.
        for parameter in module.parameters():
            if parameter.dim() == 4 and not self.plain:
                parameter.data = parameter.data.to(memory_format=torch.channels_last)

    def send(self, tensor: Tensor) -> Tensor:
        """Copy to the device. For CUDA this does not wait for work that is already queued."""
        if self.device.type == "cuda" and tensor.is_cpu:
            return tensor.pin_memory().to(self.device, non_blocking=True)
        return tensor.to(self.device)

    def synchronise(self) -> None:
        torch.get_device_module(self.device).synchronize(self.device)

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
                undo.enter_context(nullcontext() if self.plain else _deterministic_cuda())
            elif self.device.type != "cpu":
                torch.manual_seed(seed)
            yield


CPU = Hardware(torch.device("cpu"))


def choose_hardware(device: str | None = None, precision: str | None = None, compile: bool | None = None) -> Hardware:
    """By default CUDA if there is any, and bf16 where it is native: emulated, it is slower than float32."""
    # cuBLAS reads this once, when it starts, and is not repeatable without it.
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    name = (device or ("cuda" if torch.cuda.is_available() else "cpu")).lower()
    team = Team.launched()
    if name == "cuda" and team.size > 1:
        name = f"cuda:{team.local_rank}"
    try:
        chosen = torch.device(name)
        torch.ones(1, device=chosen).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).partition("\n")[0][:120]
        raise InputError(f"The device {name!r} cannot be used ({reason}). Leave it out, or give cpu.") from error
    if precision is not None and precision not in PRECISIONS:
        raise unknown_name("precision", precision, PRECISIONS)
    return Hardware(chosen, precision or ("bf16" if _has_native_bf16(chosen) else "float32"), compile, team=team)


def _has_native_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    capabilities = torch.cpu.get_capabilities()
    return device.type == "cpu" and bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


@contextmanager
def _deterministic_cuda() -> Iterator[None]:
    enabled = torch.are_deterministic_algorithms_enabled()
    warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
    fills = torch.utils.deterministic.fill_uninitialized_memory  # type: ignore[attr-defined]
    torch.use_deterministic_algorithms(True)
    # Otherwise every new tensor is first written with NaN.
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    try:
        with torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True, allow_tf32=False):
            yield
    finally:
        torch.use_deterministic_algorithms(enabled, warn_only=warn_only)
        torch.utils.deterministic.fill_uninitialized_memory = fills  # type: ignore[attr-defined]
