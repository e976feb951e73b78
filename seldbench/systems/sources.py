"""Python source files: where each is and what its names stand for, found without running any of them."""

import ast
import importlib.util
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path

from seldbench.paths import is_file

_PACKAGE = Path(__file__).parents[1]
_LIBRARIES = [_PACKAGE, *(Path(sysconfig.get_path(kind)) for kind in ("stdlib", "purelib", "platlib"))]
FUNCTIONS = ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda
COMPREHENSIONS = ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp
DEFINITIONS = ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef


class Source:
    """A module's statements, without its imports and what runs only for a type checker or as a script."""

    def __init__(self, package: str, content: bytes) -> None:
        self.package, self.tree = package, ast.parse(content)
        self.imports = dict(self.imported(in_scope(self.tree.body)))
        self.statements = [each for each in self.tree.body if not is_inert(each)]
        self.definitions: dict[str, list[ast.stmt]] = defaultdict(list)
        self.effects: list[ast.stmt] = []  # which may change anything in the module
        for statement in self.statements:
            for name in (names := [*bound_names(in_scope([statement]))]):
                self.definitions[name].append(statement)
            if not names or not isinstance(
                statement, (*DEFINITIONS, ast.Assign, ast.AnnAssign, ast.AugAssign, ast.TypeAlias)
            ):
                self.effects.append(statement)

    def imported(self, nodes: Iterable[ast.AST]) -> Iterator[tuple[str, str]]:
        """The names that imports bind, each with its full dotted name. All of a module's are bound as "*module"."""
        for node in nodes:
            if isinstance(node, ast.Import):
                for alias in node.names:
                    top = alias.name.partition(".")[0]
                    yield (alias.asname, alias.name) if alias.asname else (top, top)
            elif isinstance(node, ast.ImportFrom):
                base = self._absolute("." * node.level + (node.module or ""))
                for alias in node.names:
                    yield (
                        (f"*{base}", base)
                        if alias.name == "*"
                        else (alias.asname or alias.name, f"{base}.{alias.name}")
                    )

    def needed_modules(self) -> Iterator[str]:
        """All that it may import: at once, lazily, in a function, or by a name in quotes."""
        for node in ast.walk(self.tree):
            match node:
                case ast.Import(names=names):
                    yield from (alias.name for alias in names)
                case ast.ImportFrom():
                    yield from (name for _, name in self.imported([node]))
                case ast.Call(
                    func=ast.Name(id="import_module" | "__import__") | ast.Attribute(attr="import_module"),
                    args=[ast.Constant(value=str(name)), *_],
                ):
                    yield self._absolute(name)

    def _absolute(self, name: str) -> str:
        with suppress(ImportError):
            return importlib.util.resolve_name(name, self.package)
        return name


def read(module: str, path: Path) -> Source | None:
    """Nothing for a file that cannot be parsed, as when it is compiled."""
    with suppress(SyntaxError, ValueError):
        return Source(module if path.stem == "__init__" else module.rpartition(".")[0], path.read_bytes())
    return None


def plugin_files(module: str) -> dict[str, Path]:
    """Of a module, and of all its author's that it may import. Its own package counts even where it is installed."""
    files, waiting = {}, [module]
    for name in waiting:  # which grows meanwhile
        path, top = module_file(name), name.partition(".")[0]
        if path and is_file(path) and top != "seldbench" and (top == module.partition(".")[0] or not is_library(path)):
            files[name], source = path, read(name, path)
            for parts in (each.split(".") for each in (name, *(source.needed_modules() if source else ()))):
                waiting += [each for end in range(len(parts)) if (each := ".".join(parts[: end + 1])) not in waiting]
    return files


def module_file(name: str) -> Path | None:
    """Nothing for a name that is no module, or has no file of its own."""
    if file := getattr(sys.modules.get(name), "__dict__", {}).get("__file__"):
        return Path(file)
    top, *parts = name.split(".")
    with suppress(ImportError, ValueError):
        spec = importlib.util.find_spec(top)
        for part in parts:
            folders = spec and spec.submodule_search_locations
            spec = PathFinder.find_spec(part, list(folders)) if folders else None
        return Path(spec.origin) if spec and spec.origin and spec.has_location else None
    return None


def is_library(path: Path) -> bool:
    is_installed = {"site-packages", "dist-packages"} & {*path.parts}
    return bool(is_installed) or any(path.is_relative_to(folder) for folder in _LIBRARIES)


def in_scope(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """With all below them that lies in the same scope."""
    for node in nodes:
        yield node
        if not isinstance(node, (*FUNCTIONS, *COMPREHENSIONS, ast.ClassDef)):
            yield from in_scope(ast.iter_child_nodes(node))


def bound_names(nodes: Iterable[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, DEFINITIONS):
            yield node.name
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id


def is_inert(node: object) -> bool:
    """Whether a statement can change no result: an import, a docstring, a message."""
    match node:
        case ast.Import() | ast.ImportFrom() | ast.Pass() | ast.Expr(value=ast.Constant()):
            return True
        case ast.Expr(value=ast.Call(func=ast.Name(id="say"))):
            return True
        case ast.If(test=ast.Name(id="TYPE_CHECKING"), orelse=[]):
            return True
        case ast.If(test=ast.Compare(left=ast.Name(id="__name__"), ops=[ast.Eq()]), orelse=[]):
            return True
    return False
