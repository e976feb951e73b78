"""Unscaled features on disk, keyed by the audio's content and the settings, and mapped into memory."""

from math import prod

import torch
from torch import Tensor

from seldbench.data.audio import read_audio
from seldbench.data.dataset import Clip
from seldbench.engine.hardware import Hardware
from seldbench.storage import atomic, cache_folder, digest
from seldbench.systems.features.log_mel_intensity import LogMelIntensity


def cached_features(clip: Clip, hardware: Hardware, features: LogMelIntensity) -> Tensor:
    """Time, band, channel."""
    # Devices round differently, and a result must not depend on which of them filled the cache.
    key = digest(type(features).__name__, features.version, features.model_dump(), hardware.device.type)
    path = cache_folder() / "features" / key / f"{clip.audio_digest}.f32"
    shape = (clip.frames * features.frames_per_label, features.bands, features.channels)
    if not path.exists() or path.stat().st_size != prod(shape) * torch.float32.itemsize:
        values = features.extract(hardware.send(torch.from_numpy(read_audio(clip.audio)))).cpu()
        with atomic(path) as draft:
            draft.write_bytes(values.numpy().data)
    # Unlike numpy's maps, this holds no file open, so hundreds of clips stay under the limit on open files.
    return torch.from_file(str(path), shared=False, size=prod(shape), dtype=torch.float32).view(shape)
