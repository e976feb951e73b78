"""How a stage is trained."""

from itertools import pairwise
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from seldbench.events import FRAMES_PER_SECOND
from seldbench.systems.settings import Settings


def to_frames(seconds: float) -> int:
    return round(seconds * FRAMES_PER_SECOND)


def _whole_frames(seconds: float) -> float:
    if abs(seconds * FRAMES_PER_SECOND - to_frames(seconds)) > 1e-6:
        raise ValueError("must be a multiple of 0.1 s")
    return seconds


Seconds = Annotated[float, Field(ge=0.1, le=600), AfterValidator(_whole_frames)]


class Recipe(Settings):
    chunk_seconds: Seconds
    # The spacing of the chunks that make an epoch. None takes one random chunk from each clip.
    chunk_hop_seconds: Seconds | None
    # Heard on each side of the part of a chunk that is kept, when predicting.
    context_seconds: Seconds | None = None
    batch: int = Field(gt=0, le=65_536)
    accumulate: PositiveInt = 1  # the parts in which a batch passes through the network
    epochs: PositiveInt | None = None
    steps: PositiveInt | None = None  # overrides epochs
    learning_rate: PositiveFloat
    weight_decay: NonNegativeFloat = 0  # AdamW's; at 0 the optimiser is Adam
    muon: NonNegativeFloat = 0  # if not 0, weight matrices learn by Muon at this multiple of the rate, and alone decay
    clip_norm: PositiveFloat | None = None
    # Pairs of the share of training done and the factor on the learning rate, joined by steps or by lines.
    schedule: tuple[tuple[float, NonNegativeFloat], ...] = ((0, 1),)
    schedule_shape: Literal["steps", "lines"] = "steps"
    start_at_prior: bool = False  # detection biases start at each class's share of the training frames
    validate_every: PositiveInt  # steps
    select_by: Literal["SELD", "ER", "F", "LE", "LR", "mAP"] = "SELD"

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.steps is None and self.epochs is None:
            raise ValueError("either steps or epochs is needed")
        if self.batch % self.accumulate:
            raise ValueError(f"accumulate must divide the batch of {self.batch}")
        shares = [share for share, _ in self.schedule]
        if shares[:1] != [0] or shares[-1] > 1 or any(a >= b for a, b in pairwise(shares)):
            raise ValueError("the schedule's shares must rise from 0 to at most 1")
        if 2 * to_frames(self.context_seconds or 0) >= to_frames(self.chunk_seconds):
            raise ValueError("context_seconds must be less than half of chunk_seconds")
        return self

    @property
    def chunks_at_once(self) -> int:
        """That pass through the network together."""
        return self.batch // self.accumulate

    @property
    def hop_frames(self) -> int:
        """Between the chunks of a prediction."""
        return to_frames(self.chunk_seconds) - 2 * to_frames(self.context_seconds or 0)

    def total_steps(self, chunks_per_epoch: int) -> int:
        return self.steps or (self.epochs or 0) * max(1, chunks_per_epoch // self.batch)

    def rate(self, step: int, steps: int) -> float:
        """The learning rate of a step that counts from 0."""
        done = (step + 0.5) / steps
        shares, factors = zip(*self.schedule, strict=True)
        if self.schedule_shape == "lines":
            return self.learning_rate * float(np.interp(done, shares, factors))
        return self.learning_rate * factors[np.searchsorted(shares, done, side="right") - 1]
