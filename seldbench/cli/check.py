from pathlib import Path

import click

from seldbench.cli.options import PATH


@click.command()
@click.argument("run", type=PATH)
@click.option("--against", type=PATH, metavar="RUN", required=True, help="The baseline. Its result.json is enough.")
@click.option(
    "--tolerance",
    "tolerances",
    multiple=True,
    metavar="[METRIC=]AMOUNT",
    help="How much worse a metric may be, as in LE=3. A bare amount is a share of each one's range. [default: 0.01]",
)
@click.option("--deviations", type=float, help="Allow this many standard deviations of the baseline's runs.")
def check(run: Path, against: Path, tolerances: tuple[str, ...], deviations: float | None) -> None:
    """Print a Markdown summary, and exit with 1 if RUN is worse than the baseline.

    Either may be a folder of runs of one system, which are averaged.
    """
    from seldbench.results import regression, rendering

    outcome = regression.check(run, against, tolerances, deviations)
    click.echo(rendering.markdown(outcome.sheet()).encode())
    if outcome.regressions():
        raise SystemExit(1)
