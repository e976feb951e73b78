import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import seldbench
from seldbench.engine import identity
from seldbench.systems import code_digest, msdfnet, sources

PACKAGE = Path(seldbench.__file__).parent


@pytest.fixture
def digest_after(tmp_path, monkeypatch):
    """Of quick MSDFnet's run, in a copy of the package with some texts replaced."""
    copy = shutil.copytree(PACKAGE, tmp_path / "seldbench", ignore=shutil.ignore_patterns("__pycache__"))

    def in_copy(module):
        path = tmp_path / module.replace(".", "/")
        return next((each for each in (path.with_suffix(".py"), path / "__init__.py") if each.is_file()), None)

    def digest():
        code_digest._own_source.cache_clear()
        return code_digest.digest_of.__wrapped__(*identity._DECIDING, msdfnet, apart=identity._BESIDE)

    def digest_after(pattern, old, new):
        before, paths = digest(), [path for path in copy.glob(pattern) if old in path.read_text("utf-8")]
        assert paths
        for path in paths:
            path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")
        if old.startswith("seldbench."):
            in_copy(old).rename(tmp_path / f"{new.replace('.', '/')}.py")
        return before, digest()

    monkeypatch.setattr(sources, "module_file", in_copy)
    yield digest_after
    code_digest._own_source.cache_clear()


@pytest.mark.parametrize(
    ("pattern", "old", "new", "matters"),
    [
        ("engine/*.py", "\nimport torch\n", "\n# A comment.\nimport os\nimport torch\n\n", False),
        ("engine/step.py", '"""Learns from', '"""It learns from', False),
        ("engine/training.py", "the loss diverged", "training diverged", False),
        ("**/*.py", "seldbench.engine.muon", "seldbench.optimiser", False),
        ("**/*.py", "seldbench.systems.blocks.ema", "seldbench.systems.attention", False),
        ("**/*.py", "orthogonalised", "orthogonal", False),
        ("systems/msdfnet.py", "No code is published.", "There is no code.", False),
        ("systems/seldnet.py", "nn.", "mm.", False),
        ("data/landmarks.py", "0.55", "0.5", False),
        ("engine/slurm.py", "timeout", "limit", False),
        ("systems/msdfnet.py", "fused = detection + direction", "fused = detection - direction", True),
        ("systems/blocks/ema.py", "sigmoid", "tanh", True),
        ("systems/formats/track_wise.py", ".square()", ".abs()", True),
        ("systems/features/base.py", "1e-10", "1e-9", True),
        ("systems/turns.py", '"foa": 16', '"foa": 8', True),
        ("engine/training.py", "cost <= state.best", "cost < state.best", True),
        ("engine/muon.py", "0.95", "0.9", True),
        ("data/audio.py", "2**-15", "2**-14", True),
        ("scoring/counting.py", "errors <= THRESHOLD", "errors < THRESHOLD", True),
        ("systems/masks.py", "\nimport torch\n", "\nimport torch\ntorch.set_flush_denormal(True)\n", True),
    ],
)
def test_only_code_that_can_change_a_result_makes_a_new_run(digest_after, pattern, old, new, matters):
    before, after = digest_after(pattern, old, new)
    assert (before != after) == matters


@pytest.mark.parametrize(
    "statement",
    [
        "def later():\n    import helpers.inner",
        "def later():\n    from helpers import inner",
        "import importlib\ndef later():\n    importlib.import_module('helpers.inner')",
        "from helpers.inner import *",
        pytest.param(
            "lazy from helpers.inner import SCALE",
            marks=pytest.mark.skipif(sys.version_info < (3, 15), reason="needs Python 3.15's lazy import"),
        ),
    ],
)
def test_a_plugin_counts_with_all_that_it_may_import(tmp_path, monkeypatch, statement):
    (tmp_path / "helpers").mkdir()
    (tmp_path / "mine.py").write_text(statement)
    monkeypatch.syspath_prepend(tmp_path)
    digests = []
    for text in ("SCALE = 1", '"""Words."""\n\nSCALE = 1  # more', "SCALE = 2"):
        (tmp_path / "helpers/inner.py").write_text(text)
        digests.append(code_digest.plugin_digest(sources.plugin_files("mine")))
    assert (digests[0] == digests[1] != digests[2], "helpers.inner" in sys.modules) == (True, False)


def test_another_process_finds_the_same_code(tiny_run):
    program = (
        "from seldbench.engine import identity as i; from seldbench.systems import registry;"
        "print(i.digest(i.digest_of(*i._DECIDING, apart=i._BESIDE), registry.get('seldnet').code))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", program], text=True).strip() == tiny_run.record.environment.code
    )
