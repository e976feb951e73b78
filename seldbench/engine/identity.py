"""All that decides a run's result, from which its folder is named."""

from seldbench.data.containers import length_fault
from seldbench.data.dataset import Dataset
from seldbench.data.leaks import Heard
from seldbench.data.profiles import Profile
from seldbench.engine.fitting import Fitting, clip_outputs
from seldbench.engine.hardware import Hardware
from seldbench.engine.jobs import Job
from seldbench.engine.listening import listened
from seldbench.engine.probes import features_probe
from seldbench.engine.starts import read_start
from seldbench.engine.weights import Provenance, read_provenance
from seldbench.layouts import write_events
from seldbench.progress import progress
from seldbench.results.record import Data, folder_name
from seldbench.scoring.protocols import choose_rules
from seldbench.storage import digest, file_digest
from seldbench.systems.code_digest import digest_of
from seldbench.systems.overrides import describe

# What these reach is, with the system's own module, all the code that can change a run's result.
_DECIDING = Fitting, clip_outputs, read_start, Hardware, choose_rules, write_events
# They reach these too, which only check, describe or show progress.
_BESIDE = listened, length_fault, Provenance, Heard, Profile, digest_of, features_probe, progress


class Identity:
    """It needs no device, so that a machine without one can tell what is finished."""

    def __init__(self, job: Job, dataset: Dataset) -> None:
        self._job, self._dataset = job, dataset
        trained_on = read_provenance(job.weights).training.data if job.weights else None
        self.data = Data.of(dataset, job.folds, trained_on)
        self.start = read_start(job, self.data, dataset.classes)
        self._engine_code = digest_of(*_DECIDING, apart=_BESIDE)
        self.code = digest(self._engine_code, job.system.code)
        self.extras = {fold: f"{name} ({dataset.fingerprint([fold])})" for fold, name in dataset.extras.items()}

    def context(self, device_type: str, precision: str, processes: int = 1) -> str:
        """A digest of all but the stages and their code that decides the weights."""
        job, dataset = self._job, self._dataset
        extras = [dataset.file_fingerprint([fold]) for fold in dataset.extras]
        data = self.data.training_files, self.extras, extras, dataset.classes, dataset.rules.signature, job.audio
        return digest(data, job.seed, self._engine_code, device_type, precision, processes)

    def folder_name(self, context: str) -> str:
        """Ends in a digest of everything, so that only the very same run is ever reused."""
        job = self._job
        origins = job.weights and file_digest(job.weights), self.start.digests
        key = digest(job.system.name, self.code, describe(job.stages), self.data.files, context, origins)
        name = job.system.name if job.audio == "foa" else f"{job.system.name}-{job.audio}"
        return folder_name(name, job.preset, self.data, job.split, job.seed, key[:8])
