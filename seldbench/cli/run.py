import shlex
from pathlib import Path
from typing import Any

import click

from seldbench.cli.options import DEVICE_OPTION, PATH, PRECISION_OPTION, choice
from seldbench.data.splits import AUDIO_FORMATS, SPLIT_NAMES
from seldbench.errors import InputError


@click.command()
@click.argument("models", metavar="MODEL...", nargs=-1, required=True)
@click.option("--data", type=PATH, help="A DCASE data set, or a folder with dataset.toml. [default: built-in]")
@click.option("--extra", type=PATH, multiple=True, help="A folder of further audio and labels, for training only.")
@click.option("--preset", type=choice(["quick", "paper"]), help="[default: paper with --data, otherwise quick]")
@click.option("--split", type=choice(SPLIT_NAMES), help="[default: dev, or that of --weights]")
@click.option("--audio", type=choice(AUDIO_FORMATS), help="Ambisonics, or the tetrahedral array. [default: foa]")
@click.option("--seed", type=int, help="The first seed. [default: 0]")
@click.option("--seeds", type=click.IntRange(1, 1000), default=1, help="How many consecutive seeds to run.")
@click.option("--set", "changes", multiple=True, metavar="KEY=VALUE", help="Change a setting that `info` lists.")
@click.option("--weights", type=PATH, help="Score a run, its weights file or an authors' checkpoint, without training.")
@click.option("--scaler", type=PATH, help="The scaler of an authors' checkpoint. [default: fitted as they fit it]")
@click.option("--init", type=PATH, metavar="RUN", help="Fine-tune the weights of this run.")
@click.option("--pretrained", type=PATH, help="The checkpoint that a system starts from. [default: downloaded]")
@DEVICE_OPTION
@PRECISION_OPTION
@click.option("--out", type=PATH, default="runs", show_default=True, help="The folder that holds the runs.")
def run(
    models: tuple[str, ...],
    seed: int | None,
    seeds: int,
    changes: tuple[str, ...],
    device: str | None,
    precision: str | None,
    out: Path,
    **options: Any,
) -> None:
    """Train systems, and score them on test data. A MODEL is a name from `seldbench list`, or file.py:name."""
    if malformed := [change for change in changes if "=" not in change]:
        raise InputError(f"--set {malformed[0]} has no value. Write KEY=VALUE, as in --set steps=100.")

    from seldbench.engine.hardware import choose_hardware
    from seldbench.engine.jobs import Request, plan
    from seldbench.engine.runs import run_jobs
    from seldbench.progress import say
    from seldbench.results.comparison import compare
    from seldbench.results.rendering import render

    request = Request(settings=dict(change.split("=", 1) for change in changes), **options)
    every_seed = [seed] if seeds == 1 else [(seed or 0) + offset for offset in range(seeds)]
    hardware = choose_hardware(device, precision)
    try:
        finished = run_jobs(plan(models, every_seed, request), request, hardware, out)
    except KeyboardInterrupt:
        say("Stopped. The same command goes on from here.")
        raise SystemExit(130) from None
    if scored := [each.record for each in finished if each.metrics]:
        click.echo(render(compare(scored)) + "\n")
    click.echo("\n".join(f"Saved in {each.folder}" for each in finished))
    first = finished[0].record
    if first.data.simulated:
        model = models[0] if ":" in models[0] else first.system
        audio = "" if first.audio == "foa" else f" --audio {first.audio}"
        say(
            f"\nThis was a {first.preset}-preset run on simulated data, not a DCASE result. For the real thing,\n"
            "get TAU-NIGENS Spatial Sound Events 2020 and train on a GPU:\n\n"
            f"    seldbench data fetch DIR{audio}\n"
            f"    seldbench run {shlex.quote(model)}{audio} --data DIR --split eval-all --seeds 5"
        )
