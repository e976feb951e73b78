"""What a system is: a description of its stages, with no weights and no data."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from torch import nn

from seldbench.errors import unknown_name
from seldbench.systems.augmentation import Augmentation
from seldbench.systems.features.log_mel_intensity import LogMelIntensity
from seldbench.systems.formats.base import OutputFormat
from seldbench.systems.recipe import Recipe
from seldbench.systems.settings import Settings

Fidelity = Literal["authors-code", "paper", "reconstruction", "original"]


@dataclass(frozen=True)
class Dimensions:
    """What a network must know of its input and its task."""

    channels: int
    bands: int
    frames_per_label: int
    classes: int
    class_prior: tuple[float, ...] | None = None  # where the recipe starts the detection biases there


class Network(Settings):
    @abstractmethod
    def build(self, dimensions: Dimensions) -> nn.Module:
        """A module from batch, channel, time, band to batch, label frame, and the output format's own axes."""


class EarlierStages(Settings):
    """An input of earlier stages' frozen outputs, side by side as the bands of one channel."""

    stages: tuple[str, ...]


@dataclass(frozen=True)
class Stage:
    input: LogMelIntensity | EarlierStages
    network: Network
    output: OutputFormat
    recipe: Recipe
    augmentation: Augmentation = field(default_factory=Augmentation)
    name: str = "seld"


@dataclass(frozen=True)
class System:
    """The last stage of a preset gives the system's events."""

    name: str
    summary: str
    citation: str
    fidelity: Fidelity
    differences: tuple[str, ...]
    presets: Mapping[str, tuple[Stage, ...]]

    def stages(self, preset: str) -> tuple[Stage, ...]:
        if preset not in self.presets:
            raise unknown_name("preset", preset, self.presets)
        return self.presets[preset]
