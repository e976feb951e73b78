"""What every system must do. Our tests hold all built-in systems to it, and plugin authors can do the same."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch.utils._python_dispatch import TorchDispatchMode

from seldbench.data.audio import CHANNELS, FRAME_SAMPLES
from seldbench.editions import CLASSES
from seldbench.engine import weights
from seldbench.engine.hardware import CPU, Hardware
from seldbench.engine.model import Model
from seldbench.engine.rehearsal import made_up_batch, rehearse
from seldbench.engine.stage_model import on_device
from seldbench.engine.step import TrainingStep
from seldbench.errors import InputError
from seldbench.events import Events
from seldbench.geometry import angle_between
from seldbench.results.record import Stored
from seldbench.systems import registry
from seldbench.systems.augmentation import Augmentation
from seldbench.systems.formats.base import OutputFormat
from seldbench.systems.labels import EMPTY, Labels, to_labels
from seldbench.systems.loading import blamed_on
from seldbench.systems.overrides import describe, override
from seldbench.systems.system import Stage

_LEARNING_STEPS = 12
_COARSEST_DEGREES = 5


def check_system(model: str) -> None:
    """Raise InputError with every way in which a system, by name or as `file.py:name`, breaks the contract."""
    system, faults = registry.get(model), []
    for audio in system.by_audio:
        # Full-size networks get only the checks that cost little.
        for preset, checks in {"quick": _CHECKS, "paper": _CHECKS[:2]}.items():
            try:
                stages = system.stages(preset, audio)
                rehearse(system.name, stages)
            except InputError as error:
                faults.append(f"{preset} preset, {audio}: {error}")
                continue
            for check in checks:
                try:
                    with CPU.seeded(0), blamed_on(f"{preset} preset, {audio}, {check.__name__[1:].replace('_', ' ')}"):
                        check(stages)
                except InputError as error:
                    faults.append(str(error))
    if faults:
        raise InputError("\n- ".join([f"{system.name} breaks the contract:", *faults]))


def _expect(holds: object, rule: str) -> None:
    if not holds:
        raise InputError(rule)


def _stored_settings(stages: Sequence[Stage]) -> None:
    _expect(override(stages, describe(stages)) == tuple(stages), "settings must survive being written as JSON.")


def _features(stages: Sequence[Stage]) -> None:
    for features in dict.fromkeys(stage.input for stage in stages if stage.input):
        shape = (3 * features.frames_per_label, features.bands, features.channels)
        noise = torch.randn(2 * FRAME_SAMPLES + 1, CHANNELS) / 10
        for audio in (noise, torch.zeros_like(noise)):
            values = features.extract(audio)
            _expect(values.shape == shape, f"audio that reaches into a third frame must give the shape {shape}.")
            _expect(values.isfinite().all(), "noise and digital silence must give finite values.")


def _decoding(stages: Sequence[Stage]) -> None:
    output = stages[-1].output
    assert isinstance(output, OutputFormat)
    frame, azimuth, elevation = np.array([0, 1, 3]), np.array([-170.0, 20, 95]), np.array([10.0, -40, 0])
    given = Events(frame, np.array([2, 0, 1]), np.zeros_like(frame), azimuth, elevation)
    found = output.decode(output.encode(to_labels(given, 5), 3))
    rule = "decoding encoded labels must give them back."
    _expect(np.array_equal([found.frame, found.label], [given.frame, given.label]), rule)
    _expect((angle_between(found.azimuth, found.elevation, azimuth, elevation) <= _COARSEST_DEGREES).all(), rule)


def _any_length_and_classes(stages: Sequence[Stage]) -> None:
    for each in Model.untrained(stages, CLASSES[:3], CPU).stages.values():
        for frames in (1, 7):
            shape = each.predict([values[0] for values in made_up_batch(each, frames)[0]]).shape
            expected = (frames, *each.dimensions.output_shape)
            _expect(shape == expected, f"{frames} frames and 3 classes must give {expected}, not {tuple(shape)}.")


def _prediction(stages: Sequence[Stage]) -> None:
    """Chunks do not affect each other, and the stored weights are all that matters."""
    trained, copy = Model(CLASSES, CPU), Model.untrained(stages, CLASSES, CPU)
    with torch.random.fork_rng(devices=[]), TemporaryDirectory() as folder, torch.no_grad():
        torch.default_generator.manual_seed(1)
        for stage in stages:
            trained.add(stage)
        weights.save(trained, Stored(), Path(folder, "weights"))
        copy.load_state_dict(load_file(Path(folder, "weights")))
        for one, other in zip(trained.eval().stages.values(), copy.eval().stages.values(), strict=True):
            inputs = on_device(one.streams, made_up_batch(one, 4)[0], CPU)
            outputs, alone = one(*inputs), one(*(values[:1] for values in inputs))
            _expect(
                torch.allclose(outputs[:1], alone, atol=1e-4), "in eval mode, a chunk's output must depend on it alone."
            )
            _expect(torch.equal(outputs, other(*inputs)), "all that the output depends on must be in the state_dict.")


def _learning(stages: Sequence[Stage]) -> None:
    plain = [replace(stage, augmentation=Augmentation()) for stage in stages]
    for each in Model.untrained(plain, CLASSES, CPU).stages.values():
        learn, (inputs, labels) = TrainingStep(each), made_up_batch(each, 4)
        losses = [learn(inputs, labels, 1e-3) for _ in range(_LEARNING_STEPS)]
        _expect(losses[-1] < losses[0], "the loss on one batch must fall.")
        learn(inputs, Labels(torch.full_like(labels.classes, EMPTY), 0 * labels.directions), 1e-3)
        _expect(
            all(values.isfinite().all() for values in each.parameters()), "a silent batch must give finite gradients."
        )


def _other_devices(stages: Sequence[Stage]) -> None:
    """A meta tensor has no values, so any wait for one raises."""
    for each in Model.untrained(stages, CLASSES, Hardware(torch.device("meta"))).stages.values():
        batch = made_up_batch(each, 4)
        with OneDevice():
            TrainingStep(each)(*batch, 1e-3)


class OneDevice(TorchDispatchMode):
    """Fails as CUDA would where an operation mixes devices; meta kernels alone let some such operations pass."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        flat = [each for arg in args for each in (arg if isinstance(arg, list | tuple) else [arg])]
        devices = {each.device.type for each in flat if isinstance(each, torch.Tensor) and each.dim()}
        if len(devices) > 1:
            raise RuntimeError(f"{func} mixes devices. Make tensors on their input's device.")
        return func(*args, **(kwargs or {}))


_CHECKS: list[Callable[[Sequence[Stage]], None]] = [
    _stored_settings,
    _features,
    _decoding,
    _any_length_and_classes,
    _prediction,
    _learning,
    _other_devices,
]
