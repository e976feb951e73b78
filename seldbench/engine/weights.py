"""The weights file: tensors, and all that is needed to use them elsewhere. Opening one runs no code from it."""

import zlib
from os import PathLike
from pathlib import Path
from typing import Final, Literal

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file
from safetensors.torch import save as serialised
from torch import Tensor, nn

from seldbench.data.leaks import Heard
from seldbench.data.profiles import Profile
from seldbench.engine.hardware import Hardware, choose_hardware
from seldbench.engine.listening import Peaks
from seldbench.engine.memory import keep_freed_memory
from seldbench.engine.model import Model
from seldbench.engine.probes import Probes, behaves_as_stored
from seldbench.errors import InputError
from seldbench.paths import is_file, is_folder, refuse_unreadable
from seldbench.results.record import WEIGHTS_FILE, Stored, Training, parse
from seldbench.storage import digest
from seldbench.systems import registry
from seldbench.systems.loading import blamed_on
from seldbench.systems.overrides import override
from seldbench.systems.system import Stage, System

_METADATA_KEY, _CHECKSUM_KEY = "seldbench", "checksum"
_READER: Final = "pread"  # the default cannot open a path that is not UTF-8
_CHANGED = "If the code has changed since, use the version that it was trained with, or train it again."


class Provenance(Stored):
    format_version: Literal[1] = 1
    training: Training
    classes: tuple[str, ...]
    heard: tuple[str, ...]  # the marks of every clip that the weights were trained or selected on
    landmarks: tuple[str, ...] = ()  # of each such clip's sound
    peaks: Peaks | None = None
    profile: Profile | None = None  # of the training audio
    probes: Probes = ()

    @property
    def memory(self) -> Heard:
        return Heard(self.heard, self.landmarks)


def save(module: nn.Module, facts: Stored, path: Path) -> None:
    tensors = {
        name: values.to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, values in module.state_dict().items()
    }
    # save_file would make the file unreadable to everyone but its owner.
    path.write_bytes(
        serialised(tensors, metadata={_METADATA_KEY: facts.model_dump_json(), _CHECKSUM_KEY: _checksum(tensors)})
    )


def load(
    run: str | PathLike[str], *, model: str | None = None, device: str | None = None, precision: str | None = None
) -> Model:
    """The trained model in a run's folder or in its weights file. A plugin in a file needs `model="file.py:name"`."""
    path = weights_file(run)
    name = read_provenance(path).training.system
    # A stored name is only ever looked up among the installed systems, never taken for a file to run.
    if model is None and not registry.is_registered(name):
        raise InputError(
            f"{path} holds {name!r}, which is not installed. Install it, or give file.py:name as the model."
        )
    keep_freed_memory()
    return read_model(path, registry.get(model or name), choose_hardware(device, precision))


def weights_file(run: str | PathLike[str]) -> Path:
    path = Path(run, WEIGHTS_FILE) if is_folder(Path(run)) else Path(run)
    if not is_file(path):
        raise InputError(f"{path} does not exist. Give one run's folder, or its {WEIGHTS_FILE}.")
    return path


def read_provenance(path: Path) -> Provenance:
    return read_facts(Provenance, path)


def read_facts[Kind: Stored](kind: type[Kind], path: Path) -> Kind:
    return parse(kind, _metadata(path).get(_METADATA_KEY, "{}"), path)


def read_tensors(path: Path) -> dict[str, Tensor]:
    metadata, tensors = _metadata(path), load_file(path, backend=_READER)
    if metadata.get(_CHECKSUM_KEY) != _checksum(tensors):
        raise InputError(f"{path} is damaged: its tensors do not have their checksum. Restore it.")
    return tensors


def _metadata(path: Path) -> dict[str, str]:
    refuse_unreadable(path)
    try:
        with safe_open(path, framework="pt", backend=_READER) as file:
            return file.metadata() or {}
    except SafetensorError as error:
        raise InputError(f"{path} is damaged or not a weights file ({error}). Give a run's {WEIGHTS_FILE}.") from error


def _checksum(tensors: dict[str, Tensor]) -> str:
    return digest(
        {name: zlib.crc32(values.reshape(-1).view(torch.uint8).numpy().data) for name, values in tensors.items()}
    )


def stored_stages(path: Path, system: System) -> tuple[Stage, ...]:
    """The system as these weights were trained."""
    training = read_provenance(path).training
    if system.name != training.system:
        raise InputError(f"{path} holds {training.system}, not {system.name}. Run {training.system} with it.")
    return override(system.stages(training.preset, training.audio), training.settings)


def read_model(path: Path, system: System, hardware: Hardware) -> Model:
    provenance = read_provenance(path)
    model = Model.untrained(stored_stages(path, system), provenance.classes, hardware)
    model.peaks, model.profile = provenance.peaks, provenance.profile or Profile()
    try:
        model.load_state_dict(read_tensors(path))
    except RuntimeError as error:
        raise InputError(f"{path} does not fit the {system.name} network that it describes. {_CHANGED}") from error
    with blamed_on(system.name):
        is_unchanged = behaves_as_stored(model, provenance.probes)
    if not is_unchanged:
        raise InputError(f"{path} gives other outputs in today's {system.name} than when it was saved. {_CHANGED}")
    return model.eval()
