"""Systems by name. A system's module is imported only when it is asked for."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import TYPE_CHECKING

from seldbench.errors import InputError, unknown_name

if TYPE_CHECKING:
    from seldbench.systems.system import System

GROUP = "seldbench.systems"
_BUILT_IN = {
    "msdfnet": "msdfnet:SYSTEM",
    **{f"msdfnet-no-{part}": f"msdfnet:NO_{part.upper()}" for part in ("msfa", "ema", "dlff", "fusion")},
    **{name: f"{name}:SYSTEM" for name in ("seldnet", "phan", "park", "ein", "einv2", "smn", "dbam")},
    **{f"seld-{kind}": f"general:SELD_{kind.upper().replace('-', '_')}" for kind in ("m", "t", "m-hist", "t-hist")},
    "multi-accdoa": "multi_accdoa:SYSTEM",
    "salsa": "salsa:SYSTEM",
    "bearing": "bearing:SYSTEM",
}


def names() -> list[str]:
    return list(_entries())


def is_registered(name: str) -> bool:
    return _key(name) in _entries()


def get(name: str) -> System:
    """By a registered name, or as `file.py:name`."""
    from seldbench.systems import loading

    file, _, attribute = name.rpartition(":")
    if name.lower().endswith(".py"):
        raise InputError(f"Say which system in {name} is meant, as in {name}:system.")
    if file:
        system = loading.from_file(file, attribute)
        if is_registered(system.name):
            raise InputError(f"{name} is named {system.name!r}, which is already registered. Choose another name.")
        return system
    if not is_registered(name):
        raise unknown_name("system", name, names())
    entry, *others = _entries()[_key(name)]
    if others:
        sources = " and ".join(each.value for each in (entry, *others))
        raise InputError(f"The name {name!r} is registered by {sources}. Rename or uninstall a plugin.")
    return loading.from_entry_point(entry)


def working(faults: list[str]) -> Iterator[System]:
    """Every system that loads. What is wrong with each of the others is added to `faults`."""
    for name in names():
        try:
            yield get(name)
        except InputError as error:
            faults.append(str(error))


def _key(name: str) -> str:
    # The MSDFnet paper spells it both ways.
    return name.strip().lower().replace("_", "-").replace("msfdnet", "msdfnet")


@cache
def _entries() -> dict[str, list[EntryPoint]]:
    built_in = [EntryPoint(name, f"seldbench.systems.{target}", GROUP) for name, target in _BUILT_IN.items()]
    entries = defaultdict(list)
    for entry in (*built_in, *entry_points(group=GROUP)):
        entries[_key(entry.name)].append(entry)
    return dict(entries)
