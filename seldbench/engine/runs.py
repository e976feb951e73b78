"""A run from end to end: data, training, prediction, score and record."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

from seldbench.data.dataset import Dataset, open_dataset, refuse_leak
from seldbench.data.splits import SPLITS
from seldbench.engine import weights as weights_io
from seldbench.engine.environment import describe_environment
from seldbench.engine.fitting import Fitting, feature_source
from seldbench.engine.hardware import Hardware, choose_hardware, keep_freed_memory
from seldbench.engine.jobs import Job, Request, plan
from seldbench.engine.model import Model, parameter_count
from seldbench.engine.starts import read_start
from seldbench.engine.timings import Timings
from seldbench.engine.weights import Provenance
from seldbench.errors import InputError
from seldbench.layouts import write_events
from seldbench.progress import say, tracked
from seldbench.results import record as records
from seldbench.results.record import Data, Folds, History, Origin, Record, Run, Training
from seldbench.scoring.protocols import choose_rules
from seldbench.scoring.scores import score_events
from seldbench.storage import atomic, digest, file_digest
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
    device: str | None = None,
    precision: str | None = None,
    out: PathName = "runs",
) -> Run:
    """Train a system, or load `weights`, and score it on the split's test data. A finished run is reused.

    Without `data`, the built-in simulated set and the quick preset are used; with it, the paper preset.
    """
    folder, *starts = (
        None if path is None else Path(path).expanduser() for path in (data, weights, scaler, init, pretrained)
    )
    hardware = choose_hardware(device, precision)
    jobs = plan([model], [seed], Request(folder, preset, split, audio, settings or {}, *starts))
    return run_jobs(jobs, folder, hardware, Path(out))[0]


def run_jobs(jobs: Sequence[Job], data: Path | None, hardware: Hardware, out: Path) -> list[Run]:
    """Run jobs of one split and audio format in turn."""
    out.mkdir(parents=True, exist_ok=True)
    keep_freed_memory()
    first = jobs[0]
    if data is None:
        from seldbench.data.simulation.corpus import built_in_folder  # brings in scipy

        say(f"No --data given: using the built-in simulated data and the {first.preset} preset.")
        data = built_in_folder(first.audio)
    split = SPLITS[first.split]
    parts = [split.test] if first.weights else [split.train, split.validation, split.test]
    dataset = open_dataset(data, chain(*parts), first.audio)
    for part in parts:
        if part and not any(len(clip.events) for clip in dataset.folds(part)):
            raise InputError(f"{data}: the labels of fold {', '.join(part)} hold no events. Check the label files.")
    return [_Runner(job, dataset, hardware).run(out) for job in jobs]


class _Runner:
    def __init__(self, job: Job, dataset: Dataset, hardware: Hardware) -> None:
        self.job, self.dataset, self.hardware = job, dataset, hardware
        self.split = SPLITS[job.split]
        self.test = dataset.folds(self.split.test)
        trained_on = weights_io.read_provenance(job.weights).training.data if job.weights else None
        self.data = Data.of(dataset, self.split, trained_on)
        self.start = read_start(job, self.data, dataset.classes)
        self.environment = describe_environment(hardware, job.system.code)
        self.context = digest(
            [self.data.training_fingerprint, job.audio, job.seed],
            [self.environment.code, self.environment.device, hardware.precision],
        )
        self.timings = Timings()

    def run(self, out: Path) -> Run:
        folder = out / self._folder_name()
        if folder.exists():
            say(f"Reusing the finished run in {folder}. Remove that folder to run it again.")
            return records.read_run(folder)
        job, hardware = self.job, self.hardware
        name = job.system.name + " (a reconstruction)" * (job.system.fidelity == "reconstruction")
        say(
            f"{name}, {job.preset} preset, {job.audio.upper()}, {job.split} split, seed {job.seed}, "
            f"on {hardware.name} ({hardware.device}, {hardware.precision})"
        )
        with atomic(folder) as draft, hardware.seeded(job.seed):
            (draft / records.PREDICTIONS_FOLDER).mkdir(parents=True)
            model, provenance = self._load(job.weights) if job.weights else self._train(draft)
            weights_io.save(model, provenance, draft / records.WEIGHTS_FILE)
            records.write_json(draft / records.RECORD_FILE, self._test(model, provenance.training, draft))
        return records.read_run(folder)

    def _load(self, path: Path) -> tuple[Model, Provenance]:
        provenance = weights_io.read_provenance(path)
        self._refuse_heard(path, provenance.heard)
        return weights_io.read_model(path, self.job.system, self.hardware), provenance

    def _refuse_heard(self, path: Path | None, heard: Sequence[str]) -> None:
        refuse_leak(self.test, heard, f"{path} was trained or selected on", "Test it on other data or folds.")

    def _train(self, draft: Path) -> tuple[Model, Provenance]:
        job, start = self.job, self.start
        heard = {mark for clip in self.dataset.folds(self.split.train + self.split.validation) for mark in clip.marks}
        refuse_leak(self.test, heard, "The training or validation folds hold a copy of", "Remove one of each pair.")
        self._refuse_heard(job.init, start.heard)
        fitting = Fitting(job, self.dataset, self.hardware, start, self.context, self.timings)
        records.write_json(draft / records.HISTORY_FILE, History(stages=fitting.run()))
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
            outside_data=start.outside_data,
            started_from=start.started_from,
            parameters=parameter_count(fitting.model),
        )
        all_heard = tuple(sorted(heard.union(start.heard)))
        return fitting.model, Provenance(training=facts, classes=self.dataset.classes, heard=all_heard)

    def _test(self, model: Model, trained: Training, draft: Path) -> Record:
        with self.timings.of("prediction"):
            outputs = {
                clip.name: model.outputs(feature_source(self.job, self.hardware, clip))
                for clip in tracked("Predicting", self.test)
            }
            predictions = {name: model.events(each) for name, each in outputs.items()}
            for name, events in predictions.items():
                write_events(draft / records.PREDICTIONS_FOLDER / f"{name}.csv", events)
        with self.timings.of("scoring"):
            references, rules = self.dataset.labels(self.split.test), choose_rules(classes=len(model.classes))
            score = score_events(references, predictions, rules)
            stages = {
                stage.name: stage.output.evaluate(
                    references, {name: each[stage.name] for name, each in outputs.items()}, rules
                )
                for stage in self.job.stages[:-1]
            }
        for note in score.notes():
            say(note)
        return Record.scored(
            trained,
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
