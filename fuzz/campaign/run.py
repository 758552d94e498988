"""One run of a campaign: open or create the folder, work until a limit, write the report."""

import errno
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ...base.errors import UserError
from ...base.privacy import PUBLIC
from ...compiler.ir.features import Convergent, features_without
from ...targets.target import TargetSpec
from ...targets.workers.protocol import TargetInfo
from ..generator import Topology
from ..report.files import write_report
from .database import disk_full, writing
from .dispatch import Dispatcher
from .folder import locked, set_aside
from .history import History, keep_graph
from .known import KnownFailure, Recheck, rechecks_of
from .pools.local import LocalPool
from .pools.pool import Describe, JobPool, PoolJob
from .recorder import Recorder
from .seeds import seed_graphs
from .settings import RunOptions, Settings
from .store import CampaignStore
from .stream import Stream
from .summary import Summary, summarise

_POLL_SECONDS = 0.25
"""The longest wait for a result, after which the time limit and the status are looked at."""
_JOIN_MINUTES = 10
"""How long a cluster may have no worker at the start. A batch system may be slow to start one."""
_STATUS_SECONDS, _REPORT_SECONDS = 0.5, 10.0
"""The least time between two status lines, and between two reports, which cost far more."""
_REPORTING_SHARE = 0.01
"""Each of those comes later still if it would otherwise take more than this share of the time."""


class Observer:
    """Receives news of a run as it goes. This base class ignores it."""

    def note(self, text: str) -> None:
        """Receives one line of news, such as a new finding."""

    def status(self, summary: Summary, searching: bool, unrecorded: int) -> None:
        """Receives the campaign as it stands, about twice a second.

        `unrecorded` cases have run, and wait for an earlier one before they are counted.
        """


def run_campaign(
    folder: Path, settings: Settings, options: RunOptions, observer: Observer | None = None
) -> Summary:
    """Starts the campaign in `folder`, or resumes it. An interrupt saves all, and is raised."""
    start, observer = time.monotonic(), observer or Observer()
    privacy = PUBLIC.including(*map(Path, settings.seeds or ()))  # cases are made of their graphs
    try:
        with locked(folder, privacy), closing(_open_pool(options)) as pool:
            _make_room(folder, settings, observer)
            with writing(folder) as store, _reporting_trouble(folder, store):
                if store.exists:
                    settings = settings.resuming(store.settings(), folder)
                else:
                    settings = settings.with_defaults()
                return _run(folder, store, pool, settings, options, observer, start)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise disk_full(error.filename or folder, str(error.strerror)) from error
        raise


def _make_room(folder: Path, settings: Settings, observer: Observer) -> None:
    """Sets the folder's campaign aside if these settings differ from its own only in the seed."""
    with writing(folder) as store:
        if not store.exists or not settings.is_next_after(stored := store.settings()):
            return
        fixtures = store.fixtures()
    place = set_aside(folder, stored.seed or 0, fixtures)
    observer.note(f"the campaign with seed {stored.seed} has moved to {place}")


@contextmanager
def _reporting_trouble(folder: Path, store: CampaignStore) -> Iterator[None]:
    """Writes whatever stops a run into its reports, so that they never stay green or out
    of date."""
    try:
        yield
    except Exception as error:
        with suppress(OSError, sqlite3.Error):  # the trouble may be that nothing can be written
            if store.exists:
                with store.transaction():
                    store.set_trouble(str(error) or repr(error))
                write_report(summarise(folder, store))
        raise


def _run(
    folder: Path,
    store: CampaignStore,
    pool: JobPool,
    settings: Settings,
    options: RunOptions,
    observer: Observer,
    start: float,
) -> Summary:
    """Opens the targets, reruns the known fixtures, and then works until a limit is reached."""
    specs = settings.specs()
    rechecks = list(rechecks_of(options.known, specs))
    seeds = [] if store.exists else seed_graphs(settings.seeds or ())
    _wait_for_a_worker(pool, observer)
    infos = dict(zip(specs, _results(pool, [Describe(spec) for spec in specs]), strict=True))
    for spec in specs:  # so that a mistyped one is refused now
        for option in settings.versus_for(spec.name):
            options_then = tuple(dict((*spec.options, option)).items())
            _results(pool, [Describe(replace(spec, options=options_then))])
    known = _known(pool, rechecks, observer)
    with store.transaction():
        if not store.exists:
            _create(store, settings, infos, seeds)
        _note_versions(store, infos, observer)
    recorder = Recorder(folder, store, known, options.limits, observer.note, start)
    ranges = recorder.cases_to_run(_shares(options.cases, [spec.name for spec in specs]))
    streams = []
    for spec in specs:
        history, confirmed = History(store, spec.name), recorder.confirmed(spec.name)
        streams.append(Stream(spec, infos[spec], history, confirmed, *ranges[spec.name]))
    try:
        _work(Dispatcher(pool, recorder, streams, options, observer.note), folder, store, observer)
    except KeyboardInterrupt:
        if options.seconds is not None or options.cases is not None:  # or it is the usual end
            with store.transaction():
                store.set_trouble("the run was interrupted before it reached its limit")
        _finish(recorder, folder, store)
        raise
    return _finish(recorder, folder, store)


def _open_pool(options: RunOptions) -> JobPool:
    if options.cluster is None:
        return LocalPool(options.workers, options.limits)
    from .pools.cluster import ClusterPool

    return ClusterPool(options.cluster, options.limits)


def _wait_for_a_worker(pool: JobPool, observer: Observer) -> None:
    deadline = time.monotonic() + _JOIN_MINUTES * 60
    if not pool.slots:
        observer.note("waiting for a worker to join the cluster")
    while not pool.slots:
        if time.monotonic() > deadline:
            raise UserError(f"no worker joined in {_JOIN_MINUTES} minutes; run `dask worker`")
        time.sleep(_POLL_SECONDS)


def _results(pool: JobPool, jobs: Sequence[PoolJob]) -> list[Any]:
    """Runs the jobs on as many workers as there are, and gives their results in order."""
    results: dict[int, Any] = {}
    submitted = 0
    while len(results) < len(jobs):
        while submitted < min(len(jobs), len(results) + pool.slots):
            pool.submit(jobs[submitted])
            submitted += 1
        results |= {id(job): result for job, result in pool.finished(_POLL_SECONDS)}
    return [results[id(job)] for job in jobs]


def _known(pool: JobPool, rechecks: Sequence[Recheck], observer: Observer) -> list[KnownFailure]:
    """Runs the known fixtures, and returns the failures of those that still fail as recorded."""
    failures: list[KnownFailure | None] = _results(pool, rechecks)
    for job, failure in zip(rechecks, failures, strict=True):
        if failure is None:
            observer.note(f"{job.folder.name} does not fail here as recorded, so it hides nothing")
    return [failure for failure in failures if failure]


def _create(
    store: CampaignStore,
    settings: Settings,
    infos: dict[TargetSpec, TargetInfo],
    seeds: Sequence[Topology],
) -> None:
    """Creates the campaign in its store. Each target gets only the features that it supports."""
    store.create(settings, len(seeds))
    for spec, info in infos.items():
        undefined = set(Convergent).difference(info.convergent)
        features = features_without([*undefined, *info.without], settings.features or ())
        store.add_target(
            spec.name, [settings.profile] if settings.profile else info.profiles, features
        )
        for graph in seeds:
            keep_graph(store, spec.name, graph)


def _note_versions(
    store: CampaignStore, infos: dict[TargetSpec, TargetInfo], observer: Observer
) -> None:
    """Prints and stores the version of each target's tools, and notes one that has changed."""
    ours = version("cfgcut")
    for spec, info in infos.items():
        observer.note(f"{Path(spec.name).name}: {info.version}")
        lacking = [each for each in Convergent if each not in info.convergent]
        if info.convergent and lacking:
            observer.note(
                f"left out, as {spec.name} does not define them here: {', '.join(lacking)}"
            )
        if (before := store.versions(spec.name)) == (ours, info.version):
            continue
        if before:
            observer.note(f"earlier cases ran with cfgcut {before[0]} and {before[1]}")
        store.add_versions(spec.name, ours, info.version)


def _shares(cases: int | None, targets: Sequence[str]) -> dict[str, int | None]:
    """Deals the cases out to the targets in turn."""
    if cases is None:
        return dict.fromkeys(targets)
    return {target: len(range(k, cases, len(targets))) for k, target in enumerate(targets)}


def _work(dispatcher: Dispatcher, folder: Path, store: CampaignStore, observer: Observer) -> None:
    """Steps the dispatcher until it is done, and renews the status and the report on the way."""
    observer.status(summarise(folder, store), dispatcher.searching, 0)
    next_status, next_report = time.monotonic(), time.monotonic() + _REPORT_SECONDS
    while dispatcher.step(_POLL_SECONDS):
        now = time.monotonic()
        if now >= next_status:
            observer.status(summarise(folder, store), dispatcher.searching, dispatcher.unrecorded)
            next_status = _after(now, _STATUS_SECONDS)
        if now >= next_report:
            write_report(summarise(folder, store))
            next_report = _after(now, _REPORT_SECONDS)


def _after(began: float, least: float) -> float:
    """Returns when to repeat work that `began` then and has just ended: the more it cost, the
    later."""
    now = time.monotonic()
    return now + max(least, (now - began) / _REPORTING_SHARE)


def _finish(recorder: Recorder, folder: Path, store: CampaignStore) -> Summary:
    recorder.close()
    summary = summarise(folder, store)
    write_report(summary)
    return summary
