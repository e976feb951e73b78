from functools import partial
from itertools import islice
from types import SimpleNamespace

import pytest
import torch
from torch import nn

import seldbench
from seldbench import InputError
from seldbench.editions import CLASSES
from seldbench.engine import training
from seldbench.engine.batches import Chunks
from seldbench.engine.feature_cache import cached_features
from seldbench.engine.hardware import Hardware
from seldbench.engine.model import Model
from seldbench.engine.stage_model import by_label
from seldbench.systems import quick, registry
from seldbench.systems.labels import to_labels
from seldbench.systems.overrides import override
from tests.support import events, open_folds

CPU = Hardware(torch.device("cpu"))


def stage_of(name, **changes):
    return override(registry.get(name).stages("quick"), changes)[0]


def chunks_of(clips, inputs, recipe):
    labels = [to_labels(clip.events, clip.frames) for clip in clips]
    return Chunks(list(zip(inputs, labels, strict=True)), recipe, CPU)


@pytest.fixture
def examples(tiny_data):
    def examples(stage, folds):
        clips = open_folds(tiny_data, folds).clips
        inputs = [[by_label(cached_features(clip, CPU, stage.input), stage.input)] for clip in clips]
        return inputs, chunks_of(clips, inputs, stage.recipe)

    return examples


def numbered_clip(frames):
    """A clip whose inputs, and whose labels' classes, are the frame number."""
    clip = SimpleNamespace(frames=frames, events=events([(frame, frame, 0, 0) for frame in range(frames)]))
    return clip, [torch.arange(frames).repeat_interleave(4).view(-1, 4, 1, 1).float()]


@pytest.mark.parametrize("hop", [0.1, 2, None])
def test_chunks_keep_inputs_and_labels_aligned_even_for_short_clips(hop):
    clips, inputs = zip(*map(numbered_clip, (7, 20, 55)), strict=True)
    for (values,), labels in islice(chunks_of(clips, inputs, quick.recipe(5).but(chunk_hop_seconds=hop)).batches(0), 3):
        assert values.shape == (16, 20, 4, 1, 1)
        assert torch.equal(values[:, :, 3, 0].long(), labels.classes)


def test_an_epoch_covers_every_frame():
    clip, inputs = numbered_clip(55)
    chunks = chunks_of([clip], [inputs], quick.recipe(5).but(chunk_hop_seconds=2, batch=3))
    assert len(chunks) == 3
    assert next(chunks.batches(0))[1].classes.unique().tolist() == list(range(55))


@pytest.mark.parametrize("context", [None, 0.3, 0.9])
@pytest.mark.parametrize("frames", [1, 19, 20, 21, 333])
def test_prediction_gives_every_frame_once_and_in_order(frames, context):
    class Echo(nn.Module):
        def forward(self, maps):
            return maps[:, 0, :: model.dimensions.frames_per_label, 0, None, None].expand(-1, -1, 14, 4)

    model = Model(CLASSES, CPU).add(stage_of("seldnet", context_seconds=context))
    model.network = Echo()
    inputs = [torch.zeros(model.input_shapes()[0]) + torch.arange(frames).view(-1, 1, 1, 1)]
    assert model.predict(inputs)[:, 0, 1].tolist() == list(range(frames))


@pytest.mark.parametrize("name", registry.names())
def test_every_system_can_learn_a_batch_with_all_its_parameters(name, examples):
    stage = stage_of(name, batch=2, array_transforms=False, shift_bands=0, gain_db=0, equaliser_db=0, weight_decay=0)
    inputs, chunks = examples(stage, "3")
    with CPU.seeded(0):
        model = Model(CLASSES, CPU).add(stage)
        model.fit_scaler([values.flatten(0, 1) for (values,) in inputs])
        before = [parameter.clone() for parameter in model.parameters()]
        learn = partial(training.TrainingStep(model), *next(chunks.batches(0)))
        losses = [learn(2e-3) for _ in range(25)]
    assert losses[-1] < losses[0] / 2
    moved = [not torch.equal(old, new) for old, new in zip(before, model.parameters(), strict=True)]
    assert sum(moved) > 0.95 * len(moved)  # a squeeze to four units may be shut by its ReLU


def test_the_scaler_is_fitted_on_the_training_clips_alone(examples, tiny_run):
    model = seldbench.load(tiny_run.folder, device="cpu").stages["seld"]
    frames = torch.cat([values for (values,) in examples(model.stage, "3456")[0]]).flatten(0, 1)
    torch.testing.assert_close((model.mean, model.deviation), (frames.mean(0), frames.std(0, correction=0)))


def test_salsas_directions_are_left_unscaled(examples):
    model = Model(CLASSES, CPU).add(stage_of("salsa", scale_directions=False))
    model.fit_scaler([values.flatten(0, 1) for (values,) in examples(model.stage, "3")[0]])
    assert ((model.mean == 0) & (model.deviation == 1)).all(0).tolist() == [False] * 4 + [True] * 3


@pytest.mark.parametrize(("metric", "chosen"), [("SELD", 2), ("F", 3)])
def test_the_best_validated_weights_are_kept(examples, metric, chosen):
    scores, snapshots = iter([0.5, 0.2, 0.6, 0.3]), []

    def validate():
        snapshots.append({name: values.clone() for name, values in model.state_dict().items()})
        return {metric: next(scores)}

    stage = stage_of("seldnet", steps=4, batch=2, validate_every=1, select_by=metric)
    model = Model(CLASSES, CPU).add(stage)
    assert training.train(model, examples(stage, "3")[1], validate, 0, "test").selected_step == chosen
    torch.testing.assert_close(model.state_dict(), snapshots[chosen - 1], rtol=0, atol=0)


def test_a_diverging_loss_is_an_error(examples):
    stage = stage_of("einv2", steps=4, batch=2, learning_rate=1e30)
    with pytest.raises(InputError, match="diverged"):
        training.train(Model(CLASSES, CPU).add(stage), examples(stage, "3")[1], None, 0, "test")
