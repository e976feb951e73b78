"""Importing systems, whose code may be anyone's and may be broken."""

import ast
import importlib.util
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from importlib.metadata import EntryPoint
from pathlib import Path
from types import ModuleType

from seldbench.errors import InputError, unknown_name
from seldbench.paths import is_file
from seldbench.storage import digest, file_digest
from seldbench.systems.system import System

_PACKAGE = Path(__file__).parents[1]
_LIBRARIES = [_PACKAGE, *(Path(sysconfig.get_path(kind)) for kind in ("stdlib", "purelib", "platlib"))]


def from_entry_point(entry: EntryPoint) -> System:
    source = f"The plugin {entry.name!r} ({entry.value})"
    with blamed_on(source):
        found = entry.load()
    system = _checked(found, sys.modules[entry.module], source)
    if system.name != entry.name:
        raise InputError(f"{source} gives a system named {system.name!r}. Use one name for both.")
    return system


def from_file(file: str, attribute: str) -> System:
    path = Path(file).expanduser().resolve()
    if path.suffix != ".py" or not is_file(path):
        raise InputError(f"{file} is not a Python file. Give a registered name, or file.py:name.")
    with blamed_on(file):
        module = _imported(path, file_digest(path))
    if not hasattr(module, attribute):
        systems = [name for name, value in vars(module).items() if isinstance(value, System)]
        raise unknown_name(f"system in {file}:", attribute, systems)
    return _checked(getattr(module, attribute), module, f"{file}:{attribute}")


@contextmanager
def blamed_on(source: str) -> Iterator[None]:
    """Turn a failure of someone's code into a message that says where it happened."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
    except (Exception, SystemExit) as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename).is_file()]
        own = [frame for frame in frames if not _is_library(Path(frame.filename))]
        place = f" at {own[-1].filename}, line {own[-1].lineno}" if own else ""
        cause = " ".join(str(error).split())[:300]
        raise InputError(f"{source} failed{place} with {type(error).__name__}: {cause}") from error


@cache
def _imported(path: Path, content: str) -> ModuleType:
    """As Python runs a script: it can import its neighbours. An edited file is imported anew."""
    spec = importlib.util.spec_from_file_location(f"seldbench_plugin_{digest(str(path), content)}", path)
    assert spec
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    # The loader's cached bytecode would miss an edit of the same size within the same second.
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def _checked(found: object, module: ModuleType, source: str) -> System:
    if not isinstance(found, System):
        raise InputError(f"{source} is not a system. Make one with seldbench.systems.plugin.system.")
    if module.__name__.startswith("seldbench."):
        return found
    modules = _own_modules(module, set())
    if edited := [each.__file__ for each in modules if _as_imported(each) != file_digest(Path(str(each.__file__)))]:
        raise InputError(f"{edited[0]} has changed since Python imported it. Restart Python to run {source}.")
    return replace(found, code=digest(sorted(map(_as_imported, modules))))


@cache
def _as_imported(module: ModuleType) -> str:
    return file_digest(Path(str(module.__file__)))


def _own_modules(module: ModuleType, found: set[ModuleType]) -> set[ModuleType]:
    """A plugin's module and those of its author's that it imports, so that an edit to any makes a new run."""
    found.add(module)
    path, package = Path(str(module.__file__)), module.__name__.partition(".")[0]
    for name in _imports(module, path) if path.suffix == ".py" else ():
        file = getattr(sys.modules.get(name), "__file__", None)
        is_own = file and is_file(Path(file)) and (name.partition(".")[0] == package or not _is_library(Path(file)))
        if is_own and sys.modules[name] not in found:
            _own_modules(sys.modules[name], found)
    return found


def _imports(module: ModuleType, path: Path) -> Iterator[str]:
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), module.__package__)
                yield from (base, *(f"{base}.{alias.name}" for alias in node.names))


def _is_library(path: Path) -> bool:
    return "site-packages" in path.parts or any(path.is_relative_to(folder) for folder in _LIBRARIES)
