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


class PoolJob(Protocol):
    """Work for one target's worker. It is pickled, and so is its result."""

    @property
    def spec(self) -> TargetSpec: ...

    def run(self, worker: Worker) -> object: ...


class JobPool(Protocol):
    """Runs jobs at the same time, and gives back their results as they end."""

    @property
    def slots(self) -> int:
        """How many jobs can run at once, just now."""

    def submit(self, job: PoolJob) -> None: ...

    def finished(self, timeout: float) -> list[tuple[PoolJob, Any]]:
        """Returns the jobs that have ended with their results, after waiting up to `timeout` for
        one. Raises what a job raised."""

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


def run_job(workers: WorkerCache, job: PoolJob) -> object:
    with workers.worker(job.spec) as worker:
        return job.run(worker)
