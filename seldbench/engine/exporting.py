"""A model as ONNX, from waveform to activated outputs, checked against PyTorch."""

import json
import logging
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from seldbench.data.audio import CHANNELS, FRAME_SAMPLES, SAMPLE_RATE
from seldbench.engine.model import Chain, Model
from seldbench.errors import InputError
from seldbench.extras import require_extra
from seldbench.paths import exists
from seldbench.storage import write_whole
from seldbench.systems.recipe import to_frames

_TOLERANCE = 2e-3


class _Whole(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.chain = Chain(model, list(model.stages)[-1])

    def forward(self, audio: Tensor) -> Tensor:
        outputs = self.chain(*(features.extract(audio)[None] for features in self.chain.streams))
        return self.chain.stage.output.activate(outputs)[0]


def export(model: Model, path: Path, seconds: float | None = None) -> float:
    """Of a float32 model on the CPU, for audio of one length. Returns the greatest difference from PyTorch."""
    require_extra("onnx", "Export")
    import onnxruntime

    if exists(path):
        raise InputError(f"{path} exists. Remove it, or choose another --out.")
    whole = _Whole(model).eval()
    if fixed := [type(features).__name__ for features in whole.chain.streams if not features.is_exportable]:
        raise InputError(f"{fixed[0]} features pick bins by their values, which ONNX cannot follow. Use `predict`.")
    stage = whole.chain.stage
    probes = _probes(to_frames(seconds or stage.recipe.chunk_seconds) * FRAME_SAMPLES)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                whole, (probes[0],), input_names=["audio"], output_names=["outputs"], verbose=False
            )
    except torch.onnx.OnnxExporterError as error:
        cause = " ".join(str(error.__cause__).split())[:200]
        raise InputError(f"PyTorch cannot export this model ({cause}). Use `predict`.") from error
    assert program is not None
    facts = {"classes": model.classes, "rate": SAMPLE_RATE, "audio": model.audio, "training_peaks": model.peaks}
    facts |= {"format": type(stage.output).__name__, **stage.output.model_dump(mode="json")}
    program.model.metadata_props["seldbench"] = json.dumps(facts)
    # Its nodes would otherwise carry stack traces, with the paths of this machine.
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()
    content = program.model_proto.SerializeToString()
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    with torch.no_grad():
        gaps = [np.abs(session.run(None, {"audio": each.numpy()})[0] - whole(each).numpy()).max() for each in probes]
    if not np.max(gaps) <= _TOLERANCE:
        raise InputError(
            f"The exported model differs from PyTorch's by {np.max(gaps):.2g}, and was not saved. Use `predict`."
        )
    write_whole(path, content)
    return float(np.max(gaps))


def _probes(samples: int) -> list[Tensor]:
    """Noise from everywhere, bursts from one side, and silence."""
    noise = torch.randn(samples, CHANNELS, generator=torch.Generator().manual_seed(0))
    bursts = (
        noise[:, :1] * (torch.arange(samples)[:, None] // (3 * FRAME_SAMPLES) % 2) * torch.tensor([1, 0.6, 0.3, -0.7])
    )
    return [noise / 20, bursts / 8 + noise.flip(0) / 200, torch.zeros_like(noise)]
