from pathlib import Path
from typing import Any

import click

from seldbench.cli.options import FIGURES_OPTION, PATH
from seldbench.errors import InputError


@click.command()
@click.argument("run", type=PATH)
@click.option("--clip", "clips", multiple=True, metavar="NAME", help="Add this clip's timeline; may be repeated.")
@click.option("--out", type=PATH, help="An .html file, or a folder. [default: report.html in the run's folder]")
@FIGURES_OPTION
@click.option("--data", type=PATH, help="The data set, for an entry whose test labels are not kept.")
def report(run: Path, **options: Any) -> None:
    """Write one HTML page of a run's scores, errors, timelines, learning and timings.

    RUN is a run's folder or an entry in submissions/. Of a folder of runs, each gets its page.
    """
    from seldbench.results import record, reporting

    runs, out = record.runs_at(run), options["out"]
    if len(runs) > 1 and (options["figures"] or (out and reporting.names_a_page(out))):
        raise InputError(f"{run} holds {len(runs)} runs, which would share --out or --figures. Give one of them.")
    for each in runs:
        click.echo(reporting.report(each, **options))
