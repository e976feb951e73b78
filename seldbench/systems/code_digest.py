"""A digest of what some code does: of every definition that it can reach, and of nothing else.

Definitions are numbered in the order in which they are reached. So their files, their names, comments, docstrings,
the types of functions and the wording of errors leave the digest as it is.
"""

import ast
import hashlib
from collections import ChainMap
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from seldbench.systems import sources
from seldbench.systems.sources import COMPREHENSIONS, DEFINITIONS, FUNCTIONS, Source

# A function's own names: None for a variable, and the dotted name of what an import binds.
Scope = ChainMap[str, str | None]
_WHOLE, _EFFECTS = "*", "!"
_UNREAD_FIELDS = {"ctx", "returns", "type_comment", "kind", "simple", "type_params"}
_DESCRIPTIONS = {"summary", "citation", "differences"}  # keywords of a system


@cache
def digest_of(*definitions: Any, apart: tuple[Any, ...] = ()) -> str:
    """Of seldbench's own modules, functions and classes. Those that are `apart` are not followed."""
    return _Reach({}, set(map(_full_name, apart))).digest(map(_full_name, definitions))


def plugin_digest(files: Mapping[str, Path]) -> str:
    """By module. They count whole, since a plugin can do anything, and with all that they use of seldbench."""
    return _Reach(files, set()).digest(files)


class _Reach:
    def __init__(self, plugin_files: Mapping[str, Path], apart: set[str]) -> None:
        self._apart = apart
        self._plugins = {module: sources.read(module, path) for module, path in plugin_files.items()}
        self._numbers: dict[tuple[str, str], int] = {}
        self._reached: list[tuple[str, str]] = []
        self._words: list[object] = [plugin_files[name].read_bytes() for name, it in self._plugins.items() if not it]

    def digest(self, names: Iterable[str]) -> str:
        """From the dotted names of modules and definitions."""
        self._words += [self._resolved(name.split(".")) for name in names if self._plugins.get(name, True)]
        for module, name in self._reached:  # which grows meanwhile
            source = self._source(module)
            assert source
            if module in self._plugins:
                self._write(source.statements, module, ChainMap())
            elif name == _WHOLE:
                self._words += [self._number(module, each) for each in source.definitions]
            elif f"{module}.{name}" not in self._apart:
                self._write(source.definitions.get(name, source.effects), module, ChainMap(), is_nameless=True)
                if source.effects:
                    self._number(module, _EFFECTS)
        return hashlib.sha256(repr(self._words).encode()).hexdigest()[:16]

    def _source(self, module: str) -> Source | None:
        """Nothing for a library."""
        return _own_source(module) if module.partition(".")[0] == "seldbench" else self._plugins.get(module)

    def _number(self, module: str, name: str) -> int:
        if (module, name) not in self._numbers:
            self._numbers[module, name] = len(self._reached)
            self._reached.append((module, name))
        return self._numbers[module, name]

    def _resolved(self, parts: list[str], seen: tuple[str, ...] = ()) -> object:
        """A full dotted name, as the number of its definition and the attributes after that."""
        for end in range(len(parts), 0, -1):
            if (module := ".".join(parts[:end])) and self._source(module) and module not in seen:
                rest = parts[end:]
                return self._global(module, rest, (*seen, module)) if rest else self._number(module, _WHOLE)
        return ".".join(parts)

    def _global(self, module: str, parts: list[str], seen: tuple[str, ...] = ()) -> object:
        source, (name, *rest) = self._source(module), parts
        assert source
        found: list[object] = []
        if name in source.definitions:
            is_plugin = module in self._plugins
            found = [(self._number(module, _WHOLE), name) if is_plugin else self._number(module, name), *rest]
        if name in source.imports:
            found.append(self._resolved([*source.imports[name].split("."), *rest], seen))
        for base in (base for key, base in source.imports.items() if key.startswith("*") and not found):
            self._words.append(self._resolved([*base.split("."), name], seen))
        return found[0] if len(found) == 1 else found or ".".join(parts)

    def _write(self, node: Any, module: str, scope: Scope, is_nameless: bool = False) -> None:
        if isinstance(node, list):
            for each in node:
                if not sources.is_inert(each):
                    self._write(each, module, scope, is_nameless)
            self._words.append("end")
        elif not isinstance(node, ast.AST):
            self._words.append(node)
        elif parts := _dotted(node):
            if parts[0] not in scope:
                self._words.append(self._global(module, parts))
            else:
                imported = scope[parts[0]]
                self._words.append(self._resolved([*imported.split("."), *parts[1:]]) if imported else ".".join(parts))
        else:
            self._write_fields(node, module, scope, is_nameless)

    def _write_fields(self, node: ast.AST, module: str, scope: Scope, is_nameless: bool) -> None:
        self._words.append(type(node).__name__)
        inner, skipped = scope, _UNREAD_FIELDS
        if isinstance(node, (*FUNCTIONS, *COMPREHENSIONS)):
            inner = scope.new_child(dict(self._names_in(node, module)))
        if isinstance(node, COMPREHENSIONS):  # whose first sequence lies outside it
            self._write(node.generators[0].iter, module, scope)
        if isinstance(node, ast.arg):
            skipped = skipped | {"annotation"}
        elif isinstance(node, ast.Raise):
            return
        elif is_nameless and isinstance(node, DEFINITIONS):
            skipped = skipped | {"name"}
        elif isinstance(node, ast.Call) and _dotted(node.func)[-1:] in (["System"], ["system"]):
            node = ast.Call(node.func, node.args, [each for each in node.keywords if each.arg not in _DESCRIPTIONS])
        for field, value in ast.iter_fields(node):
            if field not in skipped and value not in (None, []):
                self._words.append(field)
                self._write(value, module, scope if field in ("args", "decorator_list") else inner)

    def _names_in(self, node: Any, module: str) -> Mapping[str, str | None]:
        if isinstance(node, COMPREHENSIONS):
            return dict.fromkeys(sources.bound_names(sources.in_scope(each.target for each in node.generators)))
        source, inside = self._source(module), [*sources.in_scope(node.body if isinstance(node.body, list) else [])]
        assert source
        arguments = (each.arg for each in ast.iter_child_nodes(node.args) if isinstance(each, ast.arg))
        outer = {name for each in inside if isinstance(each, ast.Global) for name in each.names}
        return dict.fromkeys({*arguments, *sources.bound_names(inside)} - outer) | dict(source.imported(inside))


def _full_name(definition: Any) -> str:
    if isinstance(definition, ModuleType):
        return definition.__name__
    return f"{definition.__module__}.{definition.__qualname__.partition('.')[0]}"


def _dotted(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Attribute) and (parts := _dotted(node.value)):
        return [*parts, node.attr]
    return [node.id] if isinstance(node, ast.Name) else []


@cache
def _own_source(module: str) -> Source | None:
    """Read once, since a later edit does not change the code that is running."""
    path = sources.module_file(module)
    return sources.read(module, path) if path else None
