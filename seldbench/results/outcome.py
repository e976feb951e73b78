"""What a run or an entry predicted, beside the references that it was scored on."""

from dataclasses import dataclass
from pathlib import Path

from seldbench.errors import InputError
from seldbench.layouts import read_written
from seldbench.paths import exists, files_by_name, plain_name
from seldbench.results.entries import PREDICTIONS_ARCHIVE, read_entry
from seldbench.results.record import PREDICTIONS_FOLDER, REFERENCES_FILE, Run
from seldbench.results.verification import Labels, References, check_score, read_references
from seldbench.scoring.scores import Score, score_events


@dataclass(frozen=True)
class Outcome:
    """Test audio without labels has no references and no score."""

    predictions: Labels
    references: Labels
    score: Score | None


def is_entry(run: Run) -> bool:
    return exists(run.folder / PREDICTIONS_ARCHIVE)


def read_outcome(run: Run, data: Path | None) -> Outcome:
    predictions = read_entry(run.folder).predictions if is_entry(run) else _predictions(run)
    if not run.metrics:
        return Outcome(predictions, {}, None)
    references = _references(run, data)
    try:
        if missing := references.keys() - predictions.keys():
            raise InputError(f"It has no prediction for {min(missing)}.")
        check_score(run.record, score := score_events(references, predictions, run.record.rules))
    except InputError as error:
        raise InputError(f"{run.folder} has been changed. {error} Restore it.") from error
    return Outcome({name: predictions[name] for name in references}, references, score)


def _predictions(run: Run) -> Labels:
    files = list(files_by_name(run.folder / PREDICTIONS_FOLDER, ".csv").values())
    if not files:
        raise InputError(f"{run.folder} has no {PREDICTIONS_FOLDER}/, which a report needs. Give a whole run.")
    return dict(
        zip((plain_name(path.stem) for path in files), read_written(files, run.record.rules.classes), strict=True)
    )


def _references(run: Run, data: Path | None) -> Labels:
    if exists(own := run.folder / REFERENCES_FILE):
        return read_references(own, run.record, "Restore it, or remove it and give --data.")
    elsewhere = References(run.folder.resolve().parent.parent, data)
    if found := elsewhere.own(run.record) or elsewhere.public(run.record):
        return found
    raise InputError(f"The test labels of {run.folder} are not at hand. Give their data set as --data.")
