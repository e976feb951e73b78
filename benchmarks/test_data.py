"""Reading, scoring, reports and simulation."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

import seldbench
from seldbench.data.audio import SAMPLE_RATE, read_audio
from seldbench.data.catalogue import Catalogue
from seldbench.data.clips import labels_fingerprint
from seldbench.data.dataset import open_dataset
from seldbench.data.simulation.corpus import Corpus, simulate
from seldbench.layouts import read_events
from seldbench.results.archives import write_archive
from seldbench.results.record import figures_of, read_run, write_json
from seldbench.splits import SPLITS


@pytest.fixture(scope="module", params=[2, 200, 2000], ids="{} recordings".format)
def folders(request, tmp_path_factory):
    """Each recording has 900 rows of references, and as many predictions of which most are near."""
    rng, root = np.random.default_rng(0), tmp_path_factory.mktemp("events")
    for side in ("ref", "pred"):
        (root / side).mkdir()
    for number in range(request.param):
        rows = rng.integers([0, 0, 0, -150, -45], [600, 14, 1, 150, 45], (900, 5))
        rows = rows[rows[:, 0].argsort()]
        for side, error in (("ref", 0), ("pred", rng.integers(-20, 20, (900, 5)) * [0, 0, 0, 1, 1])):
            np.savetxt(root / side / f"{number}.csv", rows + error, "%d", ",")
    return root / "ref", root / "pred"


def test_scoring_from_files(benchmark, folders):
    benchmark(seldbench.score, *folders)


def test_scoring_as_a_process(benchmark, folders):
    benchmark(subprocess.run, [sys.executable, "-m", "seldbench", "score", *folders], check=True, capture_output=True)


@pytest.mark.parametrize("method", ["jackknife", "bootstrap"])
def test_intervals(benchmark, folders, method):
    benchmark(seldbench.score(*folders).intervals, method)


def test_a_report_as_a_process(benchmark, folders, tmp_path):
    paths = list(folders[0].iterdir())
    labels = {path.stem: events for path, events in zip(paths, read_events(paths, 14), strict=True)}
    record = read_run(Path(__file__).parents[1] / ".ci/baselines/stored").record
    data = record.data.model_copy(update={"test_labels": labels_fingerprint(labels)})
    write_json(
        tmp_path / "result.json", record.model_copy(update=figures_of(seldbench.score(*folders)) | {"data": data})
    )
    write_archive(tmp_path / "references.zip", labels)
    shutil.copytree(folders[1], tmp_path / "predictions")
    command = [sys.executable, "-m", "seldbench", "report", tmp_path]
    benchmark.pedantic(subprocess.run, (command,), {"check": True}, rounds=3)


@pytest.mark.parametrize("seconds", [4, 600])
@pytest.mark.parametrize(("suffix", "rate"), [("wav", SAMPLE_RATE), ("flac", SAMPLE_RATE), ("wav", 48_000)])
def test_reading_audio(benchmark, tmp_path, seconds, suffix, rate):
    path = tmp_path / f"noise.{suffix}"
    soundfile.write(path, np.random.default_rng(0).integers(-999, 999, (seconds * rate, 4), np.int16), rate)
    benchmark(read_audio, path)


@pytest.mark.parametrize("audio", ["foa", "mic"])
@pytest.mark.parametrize(("clips", "frames"), [(2, 60), (4, 600)])
def test_simulation(benchmark, tmp_path, audio, clips, frames):
    arguments = Corpus(seed=1, clips=clips, frames=frames), tmp_path / "set", audio
    benchmark.pedantic(lambda: simulate(*arguments), setup=lambda: shutil.rmtree(tmp_path / "set", True), rounds=2)


@pytest.mark.parametrize(("clips", "frames"), [(40, 40), (4, 600)])
def test_opening_data(benchmark, tmp_path, clips, frames):
    simulate(Corpus(seed=1, clips=clips, frames=frames), tmp_path)
    benchmark.pedantic(lambda: open_dataset(Catalogue(tmp_path), SPLITS["eval-all"]), rounds=3)
