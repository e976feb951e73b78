"""A run from end to end: data, training, prediction, score and record."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

from seldbench.data.dataset import Clip, Dataset, open_dataset, refuse_leak
from seldbench.data.splits import SPLITS
from seldbench.engine import weights as weights_io
from seldbench.engine.environment import describe_environment
from seldbench.engine.feature_cache import cached_features
from seldbench.engine.hardware import Hardware, choose_hardware, keep_freed_memory
from seldbench.engine.jobs import Job, scoring_job, training_job
from seldbench.engine.model import FeatureSource, Model
from seldbench.engine.training import Examples, class_prior, train
from seldbench.engine.weights import Provenance
from seldbench.errors import InputError, unknown_name
from seldbench.layouts import write_events
from seldbench.progress import say, tracked
from seldbench.results import record as records
from seldbench.results.record import Data, Folds, History, Origin, Record, Run, Training
from seldbench.scoring.protocols import choose_rules
from seldbench.scoring.scores import score_events
from seldbench.storage import atomic, digest, file_digest
from seldbench.systems.overrides import describe
from seldbench.systems.system import EarlierStages

PathName = str | PathLike[str]


def run(
    model: str,
    *,
    data: PathName | None = None,
    preset: str | None = None,
    split: str | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    weights: PathName | None = None,
    device: str | None = None,
    precision: str | None = None,
    out: PathName = "runs",
) -> Run:
    """Train a system, or load `weights`, and score it on the split's test data. A finished run is reused.

    Without `data`, the built-in simulated set and the quick preset are used; with it, the paper preset.
    """
    jobs = plan([model], [seed], data, preset, split, settings or {}, weights)
    return run_jobs(jobs, data, choose_hardware(device, precision), Path(out))[0]


def plan(
    models: Sequence[str],
    seeds: Sequence[int | None],
    data: PathName | None,
    preset: str | None,
    split: str | None,
    settings: Mapping[str, Any],
    weights: PathName | None,
) -> list[Job]:
    """A job for each model and seed."""
    if split is not None and split not in SPLITS:
        raise unknown_name("split", split, SPLITS)
    pairs = [(model, seed) for model in models for seed in seeds]
    if weights is not None:
        path = weights_io.weights_file(weights)
        return [scoring_job(model, path, preset, split, seed, settings) for model, seed in pairs]
    preset = preset or ("quick" if data is None else "paper")
    return [training_job(model, preset, split or "dev", seed or 0, settings) for model, seed in pairs]


def run_jobs(jobs: Sequence[Job], data: PathName | None, hardware: Hardware, out: Path) -> list[Run]:
    """Run jobs of one split in turn."""
    out.mkdir(parents=True, exist_ok=True)
    keep_freed_memory()
    if data is None:
        from seldbench.data.simulation.corpus import built_in_folder  # brings in scipy

        say(f"No --data given: using the built-in simulated data and the {jobs[0].preset} preset.")
        data = built_in_folder()
    split = SPLITS[jobs[0].split]
    parts = [split.test] if jobs[0].weights else [split.train, split.validation, split.test]
    dataset = open_dataset(Path(data).expanduser(), chain(*parts))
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
        self.environment = describe_environment(hardware)
        self.timings: dict[str, float] = {}

    def run(self, out: Path) -> Run:
        folder = out / self._folder_name()
        if folder.exists():
            say(f"Reusing the finished run in {folder}. Remove that folder to run it again.")
            return records.read_run(folder)
        job, hardware = self.job, self.hardware
        say(
            f"{job.system.name}, {job.preset} preset, {job.split} split, seed {job.seed}, "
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
        refuse_leak(
            self.test, provenance.heard, f"{path} was trained or selected on", "Test it on other data or folds."
        )
        return weights_io.read_model(path, self.hardware), provenance

    def _train(self, draft: Path) -> tuple[Model, Provenance]:
        job, classes = self.job, self.dataset.classes
        training, validation = self.dataset.folds(self.split.train), self.dataset.folds(self.split.validation)
        heard = sorted({mark for clip in (*training, *validation) for mark in clip.marks})
        refuse_leak(self.test, heard, "The training or validation folds hold a copy of", "Remove one of each pair.")
        model, histories = Model(classes, self.hardware), {}
        for stage in job.stages:
            with self._timed("features"):
                # The test clips too, so that a bad file stops the run before it trains.
                clips = [*training, *validation, *([] if isinstance(stage.input, EarlierStages) else self.test)]
                inputs = {clip: model.inputs(stage, self._source(clip)) for clip in tracked("Features", clips)}
            with self._timed("training"):
                prior = class_prior(training, len(classes)) if stage.recipe.start_at_prior else None
                examples = [Examples(part, [inputs[clip] for clip in part]) for part in (training, validation)]
                title = f"Training {job.system.name}" + (f" ({stage.name})" if len(job.stages) > 1 else "")
                histories[stage.name] = train(model.add(stage, prior), examples[0], examples[1], job.seed, title)
        records.write_json(draft / records.HISTORY_FILE, History(stages=histories))
        settings, preset = describe(job.stages), describe(job.system.stages(job.preset))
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
            audio="foa",
            augmentation=tuple(dict.fromkeys(name for stage in job.stages for name in stage.augmentation.names())),
            parameters=model.parameter_count(),
        )
        return model, Provenance(training=facts, classes=classes, heard=tuple(heard))

    def _test(self, model: Model, trained: Training, draft: Path) -> Record:
        with self._timed("prediction"):
            predictions = {clip.name: model.events(self._source(clip)) for clip in tracked("Predicting", self.test)}
            for name, events in predictions.items():
                write_events(draft / records.PREDICTIONS_FOLDER / f"{name}.csv", events)
        with self._timed("scoring"):
            rules = choose_rules(classes=len(model.classes))
            score = score_events(self.dataset.labels(self.split.test), predictions, rules)
        for note in score.notes():
            say(note)
        return Record.scored(
            trained,
            score,
            data=self.data,
            split=self.job.split,
            folds=trained.folds.model_copy(update={"test": self.split.test}),
            precision=self.hardware.precision,
            weights_from=Origin(data=trained.data, split=trained.split) if self.job.weights else None,
            environment=self.environment,
            timings=self.timings,
        )

    def _source(self, clip: Clip) -> FeatureSource:
        return partial(cached_features, clip, self.hardware)

    def _folder_name(self) -> str:
        """Ends in a digest of all that decides the result, so that only the very same run is ever reused."""
        job, environment = self.job, self.environment
        key = digest(
            describe(job.stages),
            self.data.fingerprint,
            job.weights and file_digest(job.weights),
            [environment.code, environment.device, self.hardware.precision],
        )
        return records.folder_name(job.system.name, job.preset, self.data, job.split, job.seed, key[:8])

    @contextmanager
    def _timed(self, phase: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.timings[phase] = round(self.timings.get(phase, 0) + time.perf_counter() - started, 3)
