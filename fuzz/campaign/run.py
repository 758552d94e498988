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
from .ledger import Ledger
from .pools.local import LocalPool
from .pools.pool import Describe, Job, Pool
from .seeds import seed_graphs
from .settings import RunOptions, Settings
from .store import Store
from .stream import Stream
from .summary import Summary, summarise

_POLL_SECONDS = 0.25
_PATIENCE_MINUTES = 10
_STATUS_SECONDS = 0.5
_REPORT_SECONDS = 10.0
_REPORTING_SHARE = 0.01


class Observer:
    """Told how a run is going. This one ignores it."""

    def note(self, text: str) -> None:
        pass

    def status(self, summary: Summary, searching: bool, unrecorded: int) -> None:
        """`unrecorded` cases have run, and wait for an earlier one before they are counted."""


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
    """A campaign with another seed is the next of a series, so the last one is set aside."""
    with writing(folder) as store:
        if not store.exists or not settings.is_next_after(stored := store.settings()):
            return
        fixtures = store.fixtures()
    place = set_aside(folder, stored.seed or 0, fixtures)
    observer.note(f"the campaign with seed {stored.seed} has moved to {place}")


@contextmanager
def _reporting_trouble(folder: Path, store: Store) -> Iterator[None]:
    """Whatever stops a run goes into its reports, so that they never stay green, or out of date."""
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
    store: Store,
    pool: Pool,
    settings: Settings,
    options: RunOptions,
    observer: Observer,
    start: float,
) -> Summary:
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
    ledger = Ledger(folder, store, known, options.limits, observer.note, start)
    ranges = ledger.cases_to_run(_shares(options.cases, [spec.name for spec in specs]))
    streams = []
    for spec in specs:
        history, confirmed = History(store, spec.name), ledger.confirmed(spec.name)
        streams.append(Stream(spec, infos[spec], history, confirmed, *ranges[spec.name]))
    try:
        _work(Dispatcher(pool, ledger, streams, options, observer.note), folder, store, observer)
    except KeyboardInterrupt:
        if options.seconds is not None or options.cases is not None:  # or it is the usual end
            with store.transaction():
                store.set_trouble("the run was interrupted before it reached its limit")
        _finish(ledger, folder, store)
        raise
    return _finish(ledger, folder, store)


def _open_pool(options: RunOptions) -> Pool:
    if options.cluster is None:
        return LocalPool(options.workers, options.limits)
    from .pools.cluster import ClusterPool

    return ClusterPool(options.cluster, options.limits)


def _wait_for_a_worker(pool: Pool, observer: Observer) -> None:
    deadline = time.monotonic() + _PATIENCE_MINUTES * 60
    if not pool.slots:
        observer.note("waiting for a worker to join the cluster")
    while not pool.slots:
        if time.monotonic() > deadline:
            raise UserError(f"no worker joined in {_PATIENCE_MINUTES} minutes; run `dask worker`")
        time.sleep(_POLL_SECONDS)


def _results(pool: Pool, jobs: Sequence[Job]) -> list[Any]:
    """Runs the jobs on as many workers as there are, and gives their results in order."""
    results: dict[int, Any] = {}
    submitted = 0
    while len(results) < len(jobs):
        while submitted < min(len(jobs), len(results) + pool.slots):
            pool.submit(jobs[submitted])
            submitted += 1
        results |= {id(job): result for job, result in pool.finished(_POLL_SECONDS)}
    return [results[id(job)] for job in jobs]


def _known(pool: Pool, rechecks: Sequence[Recheck], observer: Observer) -> list[KnownFailure]:
    failures: list[KnownFailure | None] = _results(pool, rechecks)
    for job, failure in zip(rechecks, failures, strict=True):
        if failure is None:
            observer.note(f"{job.folder.name} does not fail here as recorded, so it hides nothing")
    return [failure for failure in failures if failure]


def _create(
    store: Store, settings: Settings, infos: dict[TargetSpec, TargetInfo], seeds: Sequence[Topology]
) -> None:
    store.create(settings, len(seeds))
    for spec, info in infos.items():
        undefined = set(Convergent).difference(info.convergent)
        features = features_without([*undefined, *info.without], settings.features or ())
        store.add_target(
            spec.name, [settings.profile] if settings.profile else info.profiles, features
        )
        for graph in seeds:
            keep_graph(store, spec.name, graph)


def _note_versions(store: Store, infos: dict[TargetSpec, TargetInfo], observer: Observer) -> None:
    ours = version("cfgcut")
    for spec, info in infos.items():
        observer.note(f"{Path(spec.name).name}: {info.version}")
        if info.convergent and (
            lacking := [each for each in Convergent if each not in info.convergent]
        ):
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


def _work(dispatcher: Dispatcher, folder: Path, store: Store, observer: Observer) -> None:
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
    """When to repeat work that `began` then and has just ended: the more it cost, the later."""
    now = time.monotonic()
    return now + max(least, (now - began) / _REPORTING_SHARE)


def _finish(ledger: Ledger, folder: Path, store: Store) -> Summary:
    ledger.close()
    summary = summarise(folder, store)
    write_report(summary)
    return summary
