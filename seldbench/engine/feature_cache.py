"""Unscaled features on disk, keyed by the audio's content and the settings, and mapped into memory."""

from functools import cache
from math import prod
from pathlib import Path

import torch
from torch import Tensor

from seldbench.data.audio import read_audio
from seldbench.data.clips import Clip
from seldbench.engine.hardware import Hardware
from seldbench.errors import InputError
from seldbench.paths import exists
from seldbench.progress import say
from seldbench.storage import CHECKSUM_BYTES, cache_folder, digest, is_intact, write_checked
from seldbench.systems.features.base import Features


def cached_features(clip: Clip, hardware: Hardware, features: Features, plugin_code: str = "") -> Tensor:
    """Time, band, channel."""
    code = "" if type(features).__module__.startswith("seldbench.") else plugin_code
    # Devices round differently, and a result must not depend on which of them filled the cache.
    key = digest(
        type(features).__name__, features.version, code, features.model_dump(mode="json"), hardware.device.type
    )
    path = cache_folder() / "features" / key / f"{clip.audio_digest}.f32"
    shape = (clip.frames * features.frames_per_label, features.bands, features.channels)
    if not (exists(path) and _is_sound(path, path.stat().st_mtime_ns, prod(shape) * torch.float32.itemsize)):
        if exists(path):
            say(f"{path} is damaged, and is being made again.")
        values = features.extract(hardware.send(torch.from_numpy(read_audio(clip.audio)))).cpu()
        if values.shape != shape or not values.isfinite().all():
            raise InputError(
                f"{type(features).__name__} gave values of the shape {tuple(values.shape)} for {clip.audio}. They must "
                f"be finite, and have the shape {shape}. Check the audio's level and the features' code."
            )
        write_checked(path, values.float().contiguous().numpy().data)
    # Unlike numpy's maps, this holds no file open, so hundreds of clips stay under the limit on open files.
    return torch.from_file(str(path), shared=False, size=prod(shape), dtype=torch.float32).view(shape)


@cache
def _is_sound(path: Path, changed_at: int, size: int) -> bool:
    """Each version of a file is read through once in a process."""
    return path.stat().st_size == size + CHECKSUM_BYTES and is_intact(path)
