"""What every system's quick preset shares, so that quick rows differ by architecture and little else."""

from seldbench.systems.augmentation import Augmentation
from seldbench.systems.recipe import Recipe

BANDS = 32
AUGMENTATION = Augmentation(array_transforms=True, shift_bands=2, gain_db=6, equaliser_db=3)


def recipe(steps: int, learning_rate: float = 2e-3) -> Recipe:
    return Recipe(
        chunk_seconds=2,
        chunk_hop_seconds=0.1,
        context_seconds=0.5,
        batch=16,
        steps=steps,
        learning_rate=learning_rate,
        weight_decay=0.01,
        schedule=((0, 0), (0.05, 1), (1, 0)),
        schedule_shape="lines",
        start_at_prior=True,
        validate_every=steps // 5,
    )
