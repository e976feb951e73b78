import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from seldbench.cli.options import PATH, choice

_FORMATS = "submission, polar or cartesian, each also with _distance. [default: read from the files]"
_UNIT = choice(["m", "cm"])


def _classes(context: click.Context, option: click.Parameter, text: str | None) -> int | list[str] | None:
    if text is None:
        return None
    return int(text) if re.fullmatch(r"\s*[-+]?\d+\s*", text) else [name.strip() for name in text.split(",")]


@click.command()
@click.argument("reference", metavar="REF", type=PATH)
@click.argument("prediction", metavar="PRED", type=PATH)
@click.option("--protocol", help="dcase2020 to dcase2024. [default: that of REF's data set, or dcase2020]")
@click.option("--classes", callback=_classes, help="A number, or names with commas. [default: the protocol's]")
@click.option("--average", type=choice(["macro", "micro"]), help="Over classes. [default: the protocol's]")
@click.option("--frames", metavar="N|all", help="Frames to score of each recording. [default: the protocol's rule]")
@click.option("--ref-format", type=str.lower, metavar="FORMAT", help=_FORMATS)
@click.option("--pred-format", type=str.lower, metavar="FORMAT", help="As --ref-format.")
@click.option("--ref-distance-unit", type=_UNIT, help="[default: the header's, or cm]")
@click.option("--pred-distance-unit", type=_UNIT, help="[default: the header's, or m]")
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
