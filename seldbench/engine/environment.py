"""What a record says of the machine and the code."""

import platform
from importlib.metadata import version

import torch

from seldbench.engine.hardware import Hardware
from seldbench.results.record import Environment
from seldbench.version import __version__


def describe_environment(hardware: Hardware, code: str) -> Environment:
    libraries = {name: version(name) for name in ("torch", "numpy", "scipy", "soundfile")}
    return Environment(
        device=hardware.device.type,
        hardware=hardware.name,
        threads=torch.get_num_threads(),
        processes=hardware.team.size,
        platform=f"{platform.system()} {platform.machine()}",
        versions={"seldbench": __version__, "python": platform.python_version(), **libraries},
        code=code,
    )
