"""What is wrong with the sound of a data set's clips: alone, beside their labels, and beside the training audio."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from seldbench.data import sound_field
from seldbench.data.clips import Clip
from seldbench.data.conventions import DESCRIPTIONS
from seldbench.data.profiles import Profile, usual_format
from seldbench.errors import some_of
from seldbench.geometry import Floats

_FEWEST_SILENT_FRAMES = 10
_FEWEST_CLIPS, _LEAST_FRAMES = 3, 150  # for a format to be judged with no help from labels
_GOOD_AGREEMENT, _POOR_AGREEMENT, _NO_AGREEMENT = 0.8, 0.6, 0.25


def evidence_of(clips: Sequence[Clip]) -> Floats:
    return np.concatenate([np.empty((0, 3, 3)), *(clip.sound.evidence for clip in clips)])


def sound_faults(folds: Mapping[str, Sequence[Clip]], audio: str) -> list[str]:
    """By the folds' titles. Each clip is judged; each fold, since a clip may say too little; and all of them."""
    clips = [clip for each in folds.values() for clip in each]
    places: dict[str, list[str]] = defaultdict(list)
    broken = {clip: fault for clip in clips if (fault := _own_fault(clip))}
    odd = _odd_ones([clip for clip in clips if clip not in broken], audio)
    for title, each in (*folds.items(), ("all folds", clips)):
        whole = [clip for clip in each if clip not in broken]
        if (each is clips and places) or not (fault := _common_fault(whole, audio)):
            continue
        # A few wrong clips do not speak for the rest.
        others = [clip for clip in whole if clip not in odd]
        if 3 * len(others) <= len(whole) or len(others) == len(whole) or _common_fault(others, audio):
            places[fault].append(title)
            odd = {clip: odd[clip] for clip in odd.keys() - whole}
    for clip in (clip for clip in clips if clip in broken or clip in odd):
        places[broken.get(clip) or odd[clip]].append(clip.audio.name)
    return [f"{some_of(each, 7)}: {fault}" for fault, each in places.items()]


def unlike_training(clips: Sequence[Clip], profile: Profile, audio: str) -> Iterator[str]:
    """Of the clips that a model is judged on."""
    narrow = [clip for clip in clips if profile.missing_band(clip.rate)]
    if narrow:
        yield (
            f"{some_of(clip.audio for clip in narrow)} {profile.missing_band(narrow[0].rate)}. Give audio of a higher "
            "rate, or train on audio of this one"
        )
    found = usual_format(clips)
    if found and _are_enough(clips) and profile.is_unlike(found, audio):
        yield (
            f"{some_of(clip.audio for clip in clips)} sound like {DESCRIPTIONS[found]}, and the training audio does "
            "not. Convert one to the other's format"
        )


def _own_fault(clip: Clip) -> str | None:
    silent = clip.sound.silent_frames
    if silent >= _FEWEST_SILENT_FRAMES and 2 * silent >= len(np.unique(clip.events.frame)):
        return "the audio is silent where the labels have events. Restore it"
    return clip.sound.broken_channel and f"the audio {clip.sound.broken_channel}. Restore or remove it"


def _common_fault(clips: Sequence[Clip], audio: str) -> str | None:
    evidence, found = evidence_of(clips), usual_format(clips)
    fault = sound_field.disagreement(evidence, audio)
    is_in_doubt = fault or (_are_enough(clips) and (sound_field.agreement(evidence) or 0) < _POOR_AGREEMENT)
    return _as_format(found, audio, fault) if found and is_in_doubt and _misleads(found, audio) else fault


def _odd_ones(clips: Sequence[Clip], audio: str) -> dict[Clip, str]:
    judged = partial(sound_field.clip_disagreement, audio=audio, clips=len(clips))
    found = {clip: fault for clip in clips if (fault := judged(clip.sound.evidence))}
    suspects = _suspects(clips, _POOR_AGREEMENT)
    # Short clips say too little alone.
    if fault := judged(evidence_of(rest := [clip for clip in suspects if clip not in found])):
        found |= dict.fromkeys(rest, fault)
    is_precise, doubted = 2 * len(_suspects(clips, _GOOD_AGREEMENT)) < len(clips), set(suspects)
    for clip in clips:
        likely = clip.sound.likely_format
        is_in_doubt = clip in found or (_are_enough([clip]) and (clip in doubted or not clip.is_labelled))
        if likely and is_in_doubt and _misleads(likely, audio):
            found[clip] = _as_format(likely, audio, found.get(clip))
        elif is_precise and clip not in found and _is_unrelated(clip.sound.evidence):
            found[clip] = "the sound does not come from the labelled directions. Check that the labels are its own"
    return found


def _misleads(likely_format: str, audio: str) -> bool:
    """N3D's directions are right, and a model learns its gains as well as any."""
    return Profile().is_unlike(likely_format, audio) and (likely_format != "n3d" or audio != "foa")


def _is_unrelated(evidence: Floats) -> bool:
    """With labels in many directions. An unlabelled source can drown out a few."""
    if len(evidence) < sound_field.FEWEST_TO_JUDGE or evidence.mean(0).trace() >= _NO_AGREEMENT:
        return False
    labelled = sound_field.labelled_directions(evidence)
    return bool(np.linalg.eigvalsh(labelled.T @ labelled / len(labelled))[1] > 0.2)


def _as_format(found: str, audio: str, fault: str | None) -> str:
    if found == "fuma" and fault and "FuMa" in fault:
        return fault
    wanted = DESCRIPTIONS["ambix" if audio == "foa" else "mic"]
    return f"the audio sounds like {DESCRIPTIONS[found]}. Convert it to {wanted}"


def _suspects(clips: Sequence[Clip], least: float) -> list[Clip]:
    return [clip for clip in clips if len(clip.sound.evidence) and clip.sound.evidence.mean(0).trace() < least]


def _are_enough(clips: Sequence[Clip]) -> bool:
    return len(clips) >= _FEWEST_CLIPS or sum(clip.frames for clip in clips) >= _LEAST_FRAMES
