"""A harness for sound event localization and detection. Scoring never imports torch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from seldbench.errors import InputError
from seldbench.version import __version__

if TYPE_CHECKING:
    from seldbench.engine.benchmarking import bench
    from seldbench.engine.contract import check_system
    from seldbench.engine.runs import run
    from seldbench.engine.weights import load
    from seldbench.events import Events
    from seldbench.results.reporting import report
    from seldbench.scoring.api import Accumulator, score
    from seldbench.scoring.direction_classes import direction_precision
    from seldbench.scoring.scores import Score

__all__ = [
    "Accumulator",
    "Events",
    "InputError",
    "Score",
    "__version__",
    "bench",
    "check_system",
    "direction_precision",
    "load",
    "report",
    "run",
    "score",
]

_HOMES = {
    "Accumulator": "scoring.api",
    "Events": "events",
    "Score": "scoring.scores",
    "bench": "engine.benchmarking",
    "check_system": "engine.contract",
    "direction_precision": "scoring.direction_classes",
    "load": "engine.weights",
    "report": "results.reporting",
    "run": "engine.runs",
    "score": "scoring.api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'seldbench' has no attribute {name!r}")
    return getattr(import_module(f"seldbench.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
