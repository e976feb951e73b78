"""The weights file: tensors, and all that is needed to use them elsewhere. Opening one runs no code from it."""

from os import PathLike
from pathlib import Path
from typing import Literal

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file
from safetensors.torch import save as serialised

from seldbench.engine.hardware import Hardware, choose_hardware
from seldbench.engine.model import Model
from seldbench.errors import InputError
from seldbench.results.record import WEIGHTS_FILE, Stored, Training, parse
from seldbench.systems import registry
from seldbench.systems.overrides import override

_METADATA_KEY = "seldbench"


class Provenance(Stored):
    format_version: Literal[1] = 1
    training: Training
    classes: tuple[str, ...]
    heard: tuple[str, ...]  # the marks of every clip that the weights were trained or selected on


def save(model: Model, provenance: Provenance, path: Path) -> None:
    tensors = {
        name: values.to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, values in model.state_dict().items()
    }
    # save_file would make the file unreadable to everyone but its owner.
    path.write_bytes(serialised(tensors, metadata={_METADATA_KEY: provenance.model_dump_json()}))


def load(run: str | PathLike[str], *, device: str | None = None, precision: str | None = None) -> Model:
    """The trained model in a run's folder or in its weights file."""
    return read_model(weights_file(run), choose_hardware(device, precision))


def weights_file(run: str | PathLike[str]) -> Path:
    path = Path(run, WEIGHTS_FILE) if Path(run).is_dir() else Path(run)
    if not path.is_file():
        raise InputError(f"{path} does not exist. Give one run's folder, or its {WEIGHTS_FILE}.")
    return path


def read_provenance(path: Path) -> Provenance:
    try:
        with safe_open(path, framework="pt") as file:
            metadata = file.metadata() or {}
    except SafetensorError as error:
        raise InputError(f"{path} is damaged or not a weights file ({error}). Give a run's {WEIGHTS_FILE}.") from error
    return parse(Provenance, metadata.get(_METADATA_KEY, "{}"), path)


def read_model(path: Path, hardware: Hardware) -> Model:
    provenance = read_provenance(path)
    training = provenance.training
    stages = override(registry.get(training.system).stages(training.preset), training.settings)
    # Building draws first weights, which must not move the caller's random numbers.
    with hardware.seeded(0):
        model = Model.untrained(stages, provenance.classes, hardware)
    try:
        model.load_state_dict(load_file(path))
    except RuntimeError as error:
        raise InputError(f"{path} does not fit the {training.system} network that it describes. Restore it.") from error
    return model.eval()
