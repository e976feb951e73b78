"""All that decides a run's result, from which its folder is named."""

from seldbench.data.dataset import Dataset
from seldbench.engine.environment import code_digest
from seldbench.engine.jobs import Job
from seldbench.engine.starts import read_start
from seldbench.engine.weights import read_provenance
from seldbench.results.record import Data, folder_name
from seldbench.storage import digest, file_digest
from seldbench.systems.overrides import describe


class Identity:
    """It needs no device, so that a machine without one can tell what is finished."""

    def __init__(self, job: Job, dataset: Dataset) -> None:
        self._job, self._dataset = job, dataset
        trained_on = read_provenance(job.weights).training.data if job.weights else None
        self.data = Data.of(dataset, job.folds, trained_on)
        self.start = read_start(job, self.data, dataset.classes)
        self.extras = {fold: f"{name} ({dataset.fingerprint([fold])})" for fold, name in dataset.extras.items()}

    def context(self, device_type: str, precision: str, processes: int = 1) -> str:
        """A digest of all but the stages that decides the weights."""
        job, dataset = self._job, self._dataset
        data = self.data.training_fingerprint, self.extras, dataset.classes, dataset.rules.signature, job.audio
        return digest(data, job.seed, code_digest(job.system.code), device_type, precision, processes)

    def folder_name(self, context: str) -> str:
        """Ends in a digest of everything, so that only the very same run is ever reused."""
        job = self._job
        origins = job.weights and file_digest(job.weights), self.start.digests
        key = digest(job.system.name, describe(job.stages), self.data.fingerprint, context, origins)
        name = job.system.name if job.audio == "foa" else f"{job.system.name}-{job.audio}"
        return folder_name(name, job.preset, self.data, job.split, job.seed, key[:8])
