"""All that a plugin needs, and `system`, which makes one of an ordinary module."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pydantic import create_model
from torch import Tensor, nn

from seldbench.systems import quick as quick_preset
from seldbench.systems.augmentation import Augmentation
from seldbench.systems.features.base import Features, SpectralFeatures
from seldbench.systems.features.bearings import Bearings
from seldbench.systems.features.histogram import Histogram
from seldbench.systems.features.log_mel import LogMelGCC, LogMelIntensity
from seldbench.systems.features.salsa import Salsa, SalsaLite
from seldbench.systems.formats.accdoa import ACCDOA
from seldbench.systems.formats.base import OutputFormat, StageOutput
from seldbench.systems.formats.class_angles import ClassAngles
from seldbench.systems.formats.class_wise import ClassWise
from seldbench.systems.formats.gated_tracks import GatedTracks
from seldbench.systems.formats.grid_tracks import GridTracks
from seldbench.systems.formats.named_tracks import NamedTracks
from seldbench.systems.formats.single_tasks import Detection, DirectionClasses
from seldbench.systems.formats.track_wise import TrackWise
from seldbench.systems.labels import Labels
from seldbench.systems.overrides import override
from seldbench.systems.recipe import Recipe
from seldbench.systems.system import Dimensions, EarlierStages, Fidelity, Network, Stage, System

__all__ = [
    "ACCDOA",
    "Augmentation",
    "Bearings",
    "ClassAngles",
    "ClassWise",
    "Detection",
    "Dimensions",
    "DirectionClasses",
    "EarlierStages",
    "Features",
    "GatedTracks",
    "GridTracks",
    "Histogram",
    "Labels",
    "LogMelGCC",
    "LogMelIntensity",
    "NamedTracks",
    "Network",
    "OutputFormat",
    "Recipe",
    "Salsa",
    "SalsaLite",
    "SpectralFeatures",
    "Stage",
    "StageOutput",
    "System",
    "TrackWise",
    "system",
]

_RECIPE = Recipe(chunk_seconds=4, chunk_hop_seconds=4, batch=32, epochs=100, learning_rate=1e-3, validate_every=200)
_QUICK_STEPS = 2000


def system(
    name: str,
    module: Callable[..., nn.Module],
    features: Features | Sequence[Features],
    output: OutputFormat,
    *,
    loss: Callable[[Tensor, Tensor], Tensor] | None = None,
    sizes: Mapping[str, Any] | None = None,
    paper: Mapping[str, Any] | None = None,
    quick: Mapping[str, Any] | None = None,
    summary: str = "",
    citation: str = "",
    fidelity: Fidelity = "original",
    differences: Sequence[str] = (),
) -> System:
    """A system of one stage, whose network is `module(dimensions, **sizes)`.

    `features` may be a list with one for each audio format. `loss` takes raw outputs and targets, and replaces the
    format's own. `paper` and `quick` change each preset's settings, as `--set` does.
    """

    class Wrapped(Network):
        def build(self, dimensions: Dimensions) -> nn.Module:
            return module(dimensions, **dict(self))

    fields: dict[str, Any] = {key: (_kind(value), value) for key, value in (sizes or {}).items()}
    network = create_model("Sizes", __base__=Wrapped, **fields)()
    if loss is not None:
        own_loss = {"loss": lambda _, outputs, targets: loss(outputs, targets), "__module__": __name__}
        output = type(type(output).__name__, (type(output),), own_loss)(**dict(output))

    def presets(heard: Features) -> dict[str, tuple[Stage, ...]]:
        can_turn = type(heard).turned is not Features.turned
        augmentation = quick_preset.AUGMENTATION.but(array_transforms=can_turn)
        return {
            "paper": override([Stage(heard, network, output, _RECIPE)], paper or {}),
            "quick": override(
                [Stage(heard, network, output, quick_preset.recipe(_QUICK_STEPS), augmentation)], quick or {}
            ),
        }

    by_audio = {each.audio: presets(each) for each in ([features] if isinstance(features, Features) else features)}
    return System(
        name, summary, citation, fidelity, tuple(differences), by_audio.get("foa", {}), by_audio.get("mic", {})
    )


def _kind(value: object) -> Any:
    """The type that `--set` reads a size as."""
    if isinstance(value, list | tuple):
        return tuple[_kind(value[0]), ...] if value else tuple  # type: ignore[misc]
    return Any if value is None else type(value)
