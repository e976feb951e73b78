from pathlib import Path
from typing import Any

import click

from seldbench.cli.options import DEVICE_OPTION, MODEL_OPTION, PATH, PRECISION_OPTION, choice

_FORMATS = ("ambix", "fuma", "n3d", "a-format", "mic")


@click.command()
@click.argument("run", type=PATH)
@click.argument("audio", nargs=-1, required=True, type=PATH)
@click.option("--out", type=PATH, required=True, help="The folder for the predictions.")
@click.option("--input-format", type=choice(_FORMATS), help="[default: the model's, if the audio sounds like it]")
@click.option("--check/--no-check", default=True, help="Refuse audio whose channels or rate do not suit the model.")
@click.option("--gain", "gain_db", type=float, metavar="DB", help="[default: to the training level, where far from it]")
@click.option("--events", is_flag=True, help="Also write NAME.events.tsv: class, onset, offset and direction.")
@click.option("--raw", is_flag=True, help="Also write NAME.npy: the outputs before any threshold.")
@click.option("--plot", is_flag=True, help="Also write NAME.png and NAME.pdf: class and x, y, z over time.")
@click.option("--overwrite", is_flag=True, help="Replace files that hold something else.")
@MODEL_OPTION
@DEVICE_OPTION
@PRECISION_OPTION
def predict(
    run: Path,
    audio: tuple[Path, ...],
    out: Path,
    model: str | None,
    device: str | None,
    precision: str | None,
    **options: Any,
) -> None:
    """Write NAME.csv for each recording. RUN is a run's folder or weights file, and AUDIO is files or folders."""
    from seldbench.engine.predicting import find_recordings, write_predictions
    from seldbench.engine.weights import load

    recordings = find_recordings(audio)
    loaded = load(run, model=model, device=device, precision=precision)
    for path in write_predictions(loaded, recordings, out, **options):
        click.echo(path)
