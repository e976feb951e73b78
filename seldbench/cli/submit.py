from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from seldbench.cli.options import PATH, PRESET, choice
from seldbench.errors import InputError
from seldbench.splits import AUDIO_FORMATS, SPLIT_NAMES

_LONGEST = {"system": 80, "description": 2000}


def _listed(context: click.Context, option: click.Parameter, text: str | None) -> tuple[str, ...] | None:
    items = (text or "").replace(";", ",").split(",")
    return None if text is None else tuple(item.strip() for item in items if item.strip().lower() not in ("", "none"))


@click.command()
@click.argument("runs", metavar="RUN...", nargs=-1, required=True, type=PATH)
@click.option("--to", "root", type=PATH, default=".", help="The folder that holds submissions/. [default: this one]")
@click.option("--data", type=PATH, help="The data set that was tested on. [default: built-in simulated data]")
@click.option("--keep-references", is_flag=True, help="Copy the test labels beside the entry, so that all can verify.")
@click.option("--name", "system", help="Enter RUN as other code's predictions, which the options below describe.")
@click.option("--description", help="What the system is, and where its paper or code can be found.")
@click.option("--split", type=choice(SPLIT_NAMES), default="dev", show_default=True)
@click.option("--preset", type=PRESET, default="paper", help="quick if it kept to that budget.")
@click.option("--audio", type=choice(AUDIO_FORMATS), default="foa", show_default=True)
@click.option("--seed", type=click.IntRange(0), default=0, help="Entries that differ only in seed are averaged.")
@click.option("--augmentation", metavar="LIST", callback=_listed, help="With commas, or none. [default: not stated]")
@click.option("--outside-data", metavar="LIST", default="", callback=_listed, help="Other data or pretrained weights.")
@click.option("--ensemble", is_flag=True)
@click.option("--parameters", type=click.IntRange(0))
@click.option("--pred-format", "layout", type=str.lower, metavar="FORMAT", help="As for `score`.")
def submit(runs: tuple[Path, ...], root: Path, data: Path | None, keep_references: bool, **stated: Any) -> None:
    """Enter runs, or other code's predictions, in submissions/ and renew the leaderboard."""
    from seldbench.results import leaderboard, record, submitting

    context = click.get_current_context()
    if any(context.get_parameter_source(name) is not ParameterSource.DEFAULT for name in stated):
        if len(runs) > 1 or record.run_folders(runs[0]):
            raise InputError("A run describes itself. Give runs alone, or describe one folder of predictions.")
        if not all(0 < len((stated[name] or "").strip()) <= most for name, most in _LONGEST.items()):
            raise InputError(
                f"Give the predictions a --name of up to {_LONGEST['system']} characters, and a --description of up "
                f"to {_LONGEST['description']}."
            )
        candidates = [submitting.from_predictions(runs[0], data, **stated)]
    else:
        found = record.find_runs(runs, "For other code's predictions, add --name and --description.")
        candidates = [submitting.from_run(run) for run in found]
    for folder in submitting.submit(candidates, root, data, keep_references):
        click.echo(folder)
    click.echo(f"Renewed {root / leaderboard.FOLDER}.", err=True)
