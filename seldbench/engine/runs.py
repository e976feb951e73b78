"""A run from end to end: data, training, prediction, score and record."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import asdict
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from torch import Tensor

from seldbench.data.catalogue import Catalogue
from seldbench.data.dataset import Dataset, open_dataset
from seldbench.data.description import DESCRIPTION_FILE
from seldbench.data.leaks import refuse_leak
from seldbench.data.profiles import Profile
from seldbench.engine import weights as weights_io
from seldbench.engine.coverage import dropped_labels, used_augmentation
from seldbench.engine.environment import describe_environment
from seldbench.engine.fitting import Fitting, clip_outputs
from seldbench.engine.hardware import Hardware, choose_hardware
from seldbench.engine.identity import Identity
from seldbench.engine.jobs import Job, Request, plan
from seldbench.engine.memory import explained_shortage, keep_freed_memory
from seldbench.engine.model import Model, parameter_count
from seldbench.engine.probes import probes_of
from seldbench.engine.resuming import workplace
from seldbench.engine.speed import speed_of_run
from seldbench.engine.timings import Timings
from seldbench.engine.weights import Provenance
from seldbench.errors import InputError, blaming_plugins, some_of
from seldbench.layouts import write_events
from seldbench.paths import exists, visible
from seldbench.progress import say, tracked
from seldbench.results import record as records
from seldbench.results.archives import write_archive
from seldbench.results.display import dropped_label_notes, marked_name
from seldbench.results.record import Folds, History, Origin, Record, Run, Training
from seldbench.scoring.scores import score_events
from seldbench.splits import Split
from seldbench.systems.formats.base import OutputFormat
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
    compile: bool | None = None,
    out: PathName = "runs",
) -> Run:
    """Train a system, or load `weights`, and score it on the split's test data. A finished run is reused.

    Without `data`, the built-in simulated set and the quick preset are used; with it, the paper preset.
    """
    given = {"data": data, "weights": weights, "scaler": scaler, "init": init, "pretrained": pretrained}
    paths = {name: Path(path).expanduser() for name, path in given.items() if path is not None}
    extras = [Path(path).expanduser() for path in ([extra] if isinstance(extra, str | PathLike) else extra)]
    request = Request(preset=preset, split=split, audio=audio, settings=settings or {}, extra=extras, **paths)
    hardware = choose_hardware(device, precision, compile)
    return run_jobs(plan([model], [seed], request), request, hardware, Path(out))[0]


def run_jobs(jobs: Sequence[Job], request: Request, hardware: Hardware, out: Path) -> list[Run]:
    """Run jobs of one split and audio format in turn."""
    for stage in (stage for job in jobs if not job.weights for stage in job.stages):
        if stage.recipe.chunks_at_once % hardware.team.size:
            raise InputError(
                f"{hardware.team.size} processes cannot share {stage.recipe.chunks_at_once} chunks "
                "equally. Start a number of processes that divides them, or set another batch."
            )
    out.mkdir(parents=True, exist_ok=True)
    keep_freed_memory()
    with hardware.team.joined(hardware.device), blaming_plugins():
        with (shared := Timings()).of("data"):
            dataset = open_data(jobs, request)
        return [_Runner(job, dataset, hardware, Timings(shared)).run(out) for job in jobs]


def open_data(jobs: Sequence[Job], request: Request) -> Dataset:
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
    return dataset


def say_reused(folder: Path) -> None:
    say(f"Reusing the finished run in {folder}. Remove that folder to run it again.")


def finished_run(folder: Path) -> Run:
    """With a word on what its score does not show."""
    finished = records.read_run(folder)
    for note in dropped_label_notes(finished.record.dropped_labels):
        say(f"{finished.record.system}: {note}")
    if not any(path.stat().st_size for path in visible(folder / records.PREDICTIONS_FOLDER)):
        say(f"{folder} predicted no events at all. Train it for longer, or lower its threshold.")
    return finished


class _Runner:
    def __init__(self, job: Job, dataset: Dataset, hardware: Hardware, timings: Timings) -> None:
        self.job, self.dataset, self.hardware, self.team = job, dataset, hardware, hardware.team
        self.split, self.test = job.folds, dataset.folds(job.folds.test)
        self.identity = Identity(job, dataset)
        self.data, self.start = self.identity.data, self.identity.start
        self.context = self.identity.context(hardware.device.type, hardware.precision, self.team.size)
        self.timings = timings

    def run(self, out: Path) -> Run:
        folder, team = out / self.identity.folder_name(self.context), self.team
        team.agree(folder.name)
        if team.decided(partial(exists, folder)):
            say_reused(folder)
        else:
            self._check_test_clips()
            with workplace(folder) if team.is_leader else nullcontext(folder) as work:
                if not team.decided(partial(exists, folder)):  # unless another process has just made it
                    self._make(folder, work)
        return team.decided(partial(finished_run, folder))

    def _check_test_clips(self) -> None:
        stored = weights_io.read_provenance(self.job.weights) if self.job.weights else None
        refuse_leak(self.test, stored.memory if stored else self.start.heard, self.job.weights or self.job.init)
        for fault in self.dataset.unlike(self.test, stored.profile) if stored and stored.profile else ():
            raise InputError(fault)

    def _make(self, folder: Path, work: Path) -> None:
        job, hardware, draft, history = self.job, self.hardware, work / ".draft", None
        name = marked_name(job.system.name, job.system.fidelity)
        processes = f", in {self.team.size} processes" if self.team.size > 1 else ""
        say(
            f"{name}, {job.preset} preset, {job.audio.upper()}, {job.split} split, seed {job.seed}, "
            f"on {hardware.name} ({hardware.device}, {hardware.precision}){processes}"
        )
        with hardware.seeded(job.seed):
            if job.weights:
                model, provenance = self._load(job.weights)
            else:
                model, provenance, history = self._train(work)
            with self.timings.of("prediction"), explained_shortage(job.stages[-1].recipe):
                outputs = self.team.mapped(partial(clip_outputs, job, model), tracked("Predicting", self.test))
            if not self.team.is_leader:
                return
            (draft / records.PREDICTIONS_FOLDER).mkdir(parents=True)
            by_clip = {clip.name: each for clip, each in zip(self.test, outputs, strict=True)}
            record = self._test(model, by_clip, provenance.training, history, draft)
        provenance = provenance.model_copy(update={"probes": provenance.probes or probes_of(model)})
        weights_io.save(model, provenance, draft / records.WEIGHTS_FILE)
        if history:
            records.write_json(draft / records.HISTORY_FILE, history)
        records.write_json(draft / records.RECORD_FILE, record)
        draft.rename(folder)

    def _load(self, path: Path) -> tuple[Model, Provenance]:
        provenance = weights_io.read_provenance(path)
        if provenance.classes != self.dataset.classes:
            raise InputError(
                f"{path} knows the classes {some_of(provenance.classes)}, but the data has others: "
                f"{some_of(self.dataset.classes)}. Fine-tune it with --init, or mend the data's {DESCRIPTION_FILE}."
            )
        return weights_io.read_model(path, self.job.system, self.hardware), provenance

    def _train(self, work: Path) -> tuple[Model, Provenance, History]:
        job, start, training = self.job, self.start, self.dataset.training(self.split)
        heard = start.heard.and_clips([*training, *self.dataset.folds(self.split.validation)])
        output = job.stages[-1].output
        assert isinstance(output, OutputFormat)
        dropped = dropped_labels(output, training, len(self.dataset.classes))
        fitting = Fitting(job, self.dataset, self.hardware, start, self.context, self.timings)
        history = History(stages=fitting.run(work))
        settings, preset = describe(job.stages), describe(job.system.stages(job.preset, job.audio))
        augmentation = [name for names in used_augmentation(job.stages).values() for name in names]
        is_known = augmentation or start.augmentation is not None
        synthetic = [f"synthetic fold {fold}" for fold in self.dataset.synthetic_folds]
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
            outside_data=(*start.outside_data, *self.identity.extras.values(), *synthetic),
            dropped_labels=dropped,
            started_from=start.started_from,
            parameters=parameter_count(fitting.model),
        )
        peaks = sorted(clip.sound.peak for clip in training if clip.sound.peak)
        provenance = Provenance(
            training=facts,
            classes=self.dataset.classes,
            heard=heard.marks,
            landmarks=heard.landmarks,
            profile=Profile.of(training),
            peaks=(peaks[0], peaks[len(peaks) // 2], peaks[-1]) if peaks else None,
        )
        return fitting.model, provenance, history

    def _test(
        self,
        model: Model,
        outputs: dict[str, dict[str, Tensor]],
        trained: Training,
        history: History | None,
        draft: Path,
    ) -> Record:
        with self.timings.of("prediction"):
            predictions = {name: model.decode(each[self.job.stages[-1].name]) for name, each in outputs.items()}
            for name, events in predictions.items():
                write_events(draft / records.PREDICTIONS_FOLDER / f"{name}.csv", events)
        references, rules = self.dataset.labels(self.split.test), self.dataset.rules_for(self.split.test)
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
        if references:
            write_archive(draft / records.REFERENCES_FILE, references)
        seconds = sum(self.timings.values())
        with self.timings.of("speed"):
            speed = speed_of_run(model, history.stages if history else {}, self.test[0].frames, seconds)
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
            environment=describe_environment(self.hardware, self.identity.code),
            speed=speed,
            classes=self.dataset.classes,
            timings=self.timings,
        )
