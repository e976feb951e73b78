"""Features, augmentation, training steps and prediction."""

import numpy as np
import pytest
import torch

from seldbench.data.audio import SAMPLE_RATE
from seldbench.editions import CLASSES
from seldbench.engine import stage_model
from seldbench.engine.model import Model
from seldbench.engine.rehearsal import made_up_batch
from seldbench.engine.step import TrainingStep
from seldbench.systems import quick, registry
from seldbench.systems.augmentation import Augmentation
from seldbench.systems.labels import Labels
from seldbench.systems.recipe import to_frames
from tests.support import ALL_FEATURES

KINDS = {type(features).__name__: features for features in reversed(ALL_FEATURES)}
SYSTEMS = ["msdfnet", "einv2", "seldnet", "seld-m"]
SIZES = pytest.mark.parametrize(("preset", "batch"), [("quick", 16), ("paper", 4)])


def noise(seconds):
    return np.random.default_rng(0).random((seconds * SAMPLE_RATE, 4), np.float32) - 0.5


def first_stage_and_batch(name, preset, batch, hardware):
    model = next(iter(Model.untrained(registry.get(name).stages(preset), CLASSES, hardware).stages.values()))
    return model, *made_up_batch(model, to_frames(model.stage.recipe.chunk_seconds), batch)


@pytest.mark.parametrize("seconds", [4, 60])
@pytest.mark.parametrize("kind", KINDS)
def test_features(on_device, hardware, kind, seconds):
    audio = hardware.send(torch.from_numpy(noise(seconds)))
    on_device(lambda: KINDS[kind].extract(audio))


@SIZES
@pytest.mark.parametrize(
    "augmentation",
    [quick.AUGMENTATION, Augmentation(**dict.fromkeys(Augmentation.model_fields, 1))],
    ids=["usual", "every kind"],
)
def test_augmentation(on_device, hardware, augmentation, preset, batch):
    model, inputs, labels = first_stage_and_batch("msdfnet", preset, batch, hardware)
    inputs, labels = stage_model.on_device(model.streams, inputs, hardware), Labels(*map(hardware.send, labels))
    on_device(lambda: augmentation.apply(model.streams, inputs, labels))


@SIZES
@pytest.mark.parametrize("name", SYSTEMS)
def test_training_step(on_device, hardware, name, preset, batch):
    model, inputs, labels = first_stage_and_batch(name, preset, batch, hardware)
    learn = TrainingStep(model)
    on_device(lambda: learn(inputs, labels, 0))


@pytest.mark.parametrize(("preset", "seconds"), [("quick", 4), ("quick", 300), ("paper", 4), ("paper", 32)])
@pytest.mark.parametrize("name", SYSTEMS)
def test_prediction(on_device, hardware, name, preset, seconds):
    model, audio = Model.untrained(registry.get(name).stages(preset), CLASSES, hardware), noise(seconds)
    on_device(lambda: model.predict(audio))
