"""What `seldbench data check` reports."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from seldbench.data import official, sound_field
from seldbench.data.catalogue import Catalogue
from seldbench.data.clips import Clip
from seldbench.data.dataset import shared_audio, survey
from seldbench.data.splits import EVALUATION
from seldbench.errors import InputError
from seldbench.events import FRAMES_PER_SECOND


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
    faults += shared_audio(parts)
    differences = official.differences(dataset.labels(folds), checksums, folds)
    faults += [f"{catalogue.root} differs from {official.NAME}; {each}. Unpack it again." for each in differences]
    return {
        "layout": edition.title,
        "audio": audio,
        "protocol": edition.protocol,
        "official": dataset.is_official(folds),
        "simulated": dataset.simulated,
        "agreement": sound_field.agreement([each for clip in dataset.clips for each in clip.evidence]),
        "parts": {role: _counts(clips, dataset.classes) for role, clips in parts.items()},
        "faults": faults,
    }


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
