"""The base of every group of settings."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def but(self, **changes: Any) -> Self:
        """A checked copy with some values changed."""
        return self.model_validate(dict(self) | changes)


Width = Annotated[int, Field(gt=0, le=8192)]
Layers = Annotated[int, Field(gt=0, le=64)]
Dropout = Annotated[float, Field(ge=0, lt=1)]
Pool = tuple[Width, Width]  # time, frequency
