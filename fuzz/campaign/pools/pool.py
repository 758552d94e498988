"""The interface between a campaign and its workers."""

from dataclasses import dataclass
from typing import Any, Protocol

from ....targets.target import TargetSpec
from ....targets.verdict import Unchecked
from ....targets.workers.cache import WorkerCache
from ....targets.workers.protocol import TargetInfo
from ....targets.workers.worker import Worker

MOST_LOSSES = 3
"""A job whose worker is lost is run again, but one that keeps losing them is the cause."""


class Job(Protocol):
    @property
    def spec(self) -> TargetSpec: ...

    def run(self, worker: Worker) -> object: ...


class Pool(Protocol):
    @property
    def slots(self) -> int:
        """How many jobs can run at once, just now."""

    def submit(self, job: Job) -> None: ...

    def finished(self, timeout: float) -> list[tuple[Job, Any]]:
        """Jobs and their results, after waiting that long for one. Raises what a job raised."""

    def close(self) -> None:
        """Abandons the jobs that are still running."""


@dataclass(frozen=True, slots=True)
class Describe:
    """The first job for each target, which also shows that it gives true verdicts."""

    spec: TargetSpec

    def run(self, worker: Worker) -> TargetInfo:
        if worker.info.unavailable:
            raise Unchecked(f"target {self.spec.name}: {worker.info.unavailable[0]}")
        worker.probe()
        return worker.info


def run_job(workers: WorkerCache, job: Job) -> object:
    with workers.worker(job.spec) as worker:
        return job.run(worker)
