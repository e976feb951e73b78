import os

import pytest

from seldbench.engine.hardware import choose_hardware
from seldbench.engine.memory import keep_freed_memory


def pytest_xdist_auto_num_workers():
    """Nothing may run beside what is being timed."""
    return 0


@pytest.fixture(scope="session", autouse=True)
def _as_in_a_run(tmp_path_factory):
    os.environ["SELDBENCH_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    keep_freed_memory()


@pytest.fixture(scope="session")
def hardware():
    return choose_hardware()


@pytest.fixture
def on_device(benchmark, hardware):
    """Times an action after one call to warm up, with the device's work done."""

    def on_device(action):
        benchmark.pedantic(lambda: (action(), hardware.synchronise()), rounds=5, warmup_rounds=1)

    return on_device
