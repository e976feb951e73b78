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

_OUTSIDE = ("cli/", "results/")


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
    """Without the commands and the showing of results, whose changes leave a finished run as good as it was."""
    package = Path(__file__).parents[1]
    sources = {path.relative_to(package).as_posix(): path for path in package.rglob("*.py")}
    return digest({name: path.read_text("utf-8") for name, path in sources.items() if not name.startswith(_OUTSIDE)})
