import json
from pathlib import Path

import click

from seldbench.cli.options import JSON_OPTION, PATH, choice
from seldbench.splits import AUDIO_FORMATS

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_FORMATS = {"foa": ["foa"], "mic": ["mic"], "both": ["foa", "mic"]}


@click.group()
def data() -> None:
    """Fetch, check or simulate a data set."""


@data.command()
@click.argument("root", metavar="[DIR]", type=PATH, default="tau-nigens-2020")
@click.option("--audio", type=choice([*_FORMATS, "none"]), default="foa", show_default=True, help="none: labels only.")
@click.option("--archives", type=PATH, help="A folder that already holds some of the archives. [default: DIR]")
@click.option("--url", help="A mirror of the archives. [default: Zenodo]")
def fetch(root: Path, audio: str, archives: Path | None, url: str | None) -> None:
    """Download and unpack TAU-NIGENS Spatial Sound Events 2020, by default into tau-nigens-2020/."""
    from seldbench.data import fetching
    from seldbench.progress import say

    say(fetching.LICENCE)
    fetching.fetch(root, _FORMATS.get(audio, []), archives, url or fetching.ZENODO)
    click.echo(f"The data is in {root}. Its archives are no longer needed.")


@data.command()
@click.argument("root", metavar="DIR", type=PATH)
@click.option("--audio", type=choice(AUDIO_FORMATS), help="[default: each that is there]")
@JSON_OPTION
def check(root: Path, audio: str | None, as_json: bool) -> None:
    """Count what a data set holds and list its faults. Exit with 1 if it has any."""
    from seldbench.data.inspection import inspect
    from seldbench.results.data_text import render_inspection

    reports = inspect(root, audio)
    click.echo(json.dumps(reports, indent=1) if as_json else "\n\n".join(map(render_inspection, reports)))
    if any(report["faults"] for report in reports):
        raise SystemExit(1)


@data.command()
@click.argument("root", metavar="DIR", type=PATH)
@click.option("--clips", type=click.IntRange(1, 100_000), default=16, show_default=True, help="In each of six folds.")
@click.option("--eval-clips", type=click.IntRange(1, 100_000), help="In the evaluation set. [default: as --clips]")
@click.option("--seconds", type=click.IntRange(4, 3600), default=60, show_default=True, help="Of each clip.")
@click.option("--rooms", type=click.IntRange(1, 200), default=4, show_default=True, help="In each fold.")
@click.option("--variants", type=click.IntRange(1, 200), default=10, show_default=True, help="Of a class in a fold.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True)
@click.option("--audio", type=choice(_FORMATS), default="foa", show_default=True)
@click.option("--sounds", type=_FOLDER, help="Recorded sounds, in a folder for each class.")
@click.option("--responses", type=_FOLDER, help="Measured first-order room responses (W, Y, Z, X; SN3D).")
@click.option("--noise", type=_FOLDER, help="Recorded background noise.")
@click.option("--groups", type=PATH, help="A CSV with the columns file and group. A group stays in one split.")
def simulate(
    root: Path,
    seconds: int,
    seed: int,
    audio: str,
    sounds: Path | None,
    responses: Path | None,
    noise: Path | None,
    groups: Path | None,
    **sizes: int,
) -> None:
    """Simulate a data set in the TAU-NIGENS 2020 layout. With no options it is the built-in set."""
    from seldbench.data.simulation.corpus import Corpus, write_corpus
    from seldbench.data.simulation.recordings import gather
    from seldbench.events import FRAMES_PER_SECOND
    from seldbench.progress import say

    recordings = gather(sounds, responses, noise, groups, seed) if sounds or responses or noise else None
    for note in recordings.notes() if recordings else ():
        say(note)
    corpus = Corpus(seed=seed, frames=seconds * FRAMES_PER_SECOND, recordings=recordings, **sizes)
    write_corpus(corpus, root, _FORMATS[audio])
    click.echo(f"Simulated {root}")
