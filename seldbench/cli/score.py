import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from seldbench.cli.options import PATH, choice

_FORMATS = "submission, polar, cartesian, polar_distance or cartesian_distance. [default: read from the files]"


@click.command()
@click.argument("reference", metavar="REF", type=PATH)
@click.argument("prediction", metavar="PRED", type=PATH)
@click.option("--protocol", default="dcase2020", show_default=True, help="dcase2020 to dcase2024.")
@click.option("--classes", type=int, help="The number of classes. [default: the protocol's]")
@click.option("--average", type=choice(["macro", "micro"]), help="Over classes. [default: the protocol's]")
@click.option("--frames", type=int, help="Score this many frames of every recording. [default: the protocol's rule]")
@click.option("--ref-format", type=str.lower, metavar="FORMAT", help=_FORMATS)
@click.option("--pred-format", type=str.lower, metavar="FORMAT", help="As --ref-format.")
@click.option("--only", default="*", metavar="PATTERN", help="Score only these recordings, as in 'fold1_*'.")
@click.option("--by", type=choice(["class", "recording", "overlap"]), multiple=True, help="Add a breakdown.")
@click.option("--intervals", type=choice(["jackknife", "bootstrap"]), help="Add 95% intervals.")
@click.option("--against", type=PATH, metavar="PRED", help="Add a paired test against another system's predictions.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with the counts of each recording.")
def score(
    reference: Path,
    prediction: Path,
    by: tuple[str, ...],
    intervals: str | None,
    against: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Score predictions against references: two folders of CSV files, or two files."""
    from seldbench.scoring import api

    result = api.score(reference, prediction, **options)
    report = result.as_dict() | {f"by_{kind}": getattr(result, f"by_{kind}")() for kind in by}
    if intervals:
        report |= {"interval_method": intervals, "intervals": result.intervals(intervals)}
    if against:
        differences = result.against(api.score(reference, against, **options))
        report["against"] = {name: asdict(difference) for name, difference in differences.items()}
    for note in result.notes():
        click.echo(note, err=True)
    if as_json:
        click.echo(json.dumps(report, indent=1))
    else:
        from seldbench.results.score_text import render_score

        click.echo(render_score(report))
