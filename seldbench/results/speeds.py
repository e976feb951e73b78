"""Tables of speed, for `bench` and for the runs of a comparison."""

from collections.abc import Sequence
from statistics import median_low

from seldbench.results.record import Environment, Record, Speed
from seldbench.results.rows import Group
from seldbench.results.sheets import Sheet

_LEGEND = (
    "Train and Infer are 4 s chunks a second. Latency is one chunk's median, p95 and p99 in ms, from the waveform; "
    "Network is the same from features. RTF is seconds of work for a second of audio. Hears is the most audio that "
    "an answer waits for. A dash is a figure without enough samples."
)


class Measurement(Speed):
    """What `bench` gives for one system."""

    name: str
    preset: str
    audio: str
    parameters: int
    batch: int
    precision: str
    compiled: bool
    environment: Environment
    plain: Measurement | None = None


def typical_speed(runs: Sequence[Record]) -> tuple[Speed | None, str]:
    """That of the run with the middle throughput, and where it was measured. Seeds may have had other machines."""
    timed = {run.speed.infer_chunks_per_s: run for run in runs if run.speed and run.environment}
    if not timed:
        return None, ""
    run = timed[median_low(timed)]
    assert run.environment
    return run.speed, _machine(run.environment, run.precision)


def speed_sheet(group: Group) -> Sheet | None:
    rows = [row for row in group.rows if row.speed]
    machines = list(dict.fromkeys(row.machine for row in rows))
    lines = [
        {"System": row.title, **_figures(row.speed)} | ({"On": row.machine} if len(machines) > 1 else {})
        for row in rows
        if row.speed
    ]
    caption = f"Speed on {machines[0]}." if len(machines) == 1 else "Speed, which compares only within one machine."
    return Sheet.of(caption, lines, [_LEGEND]) if lines else None


def run_speed_sheet(record: Record) -> Sheet | None:
    speed, machine = typical_speed([record])
    return Sheet.of(f"Speed on {machine}.", [_figures(speed)], [_LEGEND]) if speed else None


def bench_sheet(measured: Sequence[Measurement]) -> Sheet:
    lines, notes, first = [], [], measured[0]
    for ours in measured:
        sides = {ours.name + " (compiled)" * ours.compiled: ours, f"{ours.name} (plain)": ours.plain}
        lines += [
            {"System": title, "Parameters": f"{each.parameters:,}", "Batch": str(each.batch), **_figures(each)}
            for title, each in sides.items()
            if each
        ]
        if (plain := ours.plain) and ours.train_chunks_per_s and plain.train_chunks_per_s:
            notes.append(
                f"{ours.name} trains {ours.train_chunks_per_s / plain.train_chunks_per_s:.2f}x and infers "
                f"{ours.infer_chunks_per_s / plain.infer_chunks_per_s:.2f}x as fast as plain, which is in float32."
            )
    caption = f"{first.preset.capitalize()} preset on {_machine(first.environment, first.precision)}."
    return Sheet.of(caption, lines, [*notes, _LEGEND, first.environment.listed_versions()])


def _machine(environment: Environment, precision: str | None) -> str:
    threads = [f"{environment.threads} thread(s)"] * (environment.device == "cpu")
    processes = [f"trained in {environment.processes} processes"] * (environment.processes > 1)
    return f"{environment.hardware} ({', '.join([environment.device, str(precision), *threads, *processes])})"


def _figures(speed: Speed) -> dict[str, str]:
    latencies = {"Latency": speed.latency_ms, "Network": speed.network_latency_ms}
    return {
        "GFLOP": _number(speed.gflops),
        "Peak MB": _number(speed.peak_memory_mb),
        "Train": _number(speed.train_chunks_per_s),
        "Infer": _number(speed.infer_chunks_per_s),
        **{name: " / ".join(map(_number, (each.median, each.p95, each.p99))) for name, each in latencies.items()},
        "RTF": _number(speed.real_time_factor),
        "Hears": f"{speed.hears_seconds:g} s",
    }


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
