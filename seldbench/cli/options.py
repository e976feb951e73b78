"""Options that several commands share."""

from collections.abc import Iterable
from pathlib import Path

import click

from seldbench.errors import InputError
from seldbench.splits import AUDIO_FORMATS

PATH = click.Path(path_type=Path)


def choice(names: Iterable[str]) -> click.Choice[str]:
    return click.Choice(list(names), case_sensitive=False)


def pairs(_: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    if malformed := [each for each in given if "=" not in each]:
        raise InputError(f"{option.opts[0]} {malformed[0]} has no value. Write KEY=VALUE, as in --set steps=100.")
    return dict(each.split("=", 1) for each in given)


PRESET = choice(["paper", "quick"])
JSON_OPTION = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
SYSTEM_AUDIO_OPTION = click.option(
    "--audio", type=choice(AUDIO_FORMATS), help="[default: the first that the system hears]"
)
FIGURES_OPTION = click.option("--figures", type=PATH, metavar="DIR", help="Save the charts there, as PNG and PDF.")
SET_OPTION = click.option(
    "--set", "settings", multiple=True, callback=pairs, metavar="KEY=VALUE", help="Change a setting that `info` lists."
)
COMPILE_OPTION = click.option(
    "--compile/--no-compile", default=None, help="Compile the training step. [default: for long runs on CUDA]"
)
MODEL_OPTION = click.option("--model", metavar="FILE.py:NAME", help="The plugin that the run was trained from.")
DEVICE_OPTION = click.option("--device", help="A torch device. [default: cuda if there is one, otherwise cpu]")
PRECISION_OPTION = click.option(
    "--precision", type=choice(["float32", "bf16"]), help="[default: bf16 where it is native]"
)
