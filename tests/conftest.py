import os
import shutil

import numpy as np
import pooch
import pytest
from click.testing import CliRunner
from hypothesis import settings

from seldbench.cli import main
from seldbench.data.simulation.corpus import simulate
from seldbench.storage import file_digest
from tests.support import BRIEF, TINY

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    if config.getoption("numprocesses"):
        # The workers, which inherit this, keep every core busy. A thread that spun would hold up the one it waits for.
        os.environ |= {"OMP_NUM_THREADS": "1", "OMP_WAIT_POLICY": "PASSIVE"}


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


@pytest.fixture(scope="session", autouse=True)
def _only_local_downloads():
    retrieve = pooch.retrieve

    def local(url, *arguments, **options):
        assert url.startswith("http://127.0.0.1:"), "tests download only from their own servers"
        return retrieve(url, *arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pooch, "retrieve", local)
        yield


@pytest.fixture(scope="session")
def cnn14(tmp_path_factory):
    """Random values under the keys and shapes that PANNs documents."""
    import torch

    generator = torch.Generator().manual_seed(0)
    tensors = {"bn0.weight": torch.ones(64), "conv_block5.conv1.weight": torch.ones(1), "fc1.bias": torch.ones(2048)}
    for block, (inputs, outputs) in enumerate([(1, 64), (64, 128), (128, 256), (256, 512)], 1):
        for layer, width in enumerate([inputs, outputs], 1):
            weight = torch.randn(outputs, width, 3, 3, generator=generator) / (3 * width**0.5)
            tensors[f"conv_block{block}.conv{layer}.weight"] = weight
            for part in ("weight", "bias", "running_mean", "running_var"):
                tensors[f"conv_block{block}.bn{layer}.{part}"] = torch.rand(outputs, generator=generator) + 0.1
            tensors[f"conv_block{block}.bn{layer}.num_batches_tracked"] = torch.tensor(7)
    path = tmp_path_factory.mktemp("panns") / "Cnn14.pth"
    torch.save(
        {"iteration": 1, "model": tensors, "sampler": {"queue": np.arange(3)}},
        path,
        _use_new_zipfile_serialization=False,
    )
    return path


@pytest.fixture
def run(tiny_data, tmp_path, cnn14):
    """A brief run on the tiny data."""
    import seldbench

    def run(model="seldnet", **options):
        defaults = {"data": tiny_data, "out": tmp_path / "runs", "device": "cpu"}
        if "weights" not in options:
            defaults |= BRIEF | ({"pretrained": cnn14} if model.startswith("seld-t") and "init" not in options else {})
        return seldbench.run(model, **defaults | options)

    return run


@pytest.fixture
def two_threads():
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SELDBENCH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def tiny_data(tmp_path_factory):
    """Two 6 s clips in each fold. Tests that change it use `own_data`."""
    root = tmp_path_factory.mktemp("data") / "tiny"
    for audio in ("foa", "mic"):
        simulate(TINY, root, audio)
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


@pytest.fixture
def as_official(monkeypatch):
    """Makes a folder's files, as they are now, those of the official data."""

    def as_official(root):
        audio = {path.stem: file_digest(path) for path in root.glob("foa_*/*")}
        rows = [
            {"name": path.stem, "label_md5": file_digest(path), "foa_md5": audio[path.stem]}
            for path in root.glob("metadata_*/*")
        ]
        monkeypatch.setattr("seldbench.official._checksums", lambda: rows)

    return as_official
