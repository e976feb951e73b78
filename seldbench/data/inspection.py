"""What `seldbench data check` reports."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from seldbench import official
from seldbench.data import sound_field
from seldbench.data.catalogue import Catalogue
from seldbench.data.channels import VARIED_SECONDS
from seldbench.data.clips import Clip
from seldbench.data.dataset import Dataset, survey
from seldbench.data.description import DESCRIPTION_FILE
from seldbench.data.judging import evidence_of
from seldbench.data.profiles import usual_format
from seldbench.errors import InputError, some_of
from seldbench.events import FRAMES_PER_SECOND
from seldbench.splits import EVALUATION


def inspect(root: Path, audio: str | None = None) -> list[dict[str, Any]]:
    """A report for one audio format, or for each that is there."""
    catalogue = Catalogue(root)
    present = dict.fromkeys(each for fold in catalogue.edition.folds for each in catalogue.audio_formats(fold))
    if not present:
        raise InputError(f"{root} holds no audio. Unpack foa_dev or mic_dev there.")
    return [_report(catalogue, each) for each in ([audio] if audio else present)]


def _report(catalogue: Catalogue, audio: str) -> dict[str, Any]:
    edition = catalogue.edition
    folds = [fold for fold in edition.folds if audio in catalogue.audio_formats(fold)] or edition.folds
    dataset, faults = survey(catalogue, folds, audio)
    split = catalogue.split("dev")
    roles = {"training": split.train, "validation": split.validation, "test": split.test, "evaluation": (EVALUATION,)}
    parts = {role: clips for role, each in roles.items() if (clips := dataset.folds(each))}
    checksums = {clip.name: clip.audio_digest for clip in dataset.clips} if audio == "foa" else None
    faults += dataset.misleading(parts)
    differences = official.differences(dataset.labels(folds), checksums, folds)
    faults += [f"{catalogue.root} differs from {official.NAME}; {each}. Unpack it again." for each in differences]
    evidence = evidence_of(dataset.clips)
    return {
        "layout": edition.title,
        "audio": audio,
        "protocol": edition.protocol,
        "official": dataset.is_official(folds),
        "simulated": dataset.simulated,
        "agreement": sound_field.agreement(evidence),
        "judged": dataset.is_judged and len(evidence) >= sound_field.FEWEST_TO_JUDGE,
        "notes": list(_notes(dataset)),
        "parts": {role: _counts(clips, dataset.classes) for role, clips in parts.items()},
        "faults": faults,
    }


def _notes(dataset: Dataset) -> Iterator[str]:
    """What is no fault, but may be news."""
    if not dataset.is_judged:
        yield f"The sound is not checked, as {DESCRIPTION_FILE} asks."
    if dataset.audio == "foa" and usual_format(dataset.clips) == "n3d":
        yield "The audio sounds like N3D. A model learns that as well, and then expects it."
    elif dataset.audio == "foa" and (loud := [clip.name for clip in dataset.clips if _is_long_n3d(clip)]):
        yield f"{some_of(loud)} may have N3D gains, unlike the other clips. Some rooms sound so too."
    if late := [clip.name for clip in dataset.clips if clip.events.frame.max(initial=0) > clip.frames]:
        yield f"A few label rows of {some_of(late)} lie past the audio's end. They are scored, but not trained on."


def _is_long_n3d(clip: Clip) -> bool:
    return clip.sound.likely_format == "n3d" and clip.frames >= VARIED_SECONDS * FRAMES_PER_SECOND


def _counts(clips: Sequence[Clip], classes: Sequence[str]) -> dict[str, Any]:
    rows = np.bincount(np.concatenate([clip.events.label for clip in clips]), minlength=len(classes))
    overlap: Counter[int] = Counter()
    for clip in (clip for clip in clips if clip.is_labelled):
        overlap.update(np.bincount(clip.events.frame, minlength=clip.frames).tolist())
    return {
        "clips": len(clips),
        "labelled": sum(clip.is_labelled for clip in clips),
        "minutes": sum(clip.frames for clip in clips) / FRAMES_PER_SECOND / 60,
        "rows_by_class": dict(zip(classes, rows.tolist(), strict=True)),
        "frames_by_overlap": dict(sorted(overlap.items())),
    }
