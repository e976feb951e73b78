import pytest
import torch

from seldbench.engine.muon import Muon, matrices


@pytest.mark.parametrize("shape", [(16, 40), (48, 20), (24, 8, 3, 3)])
def test_steps_are_those_of_torchs_muon_on_the_flattened_weight(shape):
    torch.manual_seed(0)
    start = torch.randn(shape) / 100
    ours, flat = start.clone().requires_grad_(), start.flatten(1).clone().requires_grad_()
    optimisers = (
        Muon([ours], factor=2, weight_decay=10, dtype=torch.float32),
        torch.optim.Muon([flat], lr=0.02, weight_decay=5, adjust_lr_fn="match_rms_adamw"),
    )
    optimisers[0].param_groups[0]["lr"] = 0.01
    for _ in range(4):
        ours.grad = torch.randn(shape)
        flat.grad = ours.grad.flatten(1)
        for optimiser in optimisers:
            optimiser.step()
    assert (ours.flatten(1) - flat).norm() < 0.03 * (flat - start.flatten(1)).norm()


def test_embeddings_are_left_to_adam():
    model = torch.nn.ModuleDict(
        {"head": torch.nn.Linear(32, 32), "table": torch.nn.Embedding(32, 32), "hidden": torch.nn.Conv1d(32, 32, 3)}
    )
    model.head.weight = model.table.weight
    model.position_weight = torch.nn.Parameter(torch.zeros(32, 32))
    assert list(map(id, matrices(model))) == [id(model.hidden.weight)]
