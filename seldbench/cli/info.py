import json
from textwrap import fill

import click

from seldbench.cli.options import choice


@click.command()
@click.argument("model")
@click.option("--preset", type=choice(["paper", "quick"]), default="paper", show_default=True)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def info(model: str, preset: str, as_json: bool) -> None:
    """Show a system's source, size and settings."""
    from tabulate import tabulate

    from seldbench.engine.cost import CHUNK_SECONDS, parameters_and_gflops
    from seldbench.systems import registry
    from seldbench.systems.overrides import describe

    system = registry.get(model)
    stages = system.stages(preset)
    parameters, gflops = parameters_and_gflops(stages)
    settings = describe(stages)
    if as_json:
        source = {name: getattr(system, name) for name in ("name", "summary", "citation", "fidelity", "differences")}
        recipe = stages[-1].recipe.model_dump(mode="json")
        size = {"preset": preset, "parameters": parameters, "gflops": gflops}
        click.echo(json.dumps(source | size | {"recipe": recipe, "settings": settings}, indent=1))
        return
    click.echo(f"{system.name}: {system.summary}\n{fill(system.citation, 100)}\n\nFidelity: {system.fidelity}")
    for difference in system.differences:
        click.echo(fill(difference, 100, initial_indent="- ", subsequent_indent="  "))
    click.echo(f"\n{preset} preset: {parameters:,} parameters, {gflops:.3g} GFLOP for {CHUNK_SECONDS} s of audio\n")
    rows = [
        [*key.split("."), value if isinstance(value, str) else json.dumps(value)] for key, value in settings.items()
    ]
    click.echo(tabulate(rows, ["stage", "section", "name for --set", "value"], disable_numparse=True))
