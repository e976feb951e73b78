import ast
from pathlib import Path

import pytest

import seldbench

PACKAGE = Path(seldbench.__file__).parent
LAYERS = ["cli", "engine", "systems", "results", "data", "scoring"]
MODULES = [path for path in sorted(PACKAGE.rglob("*.py")) if path.parent != PACKAGE or not path.name.startswith("__")]


def depth(name):
    return LAYERS.index(name) if name in LAYERS else len(LAYERS)


@pytest.mark.parametrize("path", MODULES, ids=lambda path: path.relative_to(PACKAGE).as_posix())
def test_imports_point_down_and_torch_stays_in_the_top_layers(path):
    own = depth(path.relative_to(PACKAGE).parts[0])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                top, *rest = f"{getattr(node, 'module', alias.name)}.{alias.name}".split(".")
                assert top != "torch" or own <= depth("systems")
                assert top != "seldbench" or depth(rest[0]) >= own


def test_no_path_of_a_users_is_tested_or_searched_by_a_call_that_hides_errors():
    hiding = {"exists", "is_dir", "is_file", "glob", "rglob", "walk"}
    found = {
        path.relative_to(PACKAGE).as_posix()
        for path in MODULES
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Attribute) and node.attr in hiding
    }
    # These look at our own drafts and at the kernel's files, and walk syntax trees.
    assert found == {
        "storage.py",
        "engine/__init__.py",
        "engine/memory.py",
        "systems/sources.py",
    }
