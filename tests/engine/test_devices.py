import shutil
from dataclasses import replace

import pytest
import torch

import seldbench
from seldbench.data.audio import read_audio
from seldbench.editions import CLASSES
from seldbench.engine.contract import OneDevice
from seldbench.engine.hardware import Hardware, _deterministic_cuda, choose_hardware
from seldbench.engine.model import Model
from seldbench.engine.rehearsal import made_up_batch
from seldbench.engine.stage_model import on_device
from seldbench.engine.step import TrainingStep
from seldbench.systems import registry
from seldbench.systems.augmentation import Augmentation
from seldbench.systems.features.log_mel import LogMel
from tests.support import ALL_FEATURES, BRIEF, predictions_of

every_system = pytest.mark.parametrize("name", registry.names())
CPU, META = Hardware(torch.device("cpu")), Hardware(torch.device("meta"))
EVERY_AUGMENTATION = Augmentation(**dict.fromkeys(Augmentation.model_fields, 1))


def stages_and_batches(name, preset, hardware, audio="foa"):
    stages = [replace(stage, augmentation=EVERY_AUGMENTATION) for stage in registry.get(name).stages(preset, audio)]
    torch.manual_seed(0)
    return [(each, *made_up_batch(each, 4)) for each in Model.untrained(stages, CLASSES, hardware).stages.values()]


@every_system
def test_a_full_size_step_with_every_augmentation_leaves_nothing_on_the_cpu_and_reads_nothing_back(name):
    for audio in registry.get(name).by_audio:
        for model, inputs, labels in stages_and_batches(name, "paper", META, audio):
            with OneDevice():
                assert TrainingStep(model)(inputs, labels, 1e-3).is_meta


def test_mel_features_leave_nothing_on_the_cpu():
    for features in (each for each in ALL_FEATURES if isinstance(each, LogMel)):
        with OneDevice():
            assert features.extract(torch.zeros(4800, 4, device="meta")).is_meta


def test_the_device_check_catches_a_stray_tensor():
    with pytest.raises(RuntimeError, match="mixes"), OneDevice():
        torch.zeros(2, 2, device="meta") @ torch.zeros(2, 2)


@every_system
def test_bf16_outputs_stay_close_to_float32s_and_gradients_point_the_same_way(name):
    both = (stages_and_batches(name, "quick", replace(CPU, precision=precision)) for precision in ("float32", "bf16"))
    for pair in zip(*both, strict=True):
        outputs, gradients = [], []
        for model, inputs, labels in pair:
            output, batch = model.stage.output, on_device(model.streams, inputs, CPU)
            outputs.append(model.eval()(*batch))
            output.loss(model.train()(*batch), output.encode(labels, 14)).backward()
            gradients.append(torch.cat([parameter.grad.flatten() for parameter in model.parameters()]))
        assert 0 < (outputs[1] - outputs[0]).norm() / outputs[0].norm() < 0.03
        assert torch.cosine_similarity(*gradients, dim=0) > 0.9


@every_system
def test_a_whole_run_works_in_bf16(name, run):
    finished = run(name, precision="bf16", settings=BRIEF["settings"] | {"threshold": 0.1})
    assert finished.record.precision == "bf16"
    assert any(predictions_of(finished).values())


def test_cudas_deterministic_kernels_are_chosen_only_for_the_run():
    def chosen():
        return torch.are_deterministic_algorithms_enabled(), torch.backends.cudnn.deterministic

    with _deterministic_cuda():
        assert chosen() == (True, True)
    assert chosen() == (False, False)


@pytest.mark.parametrize(
    ("capabilities", "precision"),
    [({"avx2": True}, "float32"), ({"avx512_bf16": True}, "bf16"), ({"amx_bf16": True}, "bf16")],
)
def test_bf16_is_chosen_only_where_it_is_native(monkeypatch, capabilities, precision):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities)
    assert choose_hardware("cpu").precision == precision


@pytest.mark.parametrize("device", ["gpu", "cuda:99", "meta"])
def test_an_unusable_device_is_refused(device):
    with pytest.raises(seldbench.InputError, match="cannot be used"):
        choose_hardware(device)


@pytest.mark.gpu
def test_cuda_is_the_default():
    assert choose_hardware().device.type == "cuda"


@pytest.mark.gpu
@pytest.mark.parametrize("features", ALL_FEATURES, ids=lambda each: type(each).__name__)
def test_cuda_features_match_the_cpu(features, tiny_data):
    audio = torch.from_numpy(read_audio(tiny_data / f"{features.audio}_eval/mix002.wav"))
    # A bin on the edge of a test may fall either way.
    assert ((features.extract(audio.cuda()).cpu() - features.extract(audio)).abs() > 1e-2).float().mean() < 1e-3


@pytest.mark.gpu
@every_system
@pytest.mark.parametrize("preset", ["quick", "paper"])
def test_a_cuda_step_never_waits_for_the_device(name, preset):
    hardware = choose_hardware("cuda")
    with hardware.seeded(0):
        for model, inputs, labels in stages_and_batches(name, preset, hardware):
            learn = TrainingStep(model)
            learn(inputs, labels, 1e-3)
            torch.cuda.set_sync_debug_mode("error")
            try:
                loss = learn(inputs, labels, 1e-3)
            finally:
                torch.cuda.set_sync_debug_mode("default")
            assert loss.isfinite()


@pytest.mark.gpu
@every_system
def test_cuda_runs_repeat_and_their_weights_work_on_the_cpu(name, run, tmp_path, empty_cache):
    first = run(name, device="cuda")
    shutil.rmtree(empty_cache)
    assert predictions_of(first) == predictions_of(run(name, device="cuda", out=tmp_path / "again"))
    models = [seldbench.load(first.folder, device=device, precision="float32") for device in ("cpu", "cuda")]
    for on_cpu, on_cuda in zip(*(model.stages.values() for model in models), strict=True):
        inputs = [values[0] * 0.01 for values in made_up_batch(on_cpu, 30)[0]]
        torch.testing.assert_close(on_cpu.predict(inputs), on_cuda.predict(inputs), atol=2e-2, rtol=0)
