"""Unscaled features on disk, keyed by the audio's content, the settings and the code, and mapped into memory."""

from collections.abc import Iterator
from functools import cache
from math import prod
from pathlib import Path

import torch
from torch import Tensor

from seldbench.data.audio import label_frames
from seldbench.data.clips import Clip
from seldbench.data.containers import length_fault
from seldbench.engine.hardware import Hardware
from seldbench.engine.probes import features_probe
from seldbench.engine.segments import segments
from seldbench.errors import InputError
from seldbench.paths import exists
from seldbench.progress import say
from seldbench.storage import CHECKSUM_BYTES, cache_folder, digest, is_intact, write_checked
from seldbench.systems.code_digest import digest_of
from seldbench.systems.features.base import Features

_SETTLING_FRAMES = 50  # for features that follow a noise floor


def cached_features(clip: Clip, hardware: Hardware, features: Features, plugin_code: str = "") -> Tensor:
    """Time, band, channel."""
    # Devices round differently, and a result must not depend on which of them filled the cache.
    key = digest(_code(type(features), features, plugin_code), features.model_dump(mode="json"), hardware.device.type)
    path = cache_folder() / "features" / key / f"{clip.audio_digest}.f32"
    shape = (clip.frames * features.frames_per_label, features.bands, features.channels)
    if not (exists(path) and _is_sound(path, path.stat().st_mtime_ns, prod(shape) * torch.float32.itemsize)):
        if exists(path):
            say(f"{path} is damaged, and is being made again.")
        write_checked(path, _extracted(clip, hardware, features))
    # Unlike numpy's maps, this holds no file open, so hundreds of clips stay under the limit on open files.
    return torch.from_file(str(path), shared=False, size=prod(shape), dtype=torch.float32).view(shape)


def _extracted(clip: Clip, hardware: Hardware, features: Features) -> Iterator[memoryview]:
    """A few minutes at a time."""
    for samples, frames in segments(clip.blocks(), 1, _SETTLING_FRAMES):
        values = features.extract(hardware.send(torch.from_numpy(samples))).cpu()
        shape = (label_frames(len(samples)) * features.frames_per_label, features.bands, features.channels)
        if values.shape != shape or not values.isfinite().all():
            raise InputError(
                f"{type(features).__name__} gave values of the shape {tuple(values.shape)} for {clip.audio}. They must "
                f"be finite, and have the shape {shape}. Check the audio's level and the features' code."
            )
        yield values.unflatten(0, (-1, features.frames_per_label))[frames].float().contiguous().numpy().data


@cache
def _code(kind: type[Features], features: Features, plugin_code: str) -> str:
    """The probe also follows what no source shows, such as a filter bank that is read from a file."""
    kinds, probe = [each for each in kind.__mro__ if issubclass(each, Features)], features_probe(features)
    ours = [each for each in kinds if each.__module__.startswith("seldbench.")]
    return digest(
        digest_of(_extracted, Clip, *ours, apart=(length_fault,)), plugin_code * (ours != kinds), kind.__name__, probe
    )


@cache
def _is_sound(path: Path, changed_at: int, size: int) -> bool:
    """Each version of a file is read through once in a process."""
    return path.stat().st_size == size + CHECKSUM_BYTES and is_intact(path)
