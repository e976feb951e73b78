from pathlib import Path

import click

from seldbench.cli.options import PATH
from seldbench.errors import InputError
from seldbench.paths import is_folder


@click.command()
@click.argument("root", metavar="[DIR]", type=PATH, default=".")
@click.option("--data", type=PATH, help="A data set whose labels some entries were scored on. It needs no audio.")
@click.option("--update", is_flag=True, help="Write the leaderboard anew, if every entry verifies.")
def verify(root: Path, data: Path | None, update: bool) -> None:
    """Score every entry in DIR/submissions again, and confirm DIR/leaderboard. Exit with 1 on a mismatch."""
    from seldbench.results import leaderboard
    from seldbench.results.display import plain_text
    from seldbench.results.verification import SUBMISSIONS, References, verify_entries

    if not is_folder(root / SUBMISSIONS):
        if not is_folder(root) or root.resolve().name != SUBMISSIONS:
            raise InputError(f"{root} holds no {SUBMISSIONS}/. Give the folder that does, or run `seldbench submit`.")
        root = root.resolve().parent
    verdicts = verify_entries(root, References(root, data))
    for verdict in verdicts:
        state = "FAILED" if verdict.fault else "verified" if verdict.is_rescored else "unverified"
        reason = verdict.fault or ("" if verdict.is_rescored else "Its references are not at hand; see --data.")
        click.echo(plain_text(f"{state:10}  {verdict.folder.name}  {reason}".rstrip()))
    if any(verdict.fault for verdict in verdicts):
        raise SystemExit(1)
    if update:
        leaderboard.update(root, verdicts)
    if fault := leaderboard.mismatch(root, verdicts):
        click.echo(f"{'FAILED':10}  {fault}")
        raise SystemExit(1)
    click.echo(f"{'verified':10}  {root / leaderboard.FOLDER}")
