from pathlib import Path

import click

from seldbench.cli.options import FIGURES_OPTION, PATH, choice

_FORMATS = ("table", "markdown", "latex", "csv", "json", "html")


@click.command()
@click.argument("runs", metavar="[RUN]...", nargs=-1, type=PATH)
@click.option("--format", "style", type=choice(_FORMATS), default="table", show_default=True)
@click.option("--published", is_flag=True, help="Show the published scores on TAU-NIGENS 2020.")
@click.option("--paper", is_flag=True, help="Show the MSDFnet paper's Table 2 as printed, with its errors flagged.")
@FIGURES_OPTION
def compare(runs: tuple[Path, ...], style: str, published: bool, paper: bool, figures: Path | None) -> None:
    """Compare runs: by default those under runs/, or the published scores if there are none.

    A RUN is a run's folder, or a folder of them. Seeds are averaged. Runs that differ in data, split, preset or
    protocol go into separate tables.
    """
    from seldbench.results import comparison, record, rendering
    from seldbench.results.charts.chart import chart_files
    from seldbench.results.charts.many_runs import comparison_charts
    from seldbench.results.generated import write_generated
    from seldbench.results.published import msdfnet_table, published_groups

    if not (runs or published or paper):
        runs = tuple(record.run_folders(Path("runs")))
        published = not runs
        if published:
            click.echo("There is no finished run under runs/. These are the published scores.\n", err=True)
    groups = comparison.compare(run.record for run in record.find_runs(runs))
    groups += published_groups() if published else []
    groups += [msdfnet_table()] if paper else []
    if figures:
        write_generated(files := chart_files(comparison_charts(groups), figures))
        click.echo("\n".join(f"Wrote {path}" for path in files), err=True)
    text = rendering.render(groups, style)
    # Files are UTF-8 whatever the system's own encoding is.
    click.echo(text if style == "table" else text.encode())
