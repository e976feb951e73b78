"""Helpers that several test modules share."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import strategies

from seldbench.data.catalogue import Catalogue
from seldbench.data.dataset import open_dataset
from seldbench.data.simulation.corpus import Corpus
from seldbench.events import Events
from seldbench.splits import Split
from seldbench.systems import registry

SHARED = Path(__file__).parents[2] / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the real labels and outputs in ../shared")
TINY = Corpus(seed=1, clips=2, frames=60, rooms=1, variants=1)
ALL_STAGES = [
    (preset, stage)
    for name in registry.names()
    for presets in registry.get(name).by_audio.values()
    for preset, stages in presets.items()
    for stage in stages
]
ALL_FEATURES = list(dict.fromkeys(stage.input for _, stage in ALL_STAGES if stage.input))
# Without the prior, a barely trained network predicts something.
BRIEF = {"preset": "quick", "settings": {"steps": 4, "batch": 4, "validate_every": 2, "start_at_prior": False}}
BRIEF_OPTIONS = ["--preset", "quick", *(f"--set={key}={value}" for key, value in BRIEF["settings"].items())]


class LeavesAMark:
    """Unpickling it makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def open_folds(root, folds, audio="foa"):
    return open_dataset(Catalogue(root), Split(tuple(folds), (), ()), audio)


def rewrite_audio(paths, change):
    for path in list(paths):
        samples, rate = soundfile.read(path)
        soundfile.write(path, change(samples), rate)


def events(rows):
    """From rows of frame, class, azimuth, elevation."""
    frame, label, azimuth, elevation = np.array(rows, dtype=float).reshape(-1, 4).T
    return Events(frame.astype(int), label.astype(int), np.zeros(len(frame), dtype=int), azimuth, elevation)


def rows_of(found):
    return [
        (int(frame), int(label), azimuth, elevation) for frame, label, _, azimuth, elevation in found.table().tolist()
    ]


def event_rows(frames=25, classes=3, min_size=0, max_size=40):
    whole = strategies.integers
    row = strategies.tuples(whole(0, frames - 1), whole(0, classes - 1), whole(-179, 179), whole(-80, 80))
    return strategies.lists(row, min_size=min_size, max_size=max_size)


def predictions_of(run):
    return {path.name: path.read_bytes() for path in (run.folder / "predictions").iterdir()}


def as_fuma(w_y_z_x):
    return w_y_z_x[:, [0, 3, 1, 2]] * [0.5**0.5, 1, 1, 1]


def as_n3d(w_y_z_x):
    return w_y_z_x * [1, 3**0.5, 3**0.5, 3**0.5]


def as_a_format(w_y_z_x):
    """Cardioids to the front left up, front right down, back left down and back right up."""
    w, y, z, x = w_y_z_x.T
    return (w[:, None] + np.column_stack([x + y + z, x - y - z, y - x - z, z - x - y]) / 3**0.5) / 2
