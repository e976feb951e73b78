import json
from textwrap import fill

import click

from seldbench.cli.options import choice
from seldbench.data.splits import AUDIO_FORMATS


@click.command()
@click.argument("model")
@click.option("--preset", type=choice(["paper", "quick"]), default="paper", show_default=True)
@click.option("--audio", type=choice(AUDIO_FORMATS), help="[default: the first that the system hears]")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def info(model: str, preset: str, audio: str | None, as_json: bool) -> None:
    """Show a system's source, size and settings."""
    from tabulate import tabulate

    from seldbench.engine.cost import CHUNK_SECONDS, parameters_and_gflops
    from seldbench.engine.model import parameter_count
    from seldbench.engine.rehearsal import rehearse
    from seldbench.systems import registry
    from seldbench.systems.overrides import describe

    system = registry.get(model)
    audio = audio or next(iter(system.by_audio))
    stages = system.stages(preset, audio)
    by_stage = {name: parameter_count(each) for name, each in rehearse(system.name, stages).stages.items()}
    parameters, gflops = parameters_and_gflops(stages)
    settings = describe(stages)
    if as_json:
        source = {name: getattr(system, name) for name in ("name", "summary", "citation", "fidelity", "differences")}
        recipe = stages[-1].recipe.model_dump(mode="json")
        size = {"preset": preset, "audio": audio, "parameters": parameters, "stages": by_stage, "gflops": gflops}
        click.echo(json.dumps(source | size | {"recipe": recipe, "settings": settings}, indent=1))
        return
    click.echo(f"{system.name}: {system.summary}\n{fill(system.citation, 100)}\n\nFidelity: {system.fidelity}")
    for difference in system.differences:
        click.echo(fill(difference, 100, initial_indent="- ", subsequent_indent="  "))
    cost = f"{parameters:,} parameters, {gflops:.3g} GFLOP for {CHUNK_SECONDS} s of audio"
    click.echo(f"\n{preset} preset, {audio.upper()}: {cost}")
    if len(by_stage) > 1:
        click.echo("By stage: " + "; ".join(f"{name} {size:,}" for name, size in by_stage.items()))
    click.echo()
    rows = [
        [*key.split("."), value if isinstance(value, str) else json.dumps(value)] for key, value in settings.items()
    ]
    click.echo(tabulate(rows, ["stage", "section", "name for --set", "value"], disable_numparse=True))
