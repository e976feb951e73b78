"""What is wrong with the sound of a data set's clips: alone, beside their labels, and beside the training audio."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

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
    """By the folds' titles. Each is judged alone, since only some may be wrong; all together; and each clip."""
    clips, places = [clip for each in folds.values() for clip in each], defaultdict(list)
    faults = {clip: fault for clip in clips if (fault := _own_fault(clip))}
    left = {title: [clip for clip in each if clip not in faults] for title, each in folds.items()}
    for title, each in list(left.items()):
        # Where most of a fold is right, its wrong clips are named below.
        if (fault := _common_fault(each, audio)) and 2 * len(_suspects(each, _GOOD_AGREEMENT)) >= len(each):
            places[fault].append(title)
            del left[title]
    rest = [clip for each in left.values() for clip in each]
    if not places and (fault := _common_fault(rest, audio)) and 2 * len(_suspects(rest, _GOOD_AGREEMENT)) >= len(rest):
        places[fault], rest = ["all folds"], []
    for clip, fault in (faults | _odd_ones(rest, audio)).items():
        places[fault].append(clip.audio.name)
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
    labelled = len(np.unique(clip.events.frame))
    if clip.sound.silent_frames >= max(_FEWEST_SILENT_FRAMES, labelled / 2):
        return "the audio is silent where the labels have events. Restore it"
    return clip.sound.broken_channel and f"the audio {clip.sound.broken_channel}. Restore or remove it"


def _common_fault(clips: Sequence[Clip], audio: str) -> str | None:
    evidence, found = evidence_of(clips), usual_format(clips)
    fault, is_judged = sound_field.disagreement(evidence, audio), len(evidence) >= sound_field.FEWEST_TO_JUDGE
    # N3D's directions are right, and a model learns its gains as well as any.
    is_other = Profile("n3d" if found == "n3d" else None).is_unlike(found, audio)
    agrees = (sound_field.agreement(evidence) or 0) >= _POOR_AGREEMENT
    if found and is_other and (fault or not (is_judged and agrees)) and (fault or (_are_enough(clips) and not agrees)):
        return _as_format(found, audio, fault)
    return fault


def _odd_ones(clips: Sequence[Clip], audio: str) -> dict[Clip, str]:
    found = {clip: fault for clip in clips if (fault := sound_field.clip_disagreement(clip.sound.evidence, audio))}
    # Short clips say too little alone.
    suspects = [clip for clip in _suspects(clips, _POOR_AGREEMENT) if clip not in found]
    if fault := sound_field.clip_disagreement(evidence_of(suspects), audio):
        found |= dict.fromkeys(suspects, fault)
    usual = Profile(usual_format(clips))
    is_uniform = sum(clip.sound.likely_format == usual.sounds_like for clip in clips) >= 0.75 * len(clips)
    is_precise = 2 * len(_suspects(clips, _GOOD_AGREEMENT)) < len(clips)
    for clip in clips:
        likely, evidence = clip.sound.likely_format, clip.sound.evidence
        is_doubted = clip in found or clip in suspects
        if likely and usual.is_unlike(likely, audio) and (clip in found or _are_enough([clip])):
            if is_doubted or is_uniform:
                found[clip] = _as_format(likely, audio, found.get(clip))
        elif is_precise and clip not in found and _is_unrelated(evidence):
            found[clip] = "the sound does not come from the labelled directions. Check that the labels are its own"
    return found


def _is_unrelated(evidence: Floats) -> bool:
    """With labels in many directions. An unlabelled source can drown out a few."""
    if len(evidence) < sound_field.FEWEST_TO_JUDGE or evidence.mean(0).trace() >= _NO_AGREEMENT:
        return False
    labelled = np.linalg.svd(evidence)[0][..., 0]
    return bool(np.linalg.eigvalsh(labelled.T @ labelled / len(labelled))[1] > 0.2)


def _as_format(found: str, audio: str, fault: str | None) -> str:
    if found == "fuma" and fault and "FuMa" in fault:
        return fault
    wanted = DESCRIPTIONS["ambix" if audio == "foa" else "mic"]
    if found == "ambix" and audio == "foa":
        wanted = "the other clips' format"
    return f"the audio sounds like {DESCRIPTIONS[found]}. Convert it to {wanted}"


def _suspects(clips: Sequence[Clip], least: float) -> list[Clip]:
    return [clip for clip in clips if len(clip.sound.evidence) and clip.sound.evidence.mean(0).trace() < least]


def _are_enough(clips: Sequence[Clip]) -> bool:
    return len(clips) >= _FEWEST_CLIPS or sum(clip.frames for clip in clips) >= _LEAST_FRAMES
