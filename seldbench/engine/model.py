"""A system's stages with their weights, from audio to events."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from seldbench.data.audio import checked_samples, read_audio
from seldbench.engine.hardware import Hardware
from seldbench.engine.stage_model import StageModel
from seldbench.events import Events
from seldbench.systems.features.log_mel_intensity import LogMelIntensity
from seldbench.systems.system import Dimensions, EarlierStages, Stage

# Gives one recording's features for the settings that a stage asks for.
FeatureSource = Callable[[LogMelIntensity], Tensor]


class Model(nn.Module):
    def __init__(self, classes: Sequence[str], hardware: Hardware) -> None:
        super().__init__()
        self.classes, self.hardware = tuple(classes), hardware
        self.stages: dict[str, StageModel] = {}

    @classmethod
    def untrained(cls, stages: Sequence[Stage], classes: Sequence[str], hardware: Hardware) -> "Model":
        model = cls(classes, hardware)
        for stage in stages:
            model.add(stage)
        return model

    def add(self, stage: Stage, class_prior: tuple[float, ...] | None = None) -> StageModel:
        """Append a stage with fresh weights."""
        if isinstance(stage.input, EarlierStages):
            shape = (1, sum(self.stages[name].output_size() for name in stage.input.stages), 1)
        else:
            shape = (stage.input.channels, stage.input.bands, stage.input.frames_per_label)
        self.stages[stage.name] = StageModel(stage, Dimensions(*shape, len(self.classes), class_prior), self.hardware)
        self.add_module(stage.name, self.stages[stage.name])
        return self.stages[stage.name]

    def predict(self, audio: str | PathLike[str] | ArrayLike) -> Events:
        """The events in a file, or in samples by channels from -1 to 1: 24 kHz, in the order W, Y, Z, X (SN3D)."""
        samples = read_audio(Path(audio)) if isinstance(audio, str | PathLike) else checked_samples(np.asarray(audio))
        waveform = self.hardware.send(torch.from_numpy(samples))
        return self.events(lambda features: features.extract(waveform).cpu())

    def events(self, source: FeatureSource) -> Events:
        last = list(self.stages.values())[-1]
        return last.events(self.inputs(last.stage, source))

    def inputs(self, stage: Stage, source: FeatureSource) -> Tensor:
        """What a stage hears of one recording, as time, band, channel."""
        if not isinstance(stage.input, EarlierStages):
            return source(stage.input)
        earlier = [self.stages[name] for name in stage.input.stages]
        return torch.cat([each.predict(self.inputs(each.stage, source)).flatten(1) for each in earlier], 1)[..., None]

    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())
