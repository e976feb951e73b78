"""Option types that several commands share."""

from collections.abc import Iterable
from pathlib import Path

import click

PATH = click.Path(path_type=Path)


def choice(names: Iterable[str]) -> click.Choice[str]:
    return click.Choice(list(names), case_sensitive=False)
