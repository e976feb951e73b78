"""A harness for sound event localization and detection. `score` needs no torch; `run` and `load` import it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from seldbench.errors import InputError
from seldbench.version import __version__

if TYPE_CHECKING:
    from seldbench.engine.runs import run
    from seldbench.engine.weights import load
    from seldbench.events import Events
    from seldbench.scoring.files import score

__all__ = ["Events", "InputError", "__version__", "load", "run", "score"]

_HOMES = {"Events": "events", "load": "engine.weights", "run": "engine.runs", "score": "scoring.files"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'seldbench' has no attribute {name!r}")
    return getattr(import_module(f"seldbench.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
