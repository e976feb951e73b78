"""Other people's PyTorch checkpoints: fetching them, and reading them without running any code in them."""

import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from seldbench.engine.legacy_checkpoint import HoldsCode, load_legacy
from seldbench.errors import InputError
from seldbench.paths import exists, is_file, refuse_unreadable
from seldbench.progress import say
from seldbench.storage import cache_folder
from seldbench.systems.system import Pretrained, Renaming

_ZIP_START = b"PK\x03\x04"


def read_checkpoint(path: Path, renamed: Renaming, wanted: str) -> dict[str, Tensor]:
    """The tensors under its key "model", by our names."""
    if not is_file(path):
        raise InputError(f"{path} does not exist. Give the file of {wanted}.")
    refuse_unreadable(path)
    try:
        stored = _load(path)
    except HoldsCode as error:
        raise InputError(f"{path} is damaged or holds more than data, and was not run. Give {wanted}.") from error
    except Exception as error:  # a damaged pickle can raise any
        raise InputError(f"{path} is damaged or not a PyTorch checkpoint. Give {wanted}.") from error
    tensors = stored.get("model") if isinstance(stored, Mapping) else None
    if not isinstance(tensors, Mapping) or not all(isinstance(each, Tensor) for each in tensors.values()):
        raise InputError(f"{path} has no tensors under the key 'model'. Give {wanted}.")
    try:
        return renamed({str(name).removeprefix("module."): values for name, values in tensors.items()})
    except KeyError as error:
        raise InputError(f"{path} lacks the tensor {error}. Give {wanted}.") from error


def fetch(checkpoint: Pretrained) -> Path:
    """From the cache, where it is downloaded once and checked on every use."""
    import pooch

    folder, name = cache_folder() / "pretrained", f"{checkpoint.sha256[:16]}.pth"
    if not exists(folder / name):
        say(f"Downloading {checkpoint.name} from {checkpoint.url}")
    pooch.get_logger().setLevel("WARNING")
    try:
        return Path(pooch.retrieve(checkpoint.url, f"sha256:{checkpoint.sha256}", name, folder))
    except (OSError, ValueError) as error:
        cause = "its checksum is wrong" if type(error) is ValueError else type(error).__name__
        raise InputError(
            f"This system starts from {checkpoint.name}, which could not be downloaded ({cause}). "
            f"Get it from {checkpoint.url} and give it as --pretrained FILE."
        ) from error


def _load(path: Path) -> Any:
    with path.open("rb") as file:
        if file.read(len(_ZIP_START)) != _ZIP_START:
            return load_legacy(path)
    try:
        with torch.serialization.safe_globals(_numpy_data()):
            return torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise HoldsCode from error


def _numpy_data() -> list[Any]:
    """What arrays are pickled with: checkpoints keep the states of samplers and random generators in them."""
    makers = {"_reconstruct": np.empty(0).__reduce__()[0], "scalar": np.float64(0).__reduce__()[0]}
    named = [(maker, f"numpy.{core}.multiarray.{name}") for name, maker in makers.items() for core in ("core", "_core")]
    return [*named, np.ndarray, np.dtype, *{type(np.dtype(code)) for code in "?bBhHiIlLqQefdSU"}]
