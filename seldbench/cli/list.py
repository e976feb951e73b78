import json

import click


@click.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def list_systems(as_json: bool) -> None:
    """List the systems."""
    from tabulate import tabulate

    from seldbench.systems import registry

    systems = map(registry.get, registry.names())
    rows = [{"name": system.name, "fidelity": system.fidelity, "summary": system.summary} for system in systems]
    click.echo(json.dumps(rows, indent=1) if as_json else tabulate(rows, headers="keys"))
