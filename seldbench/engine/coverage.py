"""What of the labels and the augmentation a system really uses, so that its record claims no more."""

from collections.abc import Sequence

import numpy as np
import torch

from seldbench.data.clips import Clip
from seldbench.editions import CLASSES
from seldbench.engine.hardware import CPU
from seldbench.engine.stage_model import label_shape, on_device
from seldbench.systems.augmentation import Augmentation, Stream
from seldbench.systems.features.base import Features
from seldbench.systems.formats.base import OutputFormat
from seldbench.systems.labels import EMPTY, Labels, to_labels
from seldbench.systems.system import Stage

_FRAMES_AT_ONCE = 1200
_TRIALS, _TRIAL_FRAMES, _TRIAL_BATCH = 8, 10, 4
_PROBABILITIES = ("mixup", "overlay", "frequency_shift", "cutout", "spec_augment")


def dropped_labels(output: OutputFormat, clips: Sequence[Clip], classes: int) -> dict[str, float]:
    """The shares of the rows that decoding their own targets does not give back, and of those with a distance."""
    rows = kept = with_distance = 0
    for clip in clips:
        events = clip.events[clip.events.frame < clip.frames]
        rows, with_distance = rows + len(events), with_distance + len(events) * (events.distance is not None)
        # Any format holds one source, as its contract says.
        is_crowded = np.bincount(events.frame, minlength=clip.frames) > 1
        kept += int((~is_crowded[events.frame]).sum())
        if is_crowded.any():
            crowded = (
                part[torch.from_numpy(is_crowded)].split(_FRAMES_AT_ONCE) for part in to_labels(events, clip.frames)
            )
            kept += sum(
                len(output.decode(output.encode(Labels(*part), classes))) for part in zip(*crowded, strict=True)
            )
    shares = {"sources": max(0, rows - kept), "distances": with_distance}
    return {name: count / rows for name, count in shares.items() if count}


def used_augmentation(stages: Sequence[Stage]) -> dict[str, list[str]]:
    """By stage, the settings that are switched on and change some made-up batch."""
    outputs, used = {stage.name: stage.output for stage in stages}, {}
    for stage in stages:
        streams: list[Stream] = [*filter(None, [stage.input]), *(outputs[name] for name in stage.earlier_names)]
        with CPU.seeded(0):
            used[stage.name] = [name for name in stage.augmentation.names() if _acts(name, stage, streams)]
    return used


def _acts(name: str, stage: Stage, streams: Sequence[Stream]) -> bool:
    alone = Augmentation().but(**{name: 1 if name in _PROBABILITIES else getattr(stage.augmentation, name)})
    size = (min(stage.recipe.batch, _TRIAL_BATCH), _TRIAL_FRAMES)
    shapes = [label_shape(each) if isinstance(each, Features) else each.shape(len(CLASSES)) for each in streams]
    inputs = on_device(streams, [torch.rand(*size, *shape) for shape in shapes], CPU)
    # One source leaves room for another.
    labels = Labels(torch.tensor([0, EMPTY]).expand(*size, 2), torch.eye(2, 3).expand(*size, 2, 3))
    return any(
        not all(map(torch.equal, inputs, alone.apply(streams, inputs, labels)[0], strict=True)) for _ in range(_TRIALS)
    )
