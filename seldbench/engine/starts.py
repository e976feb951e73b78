"""Where a job's weights start, when not at random: a public checkpoint, or an earlier run."""

import hashlib
from dataclasses import dataclass, field

from torch import Tensor

from seldbench.data.leaks import Heard
from seldbench.engine.checkpoints import read_checkpoint
from seldbench.engine.jobs import Job
from seldbench.engine.stage_model import StageModel
from seldbench.engine.weights import read_provenance, read_tensors
from seldbench.errors import InputError, some_of
from seldbench.progress import say
from seldbench.results.record import Data
from seldbench.storage import digest, file_digest


@dataclass
class Start:
    """The tensors by stage, and all that the new weights inherit with them."""

    tensors: dict[str, dict[str, Tensor]] = field(default_factory=dict)
    digests: dict[str, str] = field(default_factory=dict)
    has_other_classes: bool = False
    heard: Heard = field(default_factory=Heard)
    started_from: tuple[str, ...] = ()
    outside_data: tuple[str, ...] = ()
    augmentation: tuple[str, ...] | None = ()

    def apply(self, model: StageModel) -> set[str]:
        """Load what there is for a stage. Returns the names of the tensors that are still fresh."""
        own, given = model.state_dict(), self.tensors.get(model.stage.name, {})
        misfits = [name for name, values in given.items() if name not in own or own[name].shape != values.shape]
        if misfits and not self.has_other_classes:
            raise InputError(f"The weights to start from do not fit {some_of(misfits)}. Check the file and --set.")
        if misfits:
            say(f"The classes differ, so these start afresh: {some_of(misfits)}.")
        return set(
            model.load_state_dict({name: given[name] for name in given.keys() - misfits}, strict=False).missing_keys
        )


def read_start(job: Job, data: Data, classes: tuple[str, ...]) -> Start:
    start = Start()
    for stage in job.stages:
        if stage.pretrained and (path := job.pretrained.get(stage.name)):
            tensors = read_checkpoint(path, stage.pretrained.renamed, stage.pretrained.name)
            with path.open("rb") as file:
                start.digests[stage.name] = checksum = hashlib.file_digest(file, "sha256").hexdigest()
            start.tensors[stage.name] = {f"network.{name}": values for name, values in tensors.items()}
            start.outside_data += (stage.pretrained.name,)
            if checksum != stage.pretrained.sha256:
                start.started_from += (f"unofficial checkpoint {checksum[:8]}",)
                say(f"{path} is not the published file of {stage.pretrained.name}. Tables will say so.")
    if job.init:
        provenance, tensors = read_provenance(job.init), read_tensors(job.init)
        before = provenance.training
        for name, values in tensors.items():
            stage_name, _, rest = name.partition(".")
            start.tensors.setdefault(stage_name, {})[rest] = values
        start.digests = dict.fromkeys(start.tensors, file_digest(job.init))
        start.has_other_classes, start.heard = provenance.classes != classes, provenance.memory
        # The seed is left out, so that runs which each go on from their own seed make one row.
        kind = digest(before.settings, before.data.training_fingerprint)[:8]
        start.started_from = (*before.started_from, f"run {kind} on {before.data.name}")
        is_outside = not before.data.trained_as(data)
        start.outside_data = before.outside_data + (f"{before.data.name}, {before.split} split",) * is_outside
        start.augmentation = before.augmentation
    return start
