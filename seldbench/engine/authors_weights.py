"""A checkpoint of a system's own authors, with its scaler, made into a weights file of ours."""

from pathlib import Path

import numpy as np
import torch

from seldbench import official
from seldbench.data.catalogue import Catalogue
from seldbench.data.dataset import open_dataset
from seldbench.editions import CLASSES
from seldbench.engine import weights
from seldbench.engine.checkpoints import read_checkpoint
from seldbench.engine.feature_cache import cached_features
from seldbench.engine.hardware import CPU
from seldbench.engine.model import Model, parameter_count
from seldbench.engine.probes import probes_of
from seldbench.engine.stage_model import StageModel
from seldbench.errors import InputError
from seldbench.extras import require_extra
from seldbench.paths import exists, is_file, refuse_unreadable
from seldbench.progress import tracked
from seldbench.results.record import Data, Folds, Training
from seldbench.splits import EVALUATION, SPLITS, Split
from seldbench.storage import atomic, cache_folder, digest, file_digest
from seldbench.systems.overrides import describe
from seldbench.systems.system import System

SUFFIXES = (".pth", ".pt", ".ckpt")
_DEVELOPMENT = SPLITS["eval-all"].train


def converted(system: System, checkpoint: Path, scaler: Path | None, data: Path | None, split: str | None) -> Path:
    """Without a scaler, it is fitted as the authors fit theirs: on all the official development audio."""
    if system.authors_weights is None:
        raise InputError(f"{system.name} cannot read {checkpoint}. Give a run's folder or its weights file.")
    if split and SPLITS[split].test != (EVALUATION,):
        raise InputError(f"{checkpoint} was trained and selected on the development folds. Test it with --split eval.")
    stages = system.stages("paper")
    model = Model.untrained(stages, CLASSES, CPU)
    (stage,) = model.stages.values()
    try:
        stage.network.load_state_dict(read_checkpoint(checkpoint, system.authors_weights, "the authors' checkpoint"))
    except RuntimeError as error:
        raise InputError(f"{checkpoint} does not fit the authors' {system.name} network. Check the file.") from error
    if scaler:
        _read_scaler(stage, scaler)
    else:
        _fit_scaler(stage, data)
    training = Training(
        system=system.name,
        fidelity=system.fidelity,
        preset="paper",
        settings=describe(stages),
        changed={},
        seed=0,
        data=Data.official_set(),
        split="eval",
        # A checkpoint does not say which folds or augmentation it had.
        folds=Folds(train=(), validation=(), test=(EVALUATION,)),
        audio="foa",
        augmentation=None,
        started_from=(f"the authors' code, checkpoint {file_digest(checkpoint)[:8]}",),
        parameters=parameter_count(model),
    )
    key = digest(training.model_dump(mode="json"), stage.mean.tolist(), stage.deviation.tolist(), system.code)
    path = cache_folder() / "converted" / f"{key}.safetensors"
    if not exists(path):
        with atomic(path) as draft:
            heard = tuple(official.audio_checksums(_DEVELOPMENT))
            facts = weights.Provenance(training=training, classes=CLASSES, heard=heard, probes=probes_of(model))
            weights.save(model, facts, draft)
    return path


def _read_scaler(stage: StageModel, path: Path) -> None:
    require_extra("scaler", "--scaler")
    import h5py

    if not is_file(path):
        raise InputError(f"{path} does not exist. Give the authors' scaler.")
    refuse_unreadable(path)
    bands, channels = stage.mean.shape
    try:
        with h5py.File(path, "r") as file:
            mean, deviation = (np.array(file[name], np.float32) for name in ("mean", "std"))
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not an HDF5 file with a mean and a std. Give the authors' scaler.") from error
    if {mean.shape, deviation.shape} != {(1, channels, 1, bands)} or not (
        np.isfinite(mean + deviation) & (deviation > 0)
    ).all():
        raise InputError(f"{path} is not a scaler of {channels} channels and {bands} bands. Give the authors' own.")
    stage.mean.copy_(torch.from_numpy(mean[0, :, 0].T))
    stage.deviation.copy_(torch.from_numpy(deviation[0, :, 0].T))


def _fit_scaler(stage: StageModel, data: Path | None) -> None:
    remedy = (
        "The authors' checkpoint needs its scaler. Give --scaler FILE.h5, or --data with the official development set"
    )
    try:
        dataset = open_dataset(Catalogue(data), Split(_DEVELOPMENT, (), ())) if data else None
    except InputError as error:
        raise InputError(f"{remedy}: {error}") from error
    if not dataset or not dataset.is_official(_DEVELOPMENT):
        raise InputError(f"{remedy}.")
    assert stage.stage.input
    clips = tracked("Fitting the scaler", dataset.clips)
    stage.fit_scaler([cached_features(clip, CPU, stage.stage.input) for clip in clips])
