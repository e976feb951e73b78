import shlex
from pathlib import Path
from typing import Any

import click

from seldbench.cli.options import (
    COMPILE_OPTION,
    PATH,
    PRECISION_OPTION,
    PRESET,
    SET_OPTION,
    choice,
    pairs,
)
from seldbench.errors import InputError
from seldbench.splits import AUDIO_FORMATS, SPLIT_NAMES


@click.command()
@click.argument("models", metavar="MODEL...", nargs=-1, required=True)
@click.option("--data", type=PATH, help="A DCASE data set, or a folder with dataset.toml. [default: built-in]")
@click.option("--extra", type=PATH, multiple=True, help="A folder of further audio and labels, for training only.")
@click.option("--preset", type=PRESET, help="[default: paper with --data, otherwise quick]")
@click.option("--split", type=choice(SPLIT_NAMES), help="[default: dev, or that of --weights]")
@click.option("--audio", type=choice(AUDIO_FORMATS), help="Ambisonics, or the tetrahedral array. [default: foa]")
@click.option("--seed", type=int, help="The first seed. [default: 0]")
@click.option("--seeds", type=click.IntRange(1, 1000), default=1, help="How many consecutive seeds to run.")
@SET_OPTION
@click.option("--weights", type=PATH, help="Score a run, its weights file or an authors' checkpoint, without training.")
@click.option("--scaler", type=PATH, help="The scaler of an authors' checkpoint. [default: fitted as they fit it]")
@click.option("--init", type=PATH, metavar="RUN", help="Fine-tune the weights of this run.")
@click.option("--pretrained", type=PATH, help="The checkpoint that a system starts from. [default: downloaded]")
@click.option(
    "--device", help="A torch device, or several with commas to share out the runs. [default: every GPU, or cpu]"
)
@PRECISION_OPTION
@COMPILE_OPTION
@click.option("--slurm", is_flag=True, help="Submit the runs as a Slurm job array, and wait for it.")
@click.option("--slurm-set", multiple=True, callback=pairs, metavar="KEY=VALUE", help="An option of sbatch.")
@click.option("--out", type=PATH, default="runs", show_default=True, help="The folder that holds the runs.")
def run(
    models: tuple[str, ...],
    seed: int | None,
    seeds: int,
    device: str | None,
    precision: str | None,
    compile: bool | None,
    slurm: bool,
    slurm_set: dict[str, str],
    out: Path,
    **options: Any,
) -> None:
    """Train systems, and score them on test data. A MODEL is a name from `seldbench list`, or file.py:name."""
    if slurm_set and not slurm:
        raise InputError("--slurm-set goes with --slurm. Add that, or leave it out.")

    from seldbench.engine.hardware import choose_hardware
    from seldbench.engine.jobs import Request, plan
    from seldbench.engine.runs import run_jobs
    from seldbench.engine.slurm import run_array
    from seldbench.engine.spreading import Task, local_devices, spread
    from seldbench.engine.team import Team
    from seldbench.progress import say
    from seldbench.results.comparison import compare
    from seldbench.results.rendering import render

    request, team = Request(**options), Team.launched()
    every_seed = [seed] if seeds == 1 else [(seed or 0) + offset for offset in range(seeds)]
    tasks = [Task(model, each, request, device, precision, compile, out) for model in models for each in every_seed]
    if team.size > 1 and slurm:
        raise InputError("--slurm gives each run one process, and torchrun several. Use one of them.")
    if "," in (device or "") and (slurm or team.size > 1):
        raise InputError("Slurm and torchrun give each process its device. Give --device cuda or cpu, or leave it out.")
    devices = [device] if team.size > 1 else local_devices(device)[: len(tasks)]
    try:
        jobs = plan(models, every_seed, request)
        if slurm:
            finished = run_array(tasks, jobs, slurm_set)
        elif len(devices) > 1:
            finished = spread(tasks, jobs, devices)
        else:
            finished = run_jobs(jobs, request, choose_hardware(devices[0], precision, compile), out)
    except KeyboardInterrupt:
        say(
            "Stopped waiting. Jobs that were submitted go on."
            if slurm
            else "Stopped. The same command goes on from here."
        )
        raise SystemExit(130) from None
    if not team.is_leader:
        return
    if scored := [each.record for each in finished if each.metrics]:
        click.echo(render(compare(scored)) + "\n")
    click.echo("\n".join(f"Saved in {each.folder}" for each in finished))
    say(f"For charts of its errors: seldbench report {shlex.quote(str(finished[0].folder))}")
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
