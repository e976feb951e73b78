import json

import click

from seldbench.cli.options import JSON_OPTION


@click.command("list")
@JSON_OPTION
def list_systems(as_json: bool) -> None:
    """List the systems."""
    from tabulate import tabulate

    from seldbench.systems import registry

    faults: list[str] = []
    rows = [
        {"name": system.name, "fidelity": system.fidelity, "audio": list(system.by_audio), "summary": system.summary}
        for system in registry.working(faults)
    ]
    shown = [row | {"audio": ", ".join(row["audio"])} for row in rows]
    click.echo(json.dumps(rows, indent=1) if as_json else tabulate(shown, headers="keys"))
    for fault in faults:
        click.echo(fault, err=True)
