"""Whether sound arrives from where the labels say, and if not, which mix-up of axes would explain it."""

from collections.abc import Sequence
from itertools import permutations, product

import numpy as np

from seldbench.data.audio import CHANNELS, FRAME_SAMPLES, Samples
from seldbench.events import FRAMES_PER_SECOND, Events
from seldbench.geometry import CAPSULES, FOA_AXES, Floats, to_vectors

_EVERY = 5  # frames
_BINS = {
    "foa": slice(200 // FRAMES_PER_SECOND, 4000 // FRAMES_PER_SECOND),
    "mic": slice(200 // FRAMES_PER_SECOND, 1500 // FRAMES_PER_SECOND),
}
_TAPER = np.hanning(FRAME_SAMPLES).astype(np.float32)[:, None]
_MIX_UPS = np.array(
    [
        np.eye(3)[list(order)] * np.array(signs)[:, None]
        for order in permutations(range(3))
        for signs in product((1, -1), repeat=3)
    ]
)
_FUMA = np.eye(3)[FOA_AXES]
# A mix-up must explain the labels better by this much, and by this many standard errors.
_LEAST_GAIN, _CERTAINTY = 0.05, 4
_LEAST_AGREEMENT, _FEWEST_TO_JUDGE = 0.25, 12


def evidence(samples: Samples, first_frame: int, events: Events, audio: str) -> Floats | None:
    """The mean outer product of labelled and heard direction in a block of audio, where it has labelled sound."""
    frames = len(samples) // FRAME_SAMPLES
    near = events[(events.frame >= first_frame) & (events.frame < first_frame + frames)]
    labelled = np.zeros((frames, 3))
    np.add.at(labelled, near.frame - first_frame, to_vectors(near.azimuth, near.elevation))
    picked = np.flatnonzero(labelled.any(1))[::_EVERY]
    segments = samples[: frames * FRAME_SAMPLES].reshape(frames, FRAME_SAMPLES, CHANNELS)[picked]
    spectra = np.fft.rfft(segments * _TAPER, axis=1)[:, _BINS[audio]].astype(np.complex128)
    if audio == "foa":
        flow = (spectra[..., :1].conj() * spectra[..., 1:]).real @ _FUMA
    else:
        # Across a small array, the pressure's gradient leads the pressure by a quarter turn, towards the source.
        flow = (spectra.mean(-1, keepdims=True).conj() * (spectra @ CAPSULES)).imag
    # The root keeps a few loud bins from deciding.
    heard = _unit((_unit(flow) * np.linalg.norm(flow, axis=-1, keepdims=True) ** 0.5).sum(1))
    sounding = np.count_nonzero(heard.any(1))
    return _unit(labelled[picked]).T @ heard / sounding if sounding else None


def agreement(blocks: Sequence[Floats]) -> float | None:
    """The mean cosine between labelled and heard direction."""
    return float(np.trace(np.mean(blocks, axis=0))) if len(blocks) else None


def disagreement(blocks: Sequence[Floats], audio: str) -> str | None:
    """What is wrong and what would mend it. Nothing where all is well, or too little is heard to tell."""
    if len(blocks) < _FEWEST_TO_JUDGE:
        return None
    scores = np.einsum("bij,mij->bm", np.array(blocks), _MIX_UPS)
    best = int(scores.mean(0).argmax())
    gains = scores[:, best] - scores[:, 0]
    if scores[:, best].mean() < _LEAST_AGREEMENT:
        return (
            "the sound does not come from the labelled directions, under any order of the axes. Check that the audio "
            f"is in the {audio.upper()} format, and that the labels are its own and in degrees"
        )
    if gains.mean() < max(_LEAST_GAIN, _CERTAINTY * gains.std(ddof=1) / np.sqrt(len(gains))):
        return None
    return f"the sound field does not agree with the labels: {_explained(_MIX_UPS[best], audio)}"


def _explained(mix_up: Floats, audio: str) -> str:
    """Row i of the matrix picks the heard axis that is the labels' axis i."""
    if audio == "foa" and np.array_equal(mix_up, _FUMA):
        return "the channels are in FuMa order (W, X, Y, Z). Reorder them to W, Y, Z, X, and raise W by 3 dB"
    sources, signs = np.abs(mix_up).argmax(1), mix_up.sum(1)
    moved = ["XYZ"[axis] for axis in range(3) if sources[axis] != axis]
    faults = [f"{' and '.join(moved)} are {'swapped' if len(moved) == 2 else 'out of order'}"] * bool(moved)
    faults += [f"{'XYZ'[axis]} is negated" for axis in range(3) if signs[axis] < 0]
    if audio == "mic":
        return f"{', and '.join(faults)}. Check the order of the capsules, and the labels' axes"
    channels = [f"{'-' * int(signs[axis] < 0)}{FOA_AXES.index(sources[axis]) + 2}" for axis in FOA_AXES]
    return (
        f"{', and '.join(faults)}. Save the channels as 1, {', '.join(channels)}, or mend the labels if the fault is "
        "theirs"
    )


def _unit(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-300)
