"""Runs jobs as Dask tasks. Recipes go out and results come back by value, so no disk is shared.

The scheduler itself runs a lost worker's task again.
"""

import contextlib
import logging
import queue
import secrets
import threading
import time
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

from ....base.errors import MissingTool, UserError
from ....targets.workers.cache import WorkerCache
from ....targets.workers.worker import Limits
from .pool import MOST_LOSSES, PoolJob, run_job

_CONNECT_SECONDS = 10
"""How long to wait for the scheduler, or for a result. A mistyped address should fail soon."""
_RECOUNT_SECONDS = 2.0
"""How often the workers are counted. Each count is a round trip to the scheduler."""
_SILENCE_SECONDS = 60
"""A scheduler counts its workers in milliseconds, so one that is silent this long is unreachable.
"""

_caches: dict[str, WorkerCache] = {}
"""On a Dask worker: the worker caches of the latest campaigns, oldest first."""
_caches_lock = threading.Lock()
_MOST_CAMPAIGNS = 4
"""A killed campaign never releases its cache, so the oldest is closed once there are this many."""


class ClusterPool:
    """A `JobPool` whose slots are the threads of a Dask cluster's workers."""

    def __init__(self, address: str, limits: Limits) -> None:
        try:
            from distributed import Client
            from distributed.comm.addressing import get_address_host_port
        except ImportError:
            raise MissingTool("--cluster needs Dask: pip install 'cfgcut[cluster]'") from None
        _silence_dask()
        try:
            get_address_host_port(address, strict=False)
        except (ValueError, NotImplementedError):
            raise UserError(f"{address!r} is not an address such as tcp://HOST:8786") from None
        try:
            self._client: Any = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError) as error:
            raise UserError(f"no Dask scheduler answers at {address}: {error}") from None
        self._address, self._limits = address, limits
        self._token = secrets.token_hex(8)
        self._version = version("cfgcut")
        self._running: dict[Any, tuple[PoolJob, int]] = {}
        self._done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._slots, self._counted = 0, float("-inf")

    @property
    def slots(self) -> int:
        if time.monotonic() - self._counted > (_RECOUNT_SECONDS if self._slots else 0.2):
            with self._calling_scheduler():
                threads = self._client.nthreads(callback_timeout=_SILENCE_SECONDS)
            self._slots = sum(threads.values())
            self._counted = time.monotonic()
        return self._slots

    def submit(self, job: PoolJob, losses: int = 0) -> None:
        if self._client.status != "running":
            raise self._lost()
        arguments = (self._version, self._token, self._limits, job)
        with self._calling_scheduler():
            future = self._client.submit(_run, _Opaque(arguments), pure=False)
            self._running[future] = (job, losses)
            future.add_done_callback(self._done.put)

    def finished(self, timeout: float) -> list[tuple[PoolJob, Any]]:
        from distributed import KilledWorker

        try:
            future = self._done.get(timeout=timeout)
        except queue.Empty:
            _ = self.slots  # raises if the scheduler is gone, and no result will ever come
            return []
        job, losses = self._running.pop(future)
        if future.cancelled():
            raise self._lost()
        try:
            return [(job, future.result(timeout=_CONNECT_SECONDS))]
        except (KilledWorker, TimeoutError):  # the latter: lost after it finished, with its result
            if losses >= MOST_LOSSES:
                raise UserError("the cluster's workers keep dying; see their logs") from None
            self.submit(job, losses + 1)
            return []
        except ImportError as error:
            raise MissingTool(f"install cfgcut on every Dask worker: {error}") from None
        except Exception:
            if future.status == "error" and self._client.status == "running":
                raise  # the job's own error
            raise self._lost() from None

    def close(self) -> None:
        with contextlib.suppress(Exception):  # the cluster may be gone, and its workers with it
            self._client.run(_release, self._token, on_error="ignore", callback_timeout=1)
        with contextlib.suppress(Exception):
            self._client.close(timeout=1)

    @contextlib.contextmanager
    def _calling_scheduler(self) -> Iterator[None]:
        """Turns any error of a call to the scheduler into the message that it is lost.

        What Dask raises then depends on how far its client has got in closing.
        """
        try:
            yield
        except Exception:
            raise self._lost() from None

    def _lost(self) -> UserError:
        return UserError(f"lost the Dask scheduler at {self._address}; run again to resume")


def _silence_dask() -> None:
    """Turns off Dask's own logging.

    Dask logs a lost connection with its traceback, and gives some of its loggers own levels.
    """
    for name in ("distributed", "distributed.client", "tornado", "tornado.application", "asyncio"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)


class _Opaque:
    """Keeps Dask from searching the arguments for other tasks."""

    def __init__(self, arguments: tuple[str, str, Limits, PoolJob]) -> None:
        self.arguments = arguments


def _run(task: _Opaque) -> object:
    """Runs one job on a Dask worker, which must have the campaign's version of cfgcut."""
    wanted, token, limits, job = task.arguments
    with _caches_lock:
        if token not in _caches:
            if (found := version("cfgcut")) != wanted:
                raise UserError(f"a Dask worker has cfgcut {found}; install {wanted} there")
            if len(_caches) == _MOST_CAMPAIGNS:  # left by campaigns that were killed
                _caches.pop(next(iter(_caches))).close()
            _caches[token] = WorkerCache(limits)
        workers = _caches[token]
    return run_job(workers, job)


def _release(token: str) -> None:
    """Closes a campaign's workers on a Dask worker."""
    with _caches_lock:
        workers = _caches.pop(token, None)
    if workers is not None:
        workers.close()
