import json
from textwrap import fill

import click

from seldbench.cli.options import JSON_OPTION, PRESET, SYSTEM_AUDIO_OPTION


@click.command()
@click.argument("model")
@click.option("--preset", type=PRESET, default="paper", show_default=True)
@SYSTEM_AUDIO_OPTION
@JSON_OPTION
def info(model: str, preset: str, audio: str | None, as_json: bool) -> None:
    """Show a system's source, size and settings."""
    from tabulate import tabulate

    from seldbench.engine.cost import CHUNK_SECONDS, gflops
    from seldbench.engine.model import parameter_count
    from seldbench.engine.rehearsal import rehearse
    from seldbench.systems import registry
    from seldbench.systems.overrides import describe

    system = registry.get(model)
    audio = audio or next(iter(system.by_audio))
    stages = system.stages(preset, audio)
    network = rehearse(system.name, stages)
    by_stage = {name: parameter_count(each) for name, each in network.stages.items()}
    parameters, operations = parameter_count(network), gflops(network)
    settings = describe(stages)
    if as_json:
        source = {name: getattr(system, name) for name in ("name", "summary", "citation", "fidelity", "differences")}
        recipe = stages[-1].recipe.model_dump(mode="json")
        size = {"preset": preset, "audio": audio, "parameters": parameters, "stages": by_stage, "gflops": operations}
        click.echo(json.dumps(source | size | {"recipe": recipe, "settings": settings}, indent=1))
        return
    click.echo(f"{system.name}: {system.summary}\n{fill(system.citation, 100)}\n\nFidelity: {system.fidelity}")
    for difference in system.differences:
        click.echo(fill(difference, 100, initial_indent="- ", subsequent_indent="  "))
    cost = f"{parameters:,} parameters, {operations:.3g} GFLOP for {CHUNK_SECONDS} s of audio"
    click.echo(f"\n{preset} preset, {audio.upper()}: {cost}")
    if len(by_stage) > 1:
        click.echo("By stage: " + "; ".join(f"{name} {size:,}" for name, size in by_stage.items()))
    click.echo()
    rows = [
        [*key.split("."), value if isinstance(value, str) else json.dumps(value)] for key, value in settings.items()
    ]
    click.echo(tabulate(rows, ["stage", "section", "name for --set", "value"], disable_numparse=True))
