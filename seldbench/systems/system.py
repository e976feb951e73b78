"""What a system is: a description of its stages, with no weights and no data."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from torch import Tensor, nn

from seldbench.errors import InputError, unknown_name
from seldbench.systems.augmentation import Augmentation
from seldbench.systems.features.base import Features
from seldbench.systems.formats.base import StageOutput
from seldbench.systems.recipe import Recipe
from seldbench.systems.settings import Settings

Fidelity = Literal["authors-code", "paper", "reconstruction", "original"]
# Gives the tensors of another's checkpoint under the names of our network.
Renaming = Callable[[Mapping[str, Tensor]], dict[str, Tensor]]


@dataclass(frozen=True)
class Dimensions:
    """What a network must know of its input and its task. Without features, there are no channels or bands."""

    channels: int
    bands: int
    frames_per_label: int
    classes: int
    output_shape: tuple[int, ...]  # of one label frame
    earlier_shapes: tuple[tuple[int, ...], ...] = ()
    class_prior: tuple[float, ...] | None = None  # where the recipe starts the detection biases there


class Network(Settings):
    @abstractmethod
    def build(self, dimensions: Dimensions) -> nn.Module:
        """A module that gives batch, label frame and the output's own axes.

        Its arguments are any features, as batch, channel, time, band, and then any earlier stages' outputs.
        """

    def textbook(self) -> Self:
        """The settings without any rewrite for speed, which `bench --plain` times."""
        return self


class EarlierStages(Settings):
    stages: tuple[str, ...]
    frozen: bool = True  # otherwise this stage's loss trains them too


@dataclass(frozen=True)
class Pretrained:
    """A public checkpoint that a stage starts from."""

    name: str
    url: str
    sha256: str
    renamed: Renaming


@dataclass(frozen=True)
class Stage:
    input: Features | None
    network: Network
    output: StageOutput
    recipe: Recipe
    augmentation: Augmentation = field(default_factory=Augmentation)
    name: str = "seld"
    earlier: EarlierStages | None = None
    pretrained: Pretrained | None = None

    @property
    def earlier_names(self) -> tuple[str, ...]:
        return self.earlier.stages if self.earlier else ()

    @property
    def trains_earlier(self) -> bool:
        return self.earlier is not None and not self.earlier.frozen


Presets = Mapping[str, tuple[Stage, ...]]


@dataclass(frozen=True)
class System:
    """The last stage of a preset gives the system's events."""

    name: str
    summary: str
    citation: str
    fidelity: Fidelity
    differences: tuple[str, ...]
    presets: Presets
    mic_presets: Presets = field(default_factory=dict)
    authors_weights: Renaming | None = None  # for checkpoints that the authors' code trained on the development set
    # The registry fills these in.
    code: str = ""  # a digest of its module and all that this reaches
    is_plugin: bool = False

    @property
    def plugin_code(self) -> str:
        return self.code if self.is_plugin else ""

    @property
    def by_audio(self) -> dict[str, Presets]:
        return {audio: presets for audio, presets in {"foa": self.presets, "mic": self.mic_presets}.items() if presets}

    def stages(self, preset: str, audio: str = "foa") -> tuple[Stage, ...]:
        if audio not in self.by_audio:
            raise InputError(f"{self.name} cannot hear {audio!r} audio. Use --audio {' or '.join(self.by_audio)}.")
        if preset not in self.by_audio[audio]:
            raise unknown_name("preset", preset, self.by_audio[audio])
        return self.by_audio[audio][preset]


def for_mic(presets: Presets) -> dict[str, tuple[Stage, ...]]:
    """The same stages, on the microphone array's counterpart of their features."""

    def counterpart(features: Any) -> Features | None:
        return features and features.for_mic()

    return {
        preset: tuple(replace(stage, input=counterpart(stage.input)) for stage in stages)
        for preset, stages in presets.items()
    }
