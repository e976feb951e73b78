"""Systems by name. A system's module is imported only when it is asked for."""

from collections.abc import Callable
from functools import partial
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from seldbench.errors import InputError, unknown_name

if TYPE_CHECKING:
    from seldbench.systems.system import System

_loaders: dict[str, Callable[[], "System"]] = {}
# The paper spells it both ways.
_ALIASES = {"msfdnet": "msdfnet"}


def register(name: str, loader: Callable[[], "System"]) -> None:
    if name.lower() in _loaders or name.lower() in _ALIASES:
        raise InputError(f"A system named {name!r} is already registered. Choose another name.")
    _loaders[name.lower()] = loader


def names() -> list[str]:
    return list(_loaders)


def get(name: str) -> "System":
    key = _ALIASES.get(name.lower(), name.lower())
    if key not in _loaders:
        raise unknown_name("system", name, _loaders)
    return _loaders[key]()


for _name in ("msdfnet", "seldnet", "phan", "ein", "einv2"):
    register(_name, partial(resolve_name, f"seldbench.systems.{_name}:SYSTEM"))
