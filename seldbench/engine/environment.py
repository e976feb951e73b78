"""What a record says of the machine and the code."""

import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path

import torch

from seldbench.engine.hardware import Hardware
from seldbench.results.record import Environment
from seldbench.storage import digest
from seldbench.version import __version__


def describe_environment(hardware: Hardware, plugin_code: str) -> Environment:
    libraries = {name: version(name) for name in ("torch", "numpy", "scipy", "soundfile")}
    return Environment(
        device=hardware.device.type,
        hardware=hardware.name,
        threads=torch.get_num_threads(),
        processes=hardware.team.size,
        platform=f"{platform.system()} {platform.machine()}",
        versions={"seldbench": __version__, "python": platform.python_version(), **libraries},
        code=code_digest(plugin_code),
    )


def code_digest(plugin_code: str) -> str:
    return digest(_own_digest(), plugin_code)


@cache
def _own_digest() -> str:
    package = Path(__file__).parents[1]
    return digest({path.relative_to(package).as_posix(): path.read_text("utf-8") for path in package.rglob("*.py")})
