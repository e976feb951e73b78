"""The `seldbench` command. Each command imports what it needs when it runs, so that `--help` and `score` start fast."""

import io
import sys
from typing import Any

import click

from seldbench.cli.bench import bench
from seldbench.cli.check import check
from seldbench.cli.compare import compare
from seldbench.cli.data import data
from seldbench.cli.export import export
from seldbench.cli.info import info
from seldbench.cli.list import list_systems
from seldbench.cli.predict import predict
from seldbench.cli.report import report
from seldbench.cli.run import run
from seldbench.cli.score import score
from seldbench.cli.submit import submit
from seldbench.cli.verify import verify
from seldbench.errors import InputError, blaming_plugins
from seldbench.version import __version__


class _Refusal(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="surrogateescape")  # a file's name need not be UTF-8
        try:
            with blaming_plugins():
                return super().invoke(ctx)
        except InputError as error:
            raise _Refusal(str(error)) from error
        except BrokenPipeError:
            raise
        except OSError as error:
            raise _Refusal(f"{error}. Check the path, its permissions and the free space.") from error


@click.group(
    cls=_Commands,
    commands=[run, report, predict, export, data, score, compare, bench, check, submit, verify, list_systems, info],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__)
def main() -> None:
    """Train, score and compare sound event localization and detection (SELD) systems.

    Start with `seldbench run msdfnet`, which needs no download.
    """
