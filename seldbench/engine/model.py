"""A system's stages with their weights, from audio to events."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from seldbench.data.audio import SAMPLE_RATE, Samples
from seldbench.data.profiles import Profile
from seldbench.engine.hardware import Hardware
from seldbench.engine.listening import Audio, Listening, Peaks, listened
from seldbench.engine.segments import segments
from seldbench.engine.stage_model import Inputs, StageModel, by_label, label_shape
from seldbench.errors import InputError
from seldbench.events import Events
from seldbench.systems.augmentation import Stream
from seldbench.systems.features.base import Features
from seldbench.systems.formats.base import OutputFormat
from seldbench.systems.recipe import to_frames
from seldbench.systems.system import Dimensions, Stage

# Gives one recording's features, as time, band, channel, for the settings that a stage asks for.
FeatureSource = Callable[[Features], Tensor]


class Model(nn.Module):
    def __init__(self, classes: Sequence[str], hardware: Hardware) -> None:
        super().__init__()
        self.classes, self.hardware = tuple(classes), hardware
        self.stages: dict[str, StageModel] = {}
        self.peaks: Peaks | None = None
        self.profile = Profile()

    @classmethod
    def untrained(cls, stages: Sequence[Stage], classes: Sequence[str], hardware: Hardware) -> Model:
        model = cls(classes, hardware)
        # Building draws first weights, which must not move the caller's random numbers.
        with hardware.seeded(0):
            for stage in stages:
                model.add(stage)
        return model

    def add(self, stage: Stage, class_prior: tuple[float, ...] | None = None) -> StageModel:
        """Append a stage with fresh weights."""
        features, classes = stage.input, len(self.classes)
        earlier = [self.stages[name].stage.output for name in stage.earlier_names]
        shape = (features.channels, features.bands, features.frames_per_label) if features else (0, 0, 1)
        shapes = stage.output.shape(classes), tuple(output.shape(classes) for output in earlier)
        streams: list[Stream] = [features, *earlier] if features else [*earlier]
        added = StageModel(stage, streams, Dimensions(*shape, classes, *shapes, class_prior), self.hardware)
        self.stages[stage.name] = self._modules[stage.name] = added
        return added

    def predict(self, audio: Audio, **options: Any) -> Events:
        """The events in a file, or in samples by channels from -1 to 1. The options are those of `activations`."""
        return self.decode(self.activations(audio, **options))

    def activations(
        self,
        audio: Audio,
        *,
        rate: int = SAMPLE_RATE,
        input_format: str | None = None,
        fuma: bool = False,
        gain_db: float | None = None,
        check: bool = True,
    ) -> Tensor:
        """The last stage's activated outputs for each 100 ms, before any threshold.

        `rate` is that of samples, and `fuma` is short for `input_format="fuma"`. Unless `gain_db` is given, audio that
        is louder or softer than any in training is brought to its level. With `check`, audio is refused whose format,
        channels or rate would give wrong events.
        """
        options, last = Listening(rate, "fuma" if fuma else input_format, gain_db, check), list(self.stages)[-1]
        return self.outputs_of_stream(listened(audio, options, self.audio, self.profile, self.peaks), [last])[last]

    def outputs_of_stream(self, blocks: Iterable[Samples], names: Iterable[str]) -> dict[str, Tensor]:
        """Its segments start on every stage's grid of chunks, and overlap by all that a frame's output depends on."""
        recipes = [each.stage.recipe for each in self.stages.values()]
        grid = math.lcm(*(recipe.hop_frames for recipe in recipes))
        kept: dict[str, list[Tensor]] = {name: [] for name in names}
        for samples, frames in segments(blocks, grid, sum(to_frames(recipe.chunk_seconds) for recipe in recipes)):
            outputs = self.outputs(extracting(self.hardware.send(torch.from_numpy(samples))))
            for name, parts in kept.items():
                parts.append(outputs[name][frames].clone())
        return {name: torch.cat(parts) for name, parts in kept.items()}

    @property
    def audio(self) -> str:
        return next(each.stage.input.audio for each in self.stages.values() if each.stage.input)

    def outputs(self, source: FeatureSource, names: Iterable[str] | None = None) -> dict[str, Tensor]:
        """Of one recording, by stage: those that are named, or all, and any that they need."""
        outputs: dict[str, Tensor] = {}
        for each in self.feeding(self.stages if names is None else names):
            outputs[each.stage.name] = each.predict(_inputs(each.stage, source, outputs))
        return outputs

    def decode(self, activated: Tensor) -> Events:
        output = list(self.stages.values())[-1].stage.output
        assert isinstance(output, OutputFormat)
        if not activated.isfinite().all():
            raise InputError(
                "The network's outputs are not finite. Check the audio's level, and that training converged."
            )
        return output.decode(activated)

    def inputs(self, stage: Stage, source: FeatureSource) -> Inputs:
        """What a stage hears of one recording."""
        return _inputs(stage, source, self.outputs(source, stage.earlier_names))

    def learner(self, stage: Stage) -> StageModel | Chain:
        """What a stage's loss trains."""
        return Chain(self, stage.name) if stage.trains_earlier else self.stages[stage.name]

    def feeding(self, names: Iterable[str]) -> list[StageModel]:
        """The named stages and all that they depend on, in order."""
        needed = set(names)
        for name, each in reversed(self.stages.items()):
            needed.update(each.stage.earlier_names if name in needed else ())
        return [each for name, each in self.stages.items() if name in needed]


class Chain(nn.Module):
    """A stage with those that feed it, as one network that learns from the last one's loss."""

    def __init__(self, model: Model, name: str) -> None:
        super().__init__()
        self.parts = model.feeding([name])
        self.weights = nn.ModuleList(self.parts)
        self.stage, self.dimensions, self.hardware = self.parts[-1].stage, self.parts[-1].dimensions, model.hardware
        self.streams = list(dict.fromkeys(part.stage.input for part in self.parts if part.stage.input))

    def forward(self, *features: Tensor) -> Tensor:
        heard = dict(zip(self.streams, features, strict=True))
        outputs: dict[str, Tensor] = {}
        for part in self.parts:
            own = [heard[part.stage.input]] if part.stage.input else []
            raw = part(*own, *(outputs[name] for name in part.stage.earlier_names))
            outputs[part.stage.name] = part.stage.output.activate(raw)
        return raw

    def input_shapes(self) -> list[tuple[int, ...]]:
        return list(map(label_shape, self.streams))

    def inputs(self, source: FeatureSource) -> Inputs:
        return [by_label(source(features), features) for features in self.streams]


def parameter_count(module: nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters())


def extracting(waveform: Tensor) -> FeatureSource:
    return cache(lambda features: features.extract(waveform))


def _inputs(stage: Stage, source: FeatureSource, outputs: dict[str, Tensor]) -> Inputs:
    own = [by_label(source(stage.input), stage.input)] if stage.input else []
    return [*own, *(outputs[name] for name in stage.earlier_names)]
