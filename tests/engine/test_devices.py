import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import seldbench
from seldbench.data.dataset import CLASSES
from seldbench.engine.hardware import Hardware, _deterministic_cuda, choose_hardware
from seldbench.engine.model import Model
from seldbench.engine.training import training_step
from seldbench.systems import registry
from seldbench.systems.labels import Labels
from tests.support import BRIEF, predictions_of

every_system = pytest.mark.parametrize("name", registry.names())
every_preset = pytest.mark.parametrize("preset", ["quick", "paper"])


class OneDevice(TorchDispatchMode):
    """Fails as CUDA would where an operation mixes devices; meta kernels alone let some such operations pass."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        flat = [each for arg in args for each in (arg if isinstance(arg, list | tuple) else [arg])]
        devices = {each.device.type for each in flat if isinstance(each, torch.Tensor) and each.dim()}
        assert len(devices) <= 1, f"{func} mixes {devices}"
        return func(*args, **(kwargs or {}))


def model_and_batch(name, preset, hardware):
    model = Model(CLASSES, hardware).add(registry.get(name).stages(preset)[0], class_prior=(0.1,) * 14)
    inputs = torch.randn(2, *model.blank_input(4).shape)
    return model, inputs, Labels(torch.randint(-1, 14, (2, 4, 3)), torch.randn(2, 4, 3, 3))


@every_system
@every_preset
def test_a_step_leaves_nothing_on_the_cpu_and_reads_nothing_back(name, preset):
    # A meta tensor has no values, so any wait for one raises.
    model, inputs, labels = model_and_batch(name, preset, Hardware(torch.device("meta")))
    with OneDevice():
        features = model.stage.input.extract(torch.zeros(4800, 4, device="meta"))
        loss = training_step(model)(inputs, labels, 1e-3)
    assert loss.is_meta
    assert features.is_meta


def test_the_device_check_catches_a_stray_tensor():
    with pytest.raises(AssertionError, match="mixes"), OneDevice():
        torch.zeros(2, 2, device="meta") @ torch.zeros(2, 2)


@every_system
def test_bf16_trains_and_stays_close_to_float32(name):
    torch.manual_seed(0)
    model, inputs, labels = model_and_batch(name, "quick", Hardware(torch.device("cpu")))
    precise = model.eval()(inputs)
    model.hardware = Hardware(torch.device("cpu"), "bf16")
    assert 0 < (model(inputs) - precise).norm() / precise.norm() < 0.03
    assert training_step(model.train())(inputs, labels, 1e-3).isfinite()
    assert all(parameter.isfinite().all() for parameter in model.parameters())


@every_system
def test_bf16_gradients_point_the_way_of_float32s(name):
    gradients = []
    for precision in ("float32", "bf16"):
        torch.manual_seed(0)
        model, inputs, labels = model_and_batch(name, "quick", Hardware(torch.device("cpu"), precision))
        output = model.stage.output
        output.loss(model(inputs), output.encode(labels, 14)).backward()
        gradients.append(torch.cat([parameter.grad.flatten() for parameter in model.parameters()]))
    assert torch.cosine_similarity(*gradients, dim=0) > 0.9


@every_system
def test_a_whole_run_works_in_bf16(name, tiny_data, tmp_path):
    run = seldbench.run(name, data=tiny_data, device="cpu", precision="bf16", out=tmp_path, **BRIEF)
    assert run.record.precision == "bf16"
    assert any(predictions_of(run).values())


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
def test_cuda_features_match_the_cpu():
    features, audio = registry.get("einv2").stages("paper")[0].input, torch.randn(48_000, 4)
    torch.testing.assert_close(features.extract(audio.cuda()).cpu(), features.extract(audio), atol=1e-2, rtol=0)


@pytest.mark.gpu
@every_system
@every_preset
def test_a_cuda_step_never_waits_for_the_device(name, preset):
    hardware = choose_hardware("cuda")
    with hardware.seeded(0):
        model, inputs, labels = model_and_batch(name, preset, hardware)
        learn = training_step(model)
        learn(inputs, labels, 1e-3)
        torch.cuda.set_sync_debug_mode("error")
        try:
            loss = learn(inputs, labels, 1e-3)
        finally:
            torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()


@pytest.mark.gpu
@every_system
def test_cuda_runs_repeat_and_their_weights_work_on_the_cpu(name, tiny_data, tmp_path):
    first, second = (seldbench.run(name, data=tiny_data, device="cuda", out=tmp_path / out, **BRIEF) for out in "ab")
    assert predictions_of(first) == predictions_of(second)
    models = [seldbench.load(first.folder, device=device, precision="float32") for device in ("cpu", "cuda")]
    inputs = torch.randn(models[0].stages["seld"].blank_input(30).shape) * 0.01
    torch.testing.assert_close(*(model.stages["seld"].predict(inputs) for model in models), atol=2e-2, rtol=0)
