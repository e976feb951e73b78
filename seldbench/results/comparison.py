"""Runs sorted into groups that may be ranked, with each system's seeds averaged and its gap to the leader tested."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import fmean, stdev

from seldbench import official
from seldbench.results.published import published_rivals
from seldbench.results.record import Record, Training, linked
from seldbench.results.rows import Ablation, Group, Row, ranked
from seldbench.results.speeds import typical_speed
from seldbench.scoring.scores import METRICS
from seldbench.scoring.uncertainty import Estimate, estimates, holm
from seldbench.storage import digest


def compare(records: Iterable[Record], unverified: Sequence[Record] = ()) -> list[Group]:
    """`unverified` are those among the records that are to be marked so."""
    groups: dict[tuple[object, ...], list[Record]] = defaultdict(list)
    records = list(records)
    marked = []
    for given, record in zip(records, linked(records), strict=True):
        groups[contest(record)].append(record)
        marked += [record] * (given in unverified)
    return [_group(members, marked) for members in groups.values()]


def contest(record: Record) -> tuple[object, ...]:
    """Equal for runs that may be ranked together."""
    data = record.data
    return data.identity, data.simulated, record.split, record.preset, record.signature, len(record.recordings)


def contestant(record: Record) -> tuple[str, ...]:
    """Equal for runs of one contest that differ in nothing but the seed."""
    facts = set(Training.model_fields) - {"seed", "data", "changed", "dropped_labels"}
    return record.system, digest(record.model_dump(include=facts)), *circumstances(record)


def circumstances(record: Record) -> tuple[str, ...]:
    environment = record.environment
    if not environment:
        return ()
    # Batch norm sees only its own process's share of a batch.
    processes = [f"{environment.processes} processes"] * (environment.processes > 1)
    return environment.device, str(record.precision), f"code {environment.code[:8]}", *processes


def distinct(records: Iterable[Record]) -> list[Record]:
    """By seed. A run counts once, however many copies of it are given."""
    runs = {(record.seed, *record.metrics.values()): record for record in records}
    return [runs[key] for key in sorted(runs)]


def mean_metrics(runs: Sequence[Record]) -> dict[str, float]:
    return {metric: fmean(run.metrics[metric] for run in runs) for metric in METRICS}


def spread(runs: Sequence[Record]) -> dict[str, float] | None:
    return {metric: stdev(run.metrics[metric] for run in runs) for metric in METRICS} if len(runs) > 1 else None


def _group(records: list[Record], unverified: Sequence[Record]) -> Group:
    alike: dict[tuple[str, ...], list[Record]] = defaultdict(list)
    for record in records:
        alike[contestant(record)].append(record)
    systems = [distinct(runs) for runs in alike.values()]
    titles = Counter(_title(runs[0]) for runs in systems)
    rows = [_row(runs, titles[_title(runs[0])] > 1, any(run in unverified for run in runs)) for runs in systems]
    first, data = records[0], records[0].data
    if len(first.recordings) > 1:
        rows = _with_uncertainty(rows, systems)
    if data.official:
        rows += published_rivals(first.split, first.preset, first.signature)
    return Group(
        data=official.NAME if data.official else data.name,
        split=first.split,
        preset=first.preset,
        signature=first.signature,
        rows=ranked(rows),
        fingerprint=None if data.official else data.fingerprint,
        simulated=data.simulated,
        trained_elsewhere=_elsewhere(first),
    )


def _row(runs: list[Record], is_ambiguous: bool, is_unverified: bool) -> Row:
    first, (speed, machine) = runs[0], typical_speed(runs)
    return Row(
        system=first.system,
        fidelity=first.fidelity,
        metrics=mean_metrics(runs),
        notes=changes(first) + (circumstances(first) if is_ambiguous else ()),
        seeds=tuple(run.seed for run in runs),
        spread=spread(runs),
        stages=_stage_means(runs),
        parameters=first.parameters,
        speed=speed,
        machine=machine,
        audio=first.audio,
        train_folds=first.folds.train,
        augmentation=first.augmentation,
        outside_data=first.outside_data,
        ensemble=first.ensemble,
        unverified=is_unverified,
        source=first.description,
    )


def _stage_means(runs: list[Record]) -> dict[str, dict[str, float]]:
    values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        for stage, metrics in run.stages.items():
            for metric, value in metrics.items():
                values[stage][metric].append(value)
    return {stage: {metric: fmean(each) for metric, each in metrics.items()} for stage, metrics in values.items()}


def _with_uncertainty(rows: list[Row], systems: list[list[Record]]) -> list[Row]:
    found = [estimates(runs[0].rules.metrics, [run.counts() for run in runs]) for runs in systems]
    leader = rows.index(ranked(rows)[0])
    gaps = {index: each["SELD"] - found[leader]["SELD"] for index, each in enumerate(found) if index != leader}
    p_values, ablations = _corrected_p_values(gaps), _ablations(rows, [each["SELD"] for each in found])
    return [
        replace(
            row,
            intervals={metric: found[index][metric].interval() for metric in METRICS},
            is_leader=index == leader,
            p_value=p_values.get(index),
            ablation=ablations.get(index),
        )
        for index, row in enumerate(rows)
    ]


def _ablations(rows: list[Row], scores: list[Estimate]) -> dict[int, Ablation]:
    numbered = list(enumerate(rows))
    parents = {index: other for index, row in numbered for other, parent in numbered if row.is_ablation_of(parent)}
    gaps = {index: scores[index] - scores[parent] for index, parent in parents.items()}
    p_values = _corrected_p_values(gaps)
    return {
        index: Ablation(rows[parents[index]].system, float(gap.value), gap.interval(), p_values.get(index))
        for index, gap in gaps.items()
    }


def _corrected_p_values(gaps: dict[int, Estimate]) -> dict[int, float]:
    tested = {index: p_value for index, gap in gaps.items() if (p_value := gap.p_value()) is not None}
    return dict(zip(tested, holm(list(tested.values())), strict=True))


def _title(record: Record) -> tuple[str, ...]:
    return record.system, record.audio, record.description, *record.outside_data, *changes(record)


def changes(record: Record) -> tuple[str, ...]:
    """A setting is named with its stage only where other stages have it too, with another value."""
    notes = []
    for key, value in record.changed.items():
        stage, name = key.partition(".")[0], key.rpartition(".")[2]
        is_everywhere = all(each == value for other, each in record.settings.items() if other.endswith(f".{name}"))
        notes.append(f"{name}={value}" if is_everywhere else f"{stage}.{name}={value}")
    return (*dict.fromkeys(notes), *(f"from {origin}" for origin in record.started_from))


def _elsewhere(record: Record) -> str | None:
    origin = record.weights_from
    data = record.data
    if (
        origin is None
        or data.official
        or origin.data.fingerprint == data.fingerprint
        or origin.data.files == data.files
    ):
        return None
    return f"{origin.data.name} ({origin.data.fingerprint}), {origin.split} split"
