"""Scoring files and folders."""

from fnmatch import fnmatchcase
from os import PathLike
from pathlib import Path

from seldbench.errors import InputError, some_of, unknown_name
from seldbench.events import MAX_FRAMES
from seldbench.layouts import read_events
from seldbench.scoring.scores import PROTOCOL, Score, score_events
from seldbench.storage import files_by_name

MAX_CLASSES = 10_000


def score(
    reference: str | PathLike[str],
    prediction: str | PathLike[str],
    *,
    protocol: str = PROTOCOL,
    classes: int = 14,
    frames: int | None = None,
    ref_format: str | None = None,
    pred_format: str | None = None,
    only: str = "*",
) -> Score:
    """Score a folder of DCASE CSV predictions against a folder of references, or one file against another.

    `only` is a pattern such as "fold1_*" that picks the recordings to score. Each needs a file on both sides.
    """
    if protocol.lower() != PROTOCOL:
        raise unknown_name("protocol", protocol, [PROTOCOL])
    if not 1 <= classes <= MAX_CLASSES:
        raise InputError(f"The number of classes must be from 1 to {MAX_CLASSES}, not {classes}.")
    if frames is not None and not 1 <= frames <= MAX_FRAMES:
        raise InputError(f"The number of frames must be from 1 to {MAX_FRAMES}, not {frames}.")
    reference_files, prediction_files = _matching_files(Path(reference), Path(prediction), only)
    names = [path.stem for path in reference_files]
    references = dict(zip(names, read_events(reference_files, classes, ref_format), strict=True))
    predictions = dict(zip(names, read_events(prediction_files, classes, pred_format), strict=True))
    return score_events(references, predictions, classes, frames)


def _matching_files(reference: Path, prediction: Path, only: str) -> tuple[list[Path], list[Path]]:
    if reference.is_file() and prediction.is_file():
        return [reference], [prediction]
    references, predictions = _csv_files(reference, only), _csv_files(prediction, only)
    if unmatched := [path for name, path in predictions.items() if name not in references]:
        raise InputError(
            f"{reference} has no reference for {some_of(unmatched)}. A prediction needs its reference's file name."
        )
    if missing := [path.name for name, path in references.items() if name not in predictions]:
        raise InputError(
            f"{prediction} has no prediction for {some_of(missing)}. Write an empty file for a silent recording, "
            "or pick the recordings to score, as in --only 'fold1_*'."
        )
    return list(references.values()), [predictions[name] for name in references]


def _csv_files(path: Path, only: str) -> dict[str, Path]:
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a CSV file or a folder of them.")
    found = files_by_name(path, ".csv") if path.is_dir() else {path.stem.lower(): path}
    pattern = only.lower().removesuffix(".csv")
    picked = {name: file for name, file in found.items() if fnmatchcase(name, pattern)}
    if not picked:
        raise InputError(f"{path} holds no file named {pattern}.csv. Check the path.")
    return picked
