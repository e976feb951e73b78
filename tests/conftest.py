import shutil

import pytest
from click.testing import CliRunner
from hypothesis import settings

from seldbench.cli import main
from seldbench.data.simulation.corpus import simulate
from tests.support import BRIEF, TINY

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SELDBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def tiny_data(tmp_path_factory):
    """Two 6 s clips in each fold. Tests that change it use `own_data`."""
    root = tmp_path_factory.mktemp("data") / "tiny"
    simulate(TINY, root)
    return root


@pytest.fixture
def own_data(tiny_data, tmp_path):
    return shutil.copytree(tiny_data, tmp_path / "own")


@pytest.fixture(scope="session")
def tiny_run(tiny_data, tmp_path_factory):
    import seldbench

    return seldbench.run("seldnet", data=tiny_data, out=tmp_path_factory.mktemp("runs"), device="cpu", **BRIEF)


@pytest.fixture
def seldbench(tmp_path, monkeypatch):
    """The command, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
