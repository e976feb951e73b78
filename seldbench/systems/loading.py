"""Importing systems, whose code may be anyone's and may be broken."""

import importlib.util
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from importlib.metadata import EntryPoint
from pathlib import Path
from types import ModuleType

from seldbench.errors import PLUGIN_FILES, InputError, failure, unknown_name
from seldbench.paths import is_file
from seldbench.storage import digest, file_digest
from seldbench.systems.code_digest import digest_of, plugin_digest
from seldbench.systems.sources import is_library, plugin_files
from seldbench.systems.system import System

# Each of the plugins' modules as it was last seen, if it had been imported, with its file's digest then.
_SEEN: dict[Path, tuple[ModuleType | None, str]] = {}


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
        raise failure(source, error, _is_plugin) from error


def _is_plugin(file: str) -> bool:
    return file in PLUGIN_FILES or (is_file(Path(file)) and not is_library(Path(file)))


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
        return replace(found, code=digest_of(module))
    files = plugin_files(module.__name__)
    for name, path in files.items():
        running, content = sys.modules.get(name), file_digest(path)
        module_before, content_before = _SEEN.get(path, (None, content))
        if running and module_before in (None, running) and content != content_before:
            raise InputError(f"{path} has changed since Python imported it. Restart Python to run {source}.")
        _SEEN[path] = running, content
        PLUGIN_FILES.add(str(path))
    return replace(found, code=plugin_digest(files), is_plugin=True)
