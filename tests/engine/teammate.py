"""Run under torchrun by test_team.py: the gradients of one batch, saved by the leader."""

import sys

import torch

from seldbench.editions import CLASSES
from seldbench.engine.hardware import choose_hardware
from seldbench.engine.model import Model
from seldbench.engine.rehearsal import made_up_batch
from seldbench.engine.step import TrainingStep
from seldbench.systems import registry
from seldbench.systems.overrides import override

# The losses of the last two divide by the batch's number of sources, so a mean over processes would be wrong.
CASES = [("msdfnet", 1), ("msdfnet", 2), ("seldnet", 1), ("ein", 1)]


def gradients(name, hardware, accumulate=1):
    stages = override(registry.get(name).stages("quick"), {"batch": 4, "accumulate": accumulate})
    model = Model.untrained(stages, CLASSES, hardware).stages["seld"].eval()  # batch norm and dropout held fixed
    with hardware.seeded(1):
        step = TrainingStep(model)
        loss = step.backpropagate(*made_up_batch(model, 10, batch=4))
    return loss, torch.cat([parameter.grad.flatten() for parameter in model.parameters()])


if __name__ == "__main__":
    hardware = choose_hardware("cpu", "float32")
    with hardware.team.joined(hardware.device):
        found = [gradients(name, hardware, accumulate) for name, accumulate in CASES]
        done = hardware.team.mapped(lambda item: (item, hardware.team.rank), range(5))
    if hardware.team.is_leader:
        torch.save((found, done), sys.argv[1])
