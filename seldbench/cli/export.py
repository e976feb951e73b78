from pathlib import Path

import click

from seldbench.cli.options import MODEL_OPTION, PATH


@click.command()
@click.argument("run", type=PATH)
@click.option("--out", type=PATH, help="[default: model.onnx, beside the weights]")
@click.option("--seconds", type=click.FloatRange(0.1, 60), help="The input's length. [default: a training chunk's]")
@MODEL_OPTION
def export(run: Path, out: Path | None, seconds: float | None, model: str | None) -> None:
    """Write a run's model as ONNX, from waveform to outputs, and check it against PyTorch."""
    from seldbench.engine import exporting, weights

    path = out or weights.weights_file(run).with_name("model.onnx")
    gap = exporting.export(weights.load(run, model=model, device="cpu", precision="float32"), path, seconds)
    click.echo(f"Wrote {path}. On test signals it is within {gap:.1e} of PyTorch.")
