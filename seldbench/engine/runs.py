"""A run from end to end: data, training, prediction, score and record."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

from seldbench.data.catalogue import Catalogue
from seldbench.data.clips import refuse_leak
from seldbench.data.dataset import Dataset, open_dataset
from seldbench.data.description import DESCRIPTION_FILE
from seldbench.data.splits import Split
from seldbench.engine import weights as weights_io
from seldbench.engine.environment import describe_environment
from seldbench.engine.fitting import Fitting, feature_source
from seldbench.engine.hardware import Hardware, choose_hardware, keep_freed_memory
from seldbench.engine.jobs import Job, Request, plan
from seldbench.engine.model import Model, parameter_count
from seldbench.engine.resuming import workplace
from seldbench.engine.starts import read_start
from seldbench.engine.timings import Timings
from seldbench.engine.weights import Provenance
from seldbench.errors import InputError, some_of
from seldbench.layouts import write_events
from seldbench.progress import say, tracked
from seldbench.results import record as records
from seldbench.results.display import marked_name
from seldbench.results.record import Data, Folds, History, Origin, Record, Run, Training
from seldbench.scoring.scores import score_events
from seldbench.storage import digest, file_digest
from seldbench.systems.overrides import describe

PathName = str | PathLike[str]


def run(
    model: str,
    *,
    data: PathName | None = None,
    preset: str | None = None,
    split: str | None = None,
    audio: str | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    weights: PathName | None = None,
    scaler: PathName | None = None,
    init: PathName | None = None,
    pretrained: PathName | None = None,
    extra: Sequence[PathName] = (),
    device: str | None = None,
    precision: str | None = None,
    out: PathName = "runs",
) -> Run:
    """Train a system, or load `weights`, and score it on the split's test data. A finished run is reused.

    Without `data`, the built-in simulated set and the quick preset are used; with it, the paper preset.
    """
    given = {"data": data, "weights": weights, "scaler": scaler, "init": init, "pretrained": pretrained}
    paths = {name: Path(path).expanduser() for name, path in given.items() if path is not None}
    extras = [Path(path).expanduser() for path in ([extra] if isinstance(extra, str | PathLike) else extra)]
    request = Request(preset=preset, split=split, audio=audio, settings=settings or {}, extra=extras, **paths)
    hardware = choose_hardware(device, precision)
    return run_jobs(plan([model], [seed], request), request, hardware, Path(out))[0]


def run_jobs(jobs: Sequence[Job], request: Request, hardware: Hardware, out: Path) -> list[Run]:
    """Run jobs of one split and audio format in turn."""
    out.mkdir(parents=True, exist_ok=True)
    keep_freed_memory()
    first = jobs[0]
    split = Split((), (), first.folds.test) if first.weights else first.folds
    if request.data is None:
        from seldbench.data.simulation.corpus import open_built_in  # brings in scipy

        say(f"No --data given: using the built-in simulated data and the {first.preset} preset.")
        dataset = open_built_in(split, first.audio, request.extra)
    else:
        dataset = open_dataset(Catalogue(request.data), split, first.audio, request.extra)
    if not dataset.labels(split.test):
        say("The test audio has no labels, so there will be predictions and no score.")
    return [_Runner(job, dataset, hardware).run(out) for job in jobs]


class _Runner:
    def __init__(self, job: Job, dataset: Dataset, hardware: Hardware) -> None:
        self.job, self.dataset, self.hardware = job, dataset, hardware
        self.split = job.folds
        self.test = dataset.folds(self.split.test)
        trained_on = weights_io.read_provenance(job.weights).training.data if job.weights else None
        self.data = Data.of(dataset, self.split, trained_on)
        self.start = read_start(job, self.data, dataset.classes)
        self.environment = describe_environment(hardware, job.system.code)
        self.extras = {fold: f"{name} ({dataset.fingerprint([fold])})" for fold, name in dataset.extras.items()}
        self.context = digest(
            [
                self.data.training_fingerprint,
                self.extras,
                dataset.classes,
                dataset.rules.signature,
                job.audio,
                job.seed,
            ],
            [self.environment.code, self.environment.device, hardware.precision],
        )
        self.timings = Timings()

    def run(self, out: Path) -> Run:
        folder = out / self._folder_name()
        if folder.exists():
            say(f"Reusing the finished run in {folder}. Remove that folder to run it again.")
        else:
            refuse_leak(self.test, self._heard_before(), self.job.weights or self.job.init)
            with workplace(folder) as work:
                if not folder.exists():  # unless another process has just made it
                    self._make(folder, work)
        return records.read_run(folder)

    def _heard_before(self) -> tuple[str, ...]:
        return weights_io.read_provenance(self.job.weights).heard if self.job.weights else self.start.heard

    def _make(self, folder: Path, work: Path) -> None:
        job, hardware, draft = self.job, self.hardware, work / ".draft"
        name = marked_name(job.system.name, job.system.fidelity)
        say(
            f"{name}, {job.preset} preset, {job.audio.upper()}, {job.split} split, seed {job.seed}, "
            f"on {hardware.name} ({hardware.device}, {hardware.precision})"
        )
        (draft / records.PREDICTIONS_FOLDER).mkdir(parents=True)
        with hardware.seeded(job.seed):
            model, provenance = self._load(job.weights) if job.weights else self._train(work, draft)
            weights_io.save(model, provenance, draft / records.WEIGHTS_FILE)
            records.write_json(draft / records.RECORD_FILE, self._test(model, provenance.training, draft))
        draft.rename(folder)

    def _load(self, path: Path) -> tuple[Model, Provenance]:
        provenance = weights_io.read_provenance(path)
        if provenance.classes != self.dataset.classes:
            raise InputError(
                f"{path} knows the classes {some_of(provenance.classes)}, but the data has others: "
                f"{some_of(self.dataset.classes)}. Fine-tune it with --init, or mend the data's {DESCRIPTION_FILE}."
            )
        return weights_io.read_model(path, self.job.system, self.hardware), provenance

    def _train(self, work: Path, draft: Path) -> tuple[Model, Provenance]:
        job, start, training = self.job, self.start, self.dataset.training(self.split)
        heard = {mark for clip in (*training, *self.dataset.folds(self.split.validation)) for mark in clip.marks}
        fitting = Fitting(job, self.dataset, self.hardware, start, self.context, self.timings)
        records.write_json(draft / records.HISTORY_FILE, History(stages=fitting.run(work)))
        settings, preset = describe(job.stages), describe(job.system.stages(job.preset, job.audio))
        augmentation = [name for stage in job.stages for name in stage.augmentation.names()]
        is_known = augmentation or start.augmentation is not None
        facts = Training(
            system=job.system.name,
            fidelity=job.system.fidelity,
            preset=job.preset,
            settings=settings,
            changed={key: value for key, value in settings.items() if value != preset[key]},
            seed=job.seed,
            data=self.data,
            split=job.split,
            folds=Folds(**asdict(self.split)),
            audio=job.audio,
            augmentation=tuple(dict.fromkeys([*(start.augmentation or ()), *augmentation])) if is_known else None,
            outside_data=(*start.outside_data, *self.extras.values()),
            started_from=start.started_from,
            parameters=parameter_count(fitting.model),
        )
        peaks = sorted(clip.peak for clip in training if clip.peak)
        provenance = Provenance(
            training=facts,
            classes=self.dataset.classes,
            heard=tuple(sorted(heard.union(start.heard))),
            peaks=(peaks[0], peaks[len(peaks) // 2], peaks[-1]) if peaks else None,
        )
        return fitting.model, provenance

    def _test(self, model: Model, trained: Training, draft: Path) -> Record:
        with self.timings.of("prediction"):
            outputs = {
                clip.name: model.outputs(feature_source(self.job, self.hardware, clip))
                for clip in tracked("Predicting", self.test)
            }
            predictions = {name: model.decode(each[self.job.stages[-1].name]) for name, each in outputs.items()}
            for name, events in predictions.items():
                write_events(draft / records.PREDICTIONS_FOLDER / f"{name}.csv", events)
        references, rules = self.dataset.labels(self.split.test), self.dataset.rules
        with self.timings.of("scoring"):
            score = score_events(references, predictions, rules) if references else None
            stages = {
                stage.name: stage.output.evaluate(
                    references, {name: each[stage.name] for name, each in outputs.items()}, rules
                )
                for stage in self.job.stages[:-1]
                if references
            }
        for note in score.notes() if score else ():
            say(note)
        return Record.scored(
            trained,
            rules,
            score,
            stages=stages,
            data=self.data,
            split=self.job.split,
            folds=trained.folds.model_copy(update={"test": self.split.test}),
            precision=self.hardware.precision,
            weights_from=Origin(data=trained.data, split=trained.split) if self.job.weights else None,
            environment=self.environment,
            timings=self.timings,
        )

    def _folder_name(self) -> str:
        """Ends in a digest of all that decides the result, so that only the very same run is ever reused."""
        job = self.job
        origins = job.weights and file_digest(job.weights), self.start.digests
        key = digest(job.system.name, describe(job.stages), self.data.fingerprint, self.context, origins)
        name = job.system.name if job.audio == "foa" else f"{job.system.name}-{job.audio}"
        return records.folder_name(name, job.preset, self.data, job.split, job.seed, key[:8])
