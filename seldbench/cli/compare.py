from pathlib import Path

import click


@click.command()
@click.argument("runs", metavar="[RUN]...", nargs=-1, type=click.Path(path_type=Path))
@click.option(
    "--format",
    "style",
    type=click.Choice(["table", "markdown", "json"], case_sensitive=False),
    default="table",
    show_default=True,
)
def compare(runs: tuple[Path, ...], style: str) -> None:
    """Compare runs, by default those under runs/.

    A RUN is a run's folder, or a folder of them. Seeds are averaged. Runs that differ in data, split, preset or
    protocol go into separate tables.
    """
    from seldbench.results import comparison, record, rendering

    found = record.find_runs(runs or [Path("runs")])
    click.echo(rendering.render(comparison.compare(run.record for run in found), style))
