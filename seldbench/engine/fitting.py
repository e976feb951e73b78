"""Training a job's stages in turn. A stage that feeds another is kept, and serves any system that has the same one."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from torch import Tensor

from seldbench.data.clips import Clip
from seldbench.data.dataset import Dataset
from seldbench.engine import weights
from seldbench.engine.batches import Chunks
from seldbench.engine.feature_cache import cached_features
from seldbench.engine.hardware import Hardware
from seldbench.engine.jobs import Job
from seldbench.engine.model import Chain, FeatureSource, Model
from seldbench.engine.resuming import Snapshots
from seldbench.engine.stage_model import StageModel, by_label
from seldbench.engine.starts import Start
from seldbench.engine.timings import Timings
from seldbench.engine.training import Learner, class_prior, train
from seldbench.errors import InputError
from seldbench.progress import say, tracked
from seldbench.results.record import StageHistory
from seldbench.storage import atomic, cache_folder, digest
from seldbench.systems.overrides import describe
from seldbench.systems.system import Stage


def feature_source(job: Job, hardware: Hardware, clip: Clip) -> FeatureSource:
    return partial(cached_features, clip, hardware, plugin_code=job.system.code)


class Fitting:
    """`context` is a digest of all but the stages that decides the weights."""

    def __init__(
        self, job: Job, dataset: Dataset, hardware: Hardware, start: Start, context: str, timings: Timings
    ) -> None:
        self._job, self._dataset, self._start, self._context, self._timings = job, dataset, start, context, timings
        self._split, self._source = job.folds, partial(feature_source, job, hardware)
        self._training, self._validation = dataset.training(self._split), dataset.folds(self._split.validation)
        self.model = Model(dataset.classes, hardware)

    def run(self, work: Path) -> dict[str, StageHistory]:
        with self._timings.of("features"):
            # Of every stage and the test clips too, so that a bad file stops the run before it trains.
            kinds = dict.fromkeys(stage.input for stage in self._job.stages if stage.input)
            for clip in tracked("Features", self._dataset.clips):
                for features in kinds:
                    self._source(clip)(features)
        histories = {}
        for stage in self._job.stages:
            # Seeded alone, so that a stage is the same whichever others the system has.
            with self.model.hardware.seeded(self._job.seed):
                prior = class_prior(self._training, len(self.model.classes)) if stage.recipe.start_at_prior else None
                histories[stage.name] = self._fit(self.model.add(stage, prior), work / f"{stage.name}.checkpoint")
        return histories

    def _fit(self, model: StageModel, checkpoint: Path) -> StageHistory:
        stage, stages = model.stage, self._job.stages
        title = self._job.system.name + (f" ({stage.name})" if len(stages) > 1 else "")
        fresh = self._start.apply(model)
        if not fresh and any(stage.name in later.earlier_names for later in stages if _trains_earlier(later)):
            return StageHistory(steps=0, selected_step=0, checkpoints=[])
        kept = self._kept_path(stage) if stage is not stages[-1] and not _trains_earlier(stage) else None
        if kept and kept.exists():
            with suppress(InputError):
                tensors, history = weights.read_tensors(kept), weights.read_facts(StageHistory, kept)
                model.load_state_dict(tensors)
                say(f"Reusing {title}, which an earlier run trained.")
                return history.model_copy(update={"reused": True})
            say(f"{kept} is damaged, so {title} is trained again.")
        history = self._train(model, "mean" in fresh, f"Training {title}", checkpoint)
        # From the history, which also counts the time before any interruption.
        self._timings.add("training", history.checkpoints[-1].seconds)
        if kept:
            with atomic(kept) as draft:
                weights.save(model, history, draft)
        return history

    def _train(self, model: StageModel, needs_scaler: bool, title: str, checkpoint: Path) -> StageHistory:
        stage = model.stage
        training, validation = ([self._source(clip) for clip in clips] for clips in (self._training, self._validation))
        learner: Learner = model
        predictions: Sequence[Callable[[], Tensor]]
        with self._timings.of("features"):
            if needs_scaler and stage.input:
                model.fit_scaler([[by_label(source(stage.input), stage.input)] for source in training])
            if _trains_earlier(stage):
                learner = Chain(self.model, stage.name)
                inputs = [learner.inputs(source) for source in training]
                predictions = [partial(self._output, stage, source) for source in validation]
            else:
                inputs = [self.model.inputs(stage, source) for source in tracked("Inputs", training)]
                predictions = [partial(model.predict, self.model.inputs(stage, source)) for source in validation]

        def validate() -> dict[str, float]:
            references = self._dataset.labels(self._split.validation)
            activated = {name: predict() for name, predict in zip(references, predictions, strict=True)}
            return stage.output.evaluate(references, activated, self._dataset.rules)

        chunks = Chunks(self._training, inputs, stage.recipe)
        return train(learner, chunks, validate if validation else None, self._job.seed, title, Snapshots(checkpoint))

    def _output(self, stage: Stage, source: FeatureSource) -> Tensor:
        return self.model.outputs(source, [stage.name])[stage.name]

    def _kept_path(self, stage: Stage) -> Path:
        parts = [each.stage for each in self.model.feeding([stage.name])]
        kinds = [
            f"{type(part).__module__}.{type(part).__name__}"
            for each in parts
            for part in (each.input, each.network, each.output)
        ]
        starts = [self._start.digests.get(each.name) for each in parts]
        return cache_folder() / "stages" / f"{digest(self._context, describe(parts), kinds, starts)}.safetensors"


def _trains_earlier(stage: Stage) -> bool:
    return stage.earlier is not None and not stage.earlier.frozen
