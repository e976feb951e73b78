"""Training a job's stages in turn. A stage that feeds another is kept, and serves any system that has the same one."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from operator import call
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
from seldbench.engine.segments import is_long
from seldbench.engine.stage_model import StageModel
from seldbench.engine.starts import Start
from seldbench.engine.timings import Timings
from seldbench.engine.training import class_prior, train
from seldbench.errors import InputError
from seldbench.paths import exists
from seldbench.progress import say, tracked
from seldbench.results.record import StageHistory
from seldbench.storage import atomic, cache_folder, digest
from seldbench.systems.code_digest import digest_of
from seldbench.systems.labels import to_labels
from seldbench.systems.overrides import describe
from seldbench.systems.system import Stage


def feature_source(job: Job, hardware: Hardware, clip: Clip) -> FeatureSource:
    return partial(cached_features, clip, hardware, plugin_code=job.system.plugin_code)


def clip_outputs(job: Job, model: Model, clip: Clip) -> dict[str, Tensor]:
    """By stage. A long clip goes past the cache, whose features would all be mapped into memory."""
    if is_long(clip.frames):
        return model.outputs_of_stream(clip.blocks(), model.stages)
    return model.outputs(feature_source(job, model.hardware, clip))


class Fitting:
    """`context` is a digest of all but the stages that decides the weights."""

    def __init__(
        self, job: Job, dataset: Dataset, hardware: Hardware, start: Start, context: str, timings: Timings
    ) -> None:
        self._job, self._dataset, self._start, self._context, self._timings = job, dataset, start, context, timings
        self._split, self._source = job.folds, partial(feature_source, job, hardware)
        self._training, self._validation = dataset.training(self._split), dataset.folds(self._split.validation)
        self.model, self._team = Model(dataset.classes, hardware), hardware.team

    def run(self, work: Path) -> dict[str, StageHistory]:
        with self._timings.of("features"):
            # Of every stage and the test clips too, so that a bad file stops the run before it trains.
            kinds = dict.fromkeys(stage.input for stage in self._job.stages if stage.input)
            cached = [
                clip for clip in self._dataset.clips if clip.fold not in self._split.test or not is_long(clip.frames)
            ]
            clips = tracked("Features", cached)
            self._team.mapped(lambda clip: [len(self._source(clip)(features)) for features in kinds], clips)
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
        if not fresh and any(stage.name in later.earlier_names for later in stages if later.trains_earlier):
            return StageHistory(steps=0, selected_step=0, checkpoints=[])
        kept = self._kept_path(stage) if stage is not stages[-1] and not stage.trains_earlier else None
        if kept and (found := self._team.decided(partial(_read_kept, kept, title))):
            model.load_state_dict(found[0])
            say(f"Reusing {title}, which an earlier run trained.")
            return found[1].model_copy(update={"reused": True})
        history = self._train(model, "mean" in fresh, f"Training {title}", checkpoint)
        # From the history, which also counts the time before any interruption.
        self._timings.add("training", history.checkpoints[-1].seconds)
        if kept and self._team.is_leader:
            with atomic(kept) as draft:
                weights.save(model, history, draft)
        return history

    def _train(self, model: StageModel, needs_scaler: bool, title: str, checkpoint: Path) -> StageHistory:
        stage = model.stage
        training, validation = ([self._source(clip) for clip in clips] for clips in (self._training, self._validation))
        learner = self.model.learner(stage)
        predictions: Sequence[Callable[[], Tensor]]
        with self._timings.of("features"):
            if needs_scaler and stage.input:
                model.fit_scaler([source(stage.input) for source in training])
            if isinstance(learner, Chain):
                inputs = [learner.inputs(source) for source in training]
                predictions = [partial(self._output, stage, source) for source in validation]
            else:
                inputs = [self.model.inputs(stage, source) for source in tracked("Inputs", training)]
                predictions = [partial(model.predict, self.model.inputs(stage, source)) for source in validation]

        def validate() -> dict[str, float]:
            references = self._dataset.labels(self._split.validation)
            activated = dict(zip(references, self._team.mapped(call, predictions), strict=True))
            return stage.output.evaluate(references, activated, self._dataset.rules_for(self._split.validation))

        labels = [to_labels(clip.events, clip.frames) for clip in self._training]
        chunks = Chunks(list(zip(inputs, labels, strict=True)), stage.recipe, model.hardware)
        return train(learner, chunks, validate if validation else None, self._job.seed, title, Snapshots(checkpoint))

    def _output(self, stage: Stage, source: FeatureSource) -> Tensor:
        return self.model.outputs(source, [stage.name])[stage.name]

    def _kept_path(self, stage: Stage) -> Path:
        parts = [each.stage for each in self.model.feeding([stage.name])]
        settings = [(each.input, each.network, each.output, each.augmentation, each.recipe) for each in parts]
        kinds = [type(each) for each in chain(*settings) if each is not None]
        renamings = [each.pretrained.renamed for each in parts if each.pretrained]
        code = self._job.system.plugin_code or digest_of(*kinds, *renamings)
        names = [kind.__qualname__ for kind in kinds]
        starts = [self._start.digests.get(each.name) for each in parts]
        return cache_folder() / "stages" / f"{digest(self._context, describe(parts), code, names, starts)}.safetensors"


def _read_kept(path: Path, title: str) -> tuple[dict[str, Tensor], StageHistory] | None:
    try:
        return (weights.read_tensors(path), weights.read_facts(StageHistory, path)) if exists(path) else None
    except InputError:
        say(f"{path} is damaged, so {title} is trained again.")
        return None
