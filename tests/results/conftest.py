import numpy as np
import pytest

import seldbench
from seldbench.results.record import Record


@pytest.fixture(scope="session")
def record(tiny_run):
    """A record of a system that finds the given number of ten one-second events in each recording."""

    def record(system="a", found=(5, 6, 7), angle=10, **changes):
        heard = [[10 * second, 0, 0, 0, 0] for second in range(10)]
        said = np.array(heard) + np.array([0, 0, 0, angle, 0])
        names = [f"mix{index:03}" for index in range(len(found))]
        predictions = {name: said[:count] for name, count in zip(names, found, strict=True)}
        score = seldbench.score(dict.fromkeys(names, heard), predictions)
        facts = {"system": system, "changed": {}, "metrics": score.metrics, "recordings": score.recordings}
        return Record(**dict(tiny_run.record) | facts | changes)

    return record
