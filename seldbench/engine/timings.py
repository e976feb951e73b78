"""How long the phases of a run take."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class Timings(dict[str, float]):
    """Seconds by phase."""

    @contextmanager
    def of(self, phase: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self[phase] = round(self.get(phase, 0) + time.perf_counter() - started, 3)
