import json
from typing import Any

import click

from seldbench.cli.options import (
    COMPILE_OPTION,
    DEVICE_OPTION,
    JSON_OPTION,
    PRECISION_OPTION,
    PRESET,
    SET_OPTION,
    SYSTEM_AUDIO_OPTION,
)


@click.command()
@click.argument("models", metavar="MODEL...", nargs=-1, required=True)
@click.option("--batch", type=click.IntRange(1), help="Chunks at once. [default: 4 on a CPU, otherwise the recipe's]")
@click.option("--plain", is_flag=True, help="Also time the textbook network in eager float32, without our tuning.")
@click.option("--preset", type=PRESET, default="paper", show_default=True)
@SYSTEM_AUDIO_OPTION
@click.option("--seconds", type=click.FloatRange(0, 3600), default=3, show_default=True, help="The least for a figure.")
@SET_OPTION
@DEVICE_OPTION
@PRECISION_OPTION
@COMPILE_OPTION
@JSON_OPTION
def bench(models: tuple[str, ...], plain: bool, as_json: bool, **options: Any) -> None:
    """Time systems' training and prediction. It needs no data."""
    from seldbench.engine.benchmarking import Benchmark
    from seldbench.results.rendering import terminal
    from seldbench.results.speeds import bench_sheet

    benchmarks = [Benchmark(model, **options) for model in models]
    for benchmark in benchmarks:
        benchmark.check()
    measured = [benchmark.run(plain) for benchmark in benchmarks]
    click.echo(
        json.dumps([each.model_dump(mode="json") for each in measured], indent=1)
        if as_json
        else terminal(bench_sheet(measured))
    )
