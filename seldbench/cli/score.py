import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

_FORMATS = "submission, polar, cartesian, polar_distance or cartesian_distance. [default: read from the files]"


@click.command()
@click.argument("reference", metavar="REF", type=click.Path(path_type=Path))
@click.argument("prediction", metavar="PRED", type=click.Path(path_type=Path))
@click.option("--protocol", default="dcase2020", show_default=True)
@click.option("--classes", default=14, show_default=True, help="The number of classes.")
@click.option("--frames", type=int, help="Cut every recording at this many frames; the official scorer cuts at 600.")
@click.option("--ref-format", type=str.lower, metavar="FORMAT", help=_FORMATS)
@click.option("--pred-format", type=str.lower, metavar="FORMAT", help="As --ref-format.")
@click.option("--only", default="*", metavar="PATTERN", help="Score only these recordings, as in 'fold1_*'.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with the counts of each recording.")
def score(reference: Path, prediction: Path, as_json: bool, **options: Any) -> None:
    """Score predictions against references: two folders of CSV files, or two files."""
    from seldbench.scoring import files

    result = files.score(reference, prediction, **options)
    for note in result.notes():
        click.echo(note, err=True)
    if as_json:
        click.echo(json.dumps(asdict(result), indent=1))
        return
    lines = "ER20   {ER:.3f}\nF20    {F:.1%}\nLE_CD  {LE:.1f}°\nLR_CD  {LR:.1%}\nSELD   {SELD:.3f}"
    click.echo(f"{lines.format(**result.metrics)}\n\n{len(result.recordings)} recording(s); {result.signature}")
