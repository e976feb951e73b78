"""Runs sorted into groups that may be ranked, with the seeds of each system averaged."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

from seldbench.results.record import METRICS, Record
from seldbench.scoring.scores import HIGHER_IS_BETTER
from seldbench.storage import digest


@dataclass(frozen=True)
class Row:
    system: str
    notes: tuple[str, ...]  # what sets this row apart from the system as it ships
    seeds: tuple[int, ...]
    parameters: int
    metrics: dict[str, float]


@dataclass(frozen=True)
class Group:
    """Rows of one data set, split, preset and protocol, best first."""

    data: str
    fingerprint: str
    simulated: bool
    split: str
    preset: str
    signature: str
    trained_elsewhere: str | None
    rows: tuple[Row, ...]

    def best(self, metric: str) -> float:
        return (max if metric in HIGHER_IS_BETTER else min)(row.metrics[metric] for row in self.rows)


def compare(records: Iterable[Record]) -> list[Group]:
    groups: dict[tuple[str, ...], list[Record]] = defaultdict(list)
    for record in records:
        groups[record.data.fingerprint, record.split, record.preset, record.signature].append(record)
    return [_group(members) for members in groups.values()]


def _elsewhere(record: Record) -> str | None:
    origin = record.weights_from
    if origin is None or (origin.data.fingerprint, origin.split) == (record.data.fingerprint, record.split):
        return None
    return f"{origin.data.name} ({origin.data.fingerprint}), {origin.split} split"


def _group(records: list[Record]) -> Group:
    # Only runs that differ in nothing but the seed are averaged, and a seed counts once.
    alike: dict[tuple[str, ...], dict[int, Record]] = defaultdict(dict)
    for record in sorted(records, key=lambda record: record.weights_from is not None):
        key = (record.system, digest(record.settings), *_circumstances(record))
        alike[key].setdefault(record.seed, record)
    runs = [sorted(by_seed.values(), key=lambda record: record.seed) for by_seed in alike.values()]
    names = Counter((seeds[0].system, _changes(seeds[0])) for seeds in runs)
    rows = [_row(seeds, is_ambiguous=names[seeds[0].system, _changes(seeds[0])] > 1) for seeds in runs]
    first = records[0]
    return Group(
        data=first.data.name,
        fingerprint=first.data.fingerprint,
        simulated=first.data.simulated,
        split=first.split,
        preset=first.preset,
        signature=first.signature,
        trained_elsewhere=_elsewhere(first),
        rows=tuple(sorted(rows, key=lambda row: (row.metrics["SELD"], row.system))),
    )


def _row(runs: list[Record], is_ambiguous: bool) -> Row:
    first = runs[0]
    return Row(
        system=first.system,
        notes=_changes(first) + (_circumstances(first) if is_ambiguous else ()),
        seeds=tuple(run.seed for run in runs),
        parameters=first.parameters,
        metrics={metric: fmean(run.metrics[metric] for run in runs) for metric in METRICS},
    )


def _changes(record: Record) -> tuple[str, ...]:
    return tuple(dict.fromkeys(f"{key.rpartition('.')[2]}={value}" for key, value in record.changed.items()))


def _circumstances(record: Record) -> tuple[str, ...]:
    return (record.environment.device, record.precision, f"code {record.environment.code[:8]}")
