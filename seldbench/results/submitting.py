"""Making entries, from our runs and from other code's predictions."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from seldbench import official
from seldbench.data.catalogue import Catalogue
from seldbench.data.clips import labels_fingerprint
from seldbench.data.dataset import open_dataset
from seldbench.errors import InputError
from seldbench.events import Events
from seldbench.label_rows import Reading
from seldbench.layouts import read_written
from seldbench.results import leaderboard
from seldbench.results.archives import write_archive
from seldbench.results.comparison import contest, contestant
from seldbench.results.entries import read_entry, refuse_spraying, write_entry
from seldbench.results.generated import refuse_foreign
from seldbench.results.record import EXTERNAL, PREDICTIONS_FOLDER, Data, Folds, Record, Run, Training, linked
from seldbench.results.verification import SUBMISSIONS, References, check_figures, verify_entries
from seldbench.scoring.inputs import Recording, checked_predictions, matched
from seldbench.scoring.scores import score_events
from seldbench.storage import atomic


@dataclass(frozen=True)
class Candidate:
    source: Path
    record: Record
    predictions: dict[str, Events]


def from_run(run: Run) -> Candidate:
    files = _matched(run.record.recordings, run.folder / PREDICTIONS_FOLDER)
    predictions = read_written([Path(str(path)) for path in files.values()], run.record.rules.classes)
    return Candidate(run.folder, run.record, dict(zip(files, predictions, strict=True)))


def from_predictions(folder: Path, data: Path | None, split: str, layout: str | None, **stated: Any) -> Candidate:
    """`stated` is what the author says of the system, by the names of a record's fields."""
    if data is None:
        from seldbench.data.simulation.corpus import built_in_folder  # brings in scipy

        data = built_in_folder(stated["audio"])
    catalogue = Catalogue(data)
    folds, rules = catalogue.split(split), catalogue.rules
    labels = catalogue.labels(folds.test)
    reading = Reading(rules.classes, catalogue.edition.classes, layout)
    predictions = checked_predictions(_matched(labels, folder), reading, labels)
    refuse_spraying(predictions, folder)
    if official.has_labels(labels, folds.test):
        # The official labels say which data this is, so the audio need not be here.
        described = Data.official_set(labels_fingerprint(labels))
    else:
        dataset = open_dataset(catalogue, folds, stated["audio"])
        described, rules = Data.of(dataset, folds), dataset.rules_for(folds.test)
    training = Training(
        fidelity=EXTERNAL,
        settings={},
        changed={},
        data=described,
        split=split,
        folds=Folds(**asdict(folds)),
        **stated,
    )
    return Candidate(folder, Record.scored(training, rules, score_events(labels, predictions, rules)), predictions)


def submit(candidates: Sequence[Candidate], root: Path, data: Path | None, keep_references: bool) -> list[Path]:
    """Enter all or none, and renew the leaderboard. Returns the entries' folders."""
    refuse_foreign(leaderboard.paths(root))
    references = References(root, data)
    entered = {}
    for verdict in verify_entries(root, references):
        if not verdict.record:
            raise InputError(f"{verdict.folder} does not verify, so the leaderboard cannot be renewed. {verdict.fault}")
        entered[verdict.folder] = verdict.record
    records = [*entered.values(), *(candidate.record for candidate in candidates)]
    places = [(contest(record), contestant(record), record.seed) for record in linked(records)]
    taken = {place: (folder, entered[folder].recordings) for folder, place in zip(entered, places, strict=False)}
    (root / SUBMISSIONS).mkdir(parents=True, exist_ok=True)
    folders, drafts, kept = [], {}, {}
    with TemporaryDirectory(prefix=".", dir=root / SUBMISSIONS) as scratch:
        for index, candidate in enumerate(candidates):
            record, draft = candidate.record, Path(scratch, str(index))
            place = places[len(entered) + index]
            refuse_spraying(candidate.predictions, candidate.source)
            write_entry(draft, record, candidate.predictions)
            entry, public, own = read_entry(draft), references.public(record), references.own(record)
            if (data or keep_references) and not (public or own):
                raise InputError(f"The references of {candidate.source} are not at hand. Give their folder as --data.")
            try:
                check_figures(entry, public or own)
            except InputError as error:
                raise InputError(f"{candidate.source} has been changed. {error} Run it again.") from error
            if keep_references and own and not public:
                kept[references.keep_path(own)] = own
            if place not in taken:
                drafts[draft] = root / SUBMISSIONS / entry.folder_name
                taken[place] = (drafts[draft], record.recordings)
            folder, recordings = taken[place]
            if recordings != record.recordings:
                raise InputError(
                    f"{folder} is this system and seed with other predictions than {candidate.source}. "
                    "Remove it, or give the new entry another seed or name."
                )
            folders.append(folder)
        for path, labels in kept.items():
            with atomic(path) as archive:
                write_archive(archive, labels)
        for draft, folder in drafts.items():
            draft.rename(folder)
    leaderboard.update(root, verify_entries(root, references))
    return folders


def _matched(names: Iterable[str], folder: Path) -> dict[str, Recording]:
    remedy = "Give an empty file for a silent recording, and check --data and --split."
    return matched({name: [] for name in names}, folder, remedy=remedy)[1]
