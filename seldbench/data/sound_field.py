"""Whether sound arrives from where the labels say, and if not, which mix-up of axes or which turn would explain it."""

from collections.abc import Sequence
from itertools import permutations, product

import numpy as np

from seldbench.data.measuring import BIN_HZ, Spectra
from seldbench.events import Events
from seldbench.geometry import CAPSULES, FOA_AXES, Floats, to_vectors

_STRETCH = 30  # frames
_BINS = {"foa": slice(200 // BIN_HZ, 4000 // BIN_HZ), "mic": slice(200 // BIN_HZ, 1500 // BIN_HZ)}
_MIX_UPS = np.array(
    [
        np.eye(3)[list(order)] * np.array(signs)[:, None]
        for order in permutations(range(3))
        for signs in product((1, -1), repeat=3)
    ]
)
_FUMA = np.eye(3)[FOA_AXES]
# A mix-up or turn must explain the labels better by this much, and by this many standard errors.
_LEAST_GAIN, _CERTAINTY = 0.04, 4
_LEAST_ODDS, _LEAST_SCATTER = 9, 0.02
_TURN_HANDICAP = 0.015  # since a turn is fitted, and a mix-up only picked
_LEAST_AGREEMENT, FEWEST_TO_JUDGE = 0.25, 12
# One clip's sources are few, and others may sound beside them. It must fit well, and in more than one direction.
_FEWEST_IN_A_CLIP, _LEAST_FIT, _LEAST_SPREAD, _LEAST_CLIP_GAIN = 5, 0.65, 0.1, 0.07


def evidence(frames: Sequence[int], spectra: Spectra, events: Events, audio: str) -> Floats:
    """The mean outer product of labelled and heard direction, for each 3 s in which some excerpt has a label."""
    at = np.array(frames, int)
    is_near = at[:, None] == events.frame
    rows = is_near.any(0)
    labelled = _unit(is_near[:, rows] @ to_vectors(events.azimuth[rows], events.elevation[rows]))
    bins = spectra[..., _BINS[audio]]
    if audio == "foa":
        flow = (bins[:, :1].conj() * bins[:, [3, 1, 2]]).real
    else:
        # Across a small array, the pressure's gradient leads the pressure by a quarter turn, towards the source.
        flow = np.einsum("ca,ecwb->eawb", CAPSULES.astype(np.float32), (bins.mean(1, keepdims=True).conj() * bins).imag)
    # The root keeps a few loud bins from deciding.
    heard = _unit((flow / np.sqrt(np.sqrt(np.square(flow).sum(1, keepdims=True) + 1e-30))).sum((2, 3), np.float64))
    counts = labelled.any(1) & heard.any(1)
    members = np.unique(at[counts] // _STRETCH)[:, None] == at[counts] // _STRETCH
    shares = members / members.sum(1, keepdims=True)
    return np.einsum("se,ei,ej->sij", shares, labelled[counts], heard[counts])


def agreement(stretches: Floats) -> float | None:
    """The mean cosine between labelled and heard direction."""
    return float(stretches.mean(0).trace()) if len(stretches) else None


def disagreement(stretches: Floats, audio: str) -> str | None:
    """Of many clips: what is wrong and what would mend it. Nothing where all is well, or too little is heard."""
    if len(stretches) < FEWEST_TO_JUDGE:
        return None
    mend, fit, gain = _best_mend(stretches)
    if fit < _LEAST_AGREEMENT:
        return (
            "the sound does not come from the labelled directions, under any order of the axes. Check that the audio "
            f"is in the {audio.upper()} format, and that the labels are its own and in degrees"
        )
    return _explained(mend, audio) if gain >= _LEAST_GAIN else None


def clip_disagreement(stretches: Floats, audio: str, clips: int) -> str | None:
    """Of one clip or a few, among so many `clips` that may be right. Each is a chance for a false alarm."""
    if len(stretches) < _FEWEST_IN_A_CLIP or stretches.mean(0).trace() > 1 - _LEAST_CLIP_GAIN:
        return None
    mend, fit, gain = _best_mend(stretches, np.log(clips))
    is_spread = np.linalg.svdvals(stretches.mean(0))[1] >= _LEAST_SPREAD and _independent(stretches) >= 3
    # What a mend leaves unexplained shows how much a room and other sources can do by chance.
    is_clear = fit >= _LEAST_FIT and gain >= max(_LEAST_CLIP_GAIN, (1 - fit) / 2)
    return _explained(mend, audio) if is_spread and is_clear else None


def _best_mend(stretches: Floats, further_odds: float = 0) -> tuple[Floats, float, float]:
    """The matrix from heard to labelled direction, its agreement, and its gain. A gain that may be chance is 0."""
    mean = stretches.mean(0)
    mends = np.array([*_MIX_UPS, _turn(mean), _turn(mean * [1, -1, 1]) * [1, -1, 1]])
    scores = np.einsum("sij,mij->sm", stretches, mends)
    best = int((scores.mean(0) - _TURN_HANDICAP * (np.arange(len(mends)) >= len(_MIX_UPS))).argmax())
    gains = scores[:, best] - scores[:, 0]
    fit = float(scores[:, best].mean())
    is_steady = gains.mean() >= _CERTAINTY * gains.std(ddof=1) / np.sqrt(len(gains))
    # A mix-up moves some directions far and others hardly, so its gain is also held against what it leaves unexplained.
    log_odds = _independent(stretches) * np.sort(gains)[:-1].mean() / (1 + _LEAST_SCATTER - fit)
    return mends[best], fit, float(gains.mean() * (is_steady or log_odds >= _LEAST_ODDS + further_odds))


def labelled_directions(stretches: Floats) -> Floats:
    """The main one of each, up to its sign."""
    return np.linalg.svd(stretches)[0][..., 0]


def _independent(stretches: Floats) -> int:
    """A source that stays where it is counts once, however long it sounds."""
    return len(np.unique((3 * labelled_directions(stretches)).round(), axis=0))


def _turn(mean: Floats) -> Floats:
    """The best about the upright axis."""
    angle = np.arctan2(mean[1, 0] - mean[0, 1], mean[0, 0] + mean[1, 1])
    return np.array([[np.cos(angle), -np.sin(angle), 0], [np.sin(angle), np.cos(angle), 0], [0, 0, 1]])


def _explained(mend: Floats, audio: str) -> str:
    """Row i of the matrix gives the labels' axis i from the heard ones."""
    start = "the sound field does not agree with the labels:"
    degrees = 5 * round(np.degrees(np.arctan2(mend[1, 0], mend[0, 0])) / 5)
    is_turn = bool(mend[2, 2] == 1 and np.linalg.det(mend) > 0)
    turned = f"they are turned by about {degrees:+.0f} degrees in azimuth from the sound"
    if not np.array_equal(mend, mend.round()):
        if is_turn:
            return f"{start} {turned}. Add {-degrees:+.0f} degrees to their azimuths, or turn the audio"
        return f"{start} they count azimuth the other way round, from {degrees:+.0f} degrees. Mend their azimuths"
    return f"{start} {f'{turned}, or ' * is_turn}{_mix_up(mend, audio)}"


def _mix_up(mix_up: Floats, audio: str) -> str:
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
