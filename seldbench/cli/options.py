"""Options that several commands share."""

from collections.abc import Iterable
from pathlib import Path

import click

PATH = click.Path(path_type=Path)


def choice(names: Iterable[str]) -> click.Choice[str]:
    return click.Choice(list(names), case_sensitive=False)


MODEL_OPTION = click.option("--model", metavar="FILE.py:NAME", help="The plugin that the run was trained from.")
DEVICE_OPTION = click.option("--device", help="A torch device. [default: cuda if there is one, otherwise cpu]")
PRECISION_OPTION = click.option(
    "--precision", type=choice(["float32", "bf16"]), help="[default: bf16 where it is native]"
)
