from dataclasses import replace
from itertools import count, islice

import pytest
import torch

from seldbench import InputError
from seldbench.editions import CLASSES
from seldbench.engine import memory
from seldbench.engine.batches import Chunks, one_ahead
from seldbench.engine.hardware import CPU, choose_hardware
from seldbench.engine.model import Model
from seldbench.engine.rehearsal import made_up_batch
from seldbench.engine.stage_model import StageModel
from seldbench.engine.step import TrainingStep
from seldbench.systems import registry
from seldbench.systems.labels import Labels
from tests.engine.teammate import gradients
from tests.support import BRIEF


def quick_model(name, hardware):
    return Model.untrained(registry.get(name).stages("quick"), CLASSES, hardware).stages["seld"]


@pytest.mark.parametrize("parts", [2, 4])
def test_a_batch_in_parts_has_the_whole_batchs_loss_and_gradients(parts):
    torch.testing.assert_close(gradients("msdfnet", CPU, parts), gradients("msdfnet", CPU), atol=1e-5, rtol=1e-4)


def test_parts_must_divide_the_batch(run):
    with pytest.raises(InputError, match="must divide the batch of 4"):
        run(settings=BRIEF["settings"] | {"accumulate": 3})


def test_a_batch_beyond_the_machine_is_refused_with_parts_that_fit(run, monkeypatch):
    monkeypatch.setattr(memory, "_machine_bytes", lambda: 30e6)
    settings = BRIEF["settings"] | {"batch": 64, "steps": 1}
    with pytest.raises(InputError, match=r"A batch of 64 needs over .* --set accumulate=\d+") as refusal:
        run(settings=settings)
    parts = str(refusal.value).partition("accumulate=")[2].partition(",")[0]
    assert run(settings=settings | {"accumulate": parts}).record.settings["seld.recipe.batch"] == 64


def test_a_device_out_of_memory_gets_the_remedy(run, monkeypatch):
    def full(*_):
        raise torch.OutOfMemoryError("CUDA out of memory.")

    monkeypatch.setattr(TrainingStep, "backpropagate", full)
    with pytest.raises(InputError, match=r"A batch of 4 does not fit.*--set accumulate=2"):
        run()


def test_peak_memory_sees_what_a_block_takes():
    with memory.PeakMemory(CPU) as idle:
        pass
    with memory.PeakMemory(CPU) as busy:
        values = torch.ones(50_000_000)
    if idle.megabytes is None:
        pytest.skip("needs Linux")
    assert busy.megabytes - idle.megabytes == pytest.approx(values.nbytes / 1e6, rel=0.2)


def test_loading_ahead_keeps_the_order():
    assert list(islice(one_ahead(count()), 5)) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("name", ["msdfnet", "einv2"])
def test_the_compiler_takes_a_network_as_one_graph(name, monkeypatch):
    graphs, compile = [], torch.compile
    monkeypatch.setattr(
        torch, "compile", lambda model, **_: compile(model, backend=lambda graph, _: graphs.append(graph) or graph)
    )
    torch.testing.assert_close(gradients(name, replace(CPU, compile=True)), gradients(name, CPU), atol=1e-5, rtol=1e-4)
    assert len(graphs) == 1


def test_a_compiler_that_fails_gets_the_remedy(monkeypatch):
    compile = torch.compile
    monkeypatch.setattr(torch, "compile", lambda model, **_: compile(model, backend=lambda *_: 1 / 0))
    monkeypatch.setattr(StageModel, "forward", lambda self, features: features * 2)
    model = quick_model("seldnet", replace(CPU, compile=True))
    with pytest.raises(InputError, match="Add --no-compile"):
        TrainingStep(model)(*made_up_batch(model, 3), 0)


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["msdfnet", "einv2", "seldnet"])
def test_compiled_cuda_graphs_learn_as_eager_steps_do(name):
    curves = []
    for compile in (False, True):
        model = quick_model(name, hardware := choose_hardware("cuda", "float32", compile))
        with hardware.seeded(0):
            learn, batch = TrainingStep(model), made_up_batch(model, 20, 4)
            curves.append([learn(*batch, 1e-4).item() for _ in range(6)])
    assert curves[1] == pytest.approx(curves[0], rel=0.05)


@pytest.mark.gpu
@pytest.mark.parametrize("free", [0, 10**9])
def test_data_stays_on_a_gpu_only_if_it_fits(free, monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (free, 10**9))
    model = quick_model("seldnet", CPU)
    (features,), labels = made_up_batch(model, 50, 1)
    clips = [([features[0]], Labels(*(part[0] for part in labels)))]
    ours, cpus = (next(Chunks(clips, model.stage.recipe, each).batches(0))[0][0] for each in (choose_hardware(), CPU))
    assert ours.is_cuda == bool(free)
    assert torch.equal(ours.cpu(), cpus)
