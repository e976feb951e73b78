"""Option types that several commands share."""

from collections.abc import Iterable
from pathlib import Path

import click

PATH = click.Path(path_type=Path)
MODEL_OPTION = click.option("--model", metavar="FILE.py:NAME", help="The plugin that the run was trained from.")


def choice(names: Iterable[str]) -> click.Choice[str]:
    return click.Choice(list(names), case_sensitive=False)
