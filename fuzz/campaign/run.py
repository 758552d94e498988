"""One run of a campaign: open or create the folder, work until a limit, write the report."""

import errno
import sqlite3
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ...base.errors import UserError
from ...compiler.dressing.features import Meeting
from ...targets.target import TargetSpec
from ...targets.workers.protocol import TargetInfo
from ..generator import Topology
from ..report.files import write_report
from .dispatch import Dispatcher
from .folder import locked
from .history import History, keep_graph
from .inputs import Recheck, known_failures, seed_graphs
from .ledger import Known, Ledger
from .pools.local import LocalPool
from .pools.pool import Describe, Job, Pool
from .settings import RunOptions, Settings
from .store import connect, create, disk_full, refuse_damage, stored_settings, upgrade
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

    def status(self, summary: Summary, searching: bool) -> None:
        pass


def run_campaign(
    folder: Path, settings: Settings, options: RunOptions, observer: Observer | None = None
) -> Summary:
    """Starts the campaign in `folder`, or resumes it. An interrupt saves all, and is raised."""
    start, observer = time.monotonic(), observer or Observer()
    try:
        with locked(folder), closing(_open_pool(options)) as pool, connect(folder) as store:
            refuse_damage(store)
            stored = stored_settings(store)
            settings = settings.resuming(stored, folder) if stored else settings.with_defaults()
            specs = settings.specs()
            rechecks = list(known_failures(options.known, specs))
            seeds = [] if stored else seed_graphs(settings.seeds or ())
            _wait_for_a_worker(pool, observer)
            infos = {spec: _finished(pool, Describe(spec)) for spec in specs}
            for spec in specs:  # so that a mistyped one is refused now
                for option in settings.versus_for(spec.name):
                    options_then = tuple(dict((*spec.options, option)).items())
                    _finished(pool, Describe(replace(spec, options=options_then)))
            known = _known(pool, rechecks, observer)
            with store:
                if stored is None:
                    _create(store, settings, infos, seeds)
                upgrade(store)
                _note_versions(store, infos, observer)
            ledger = Ledger(folder, store, known, observer.note, start)
            streams = [
                Stream(
                    spec, infos[spec], History(store, spec.name), ledger.confirmed(spec.name), end
                )
                for spec, end in zip(specs, _shares(options.cases, len(specs)), strict=True)
            ]
            try:
                _work(Dispatcher(pool, ledger, streams, options), folder, store, observer)
            except KeyboardInterrupt:
                _finish(ledger, folder, store)
                raise
            return _finish(ledger, folder, store)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise disk_full(error.filename or folder, str(error.strerror)) from error
        raise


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


def _finished(pool: Pool, job: Job) -> Any:
    pool.submit(job)
    while not (done := pool.finished(_POLL_SECONDS)):
        pass
    return done[0][1]


def _known(pool: Pool, rechecks: Sequence[Recheck], observer: Observer) -> Known:
    known: dict[tuple[str, str, str], Path] = {}
    for job in rechecks:
        if not (signatures := _finished(pool, job)):
            observer.note(f"{job.folder.name} does not fail here as recorded, so it hides nothing")
        for signature in signatures:
            known.setdefault((job.spec.name, job.fixture.kind or "", signature), job.folder)
    return known


def _create(
    store: sqlite3.Connection,
    settings: Settings,
    infos: dict[TargetSpec, TargetInfo],
    seeds: Sequence[Topology],
) -> None:
    create(store, settings, len(seeds))
    for spec, info in infos.items():
        profiles = settings.profile or " ".join(info.profiles)
        store.execute("INSERT INTO targets (name, profiles) VALUES (?, ?)", (spec.name, profiles))
        rows = [(spec.name, str(feature)) for feature in info.meetings]
        store.executemany("INSERT INTO meetings VALUES (?, ?)", rows)
        for graph in seeds:
            keep_graph(store, spec.name, graph)


def _note_versions(
    store: sqlite3.Connection, infos: dict[TargetSpec, TargetInfo], observer: Observer
) -> None:
    ours = version("cfgcut")
    for spec, info in infos.items():
        observer.note(f"{Path(spec.name).name}: {info.version}")
        if info.meetings and (lacking := [each for each in Meeting if each not in info.meetings]):
            observer.note(
                f"left out, as {spec.name} does not define them here: {', '.join(lacking)}"
            )
        query = "SELECT cfgcut, tools FROM versions WHERE target = ? ORDER BY rowid DESC"
        before = store.execute(query, (spec.name,)).fetchone()
        if before and tuple(before) == (ours, info.version):
            continue
        if before:
            observer.note(f"earlier cases ran with cfgcut {before[0]} and {before[1]}")
        store.execute(
            "INSERT INTO versions SELECT name, cases, ?, ? FROM targets WHERE name = ?",
            (ours, info.version, spec.name),
        )


def _shares(cases: int | None, targets: int) -> list[int | None]:
    return [None if cases is None else len(range(k, cases, targets)) for k in range(targets)]


def _work(
    dispatcher: Dispatcher, folder: Path, store: sqlite3.Connection, observer: Observer
) -> None:
    observer.status(summarise(folder, store), dispatcher.searching)
    next_status, next_report = time.monotonic(), time.monotonic() + _REPORT_SECONDS
    while dispatcher.step(_POLL_SECONDS):
        now = time.monotonic()
        if now >= next_status:
            observer.status(summarise(folder, store), dispatcher.searching)
            next_status = _after(now, _STATUS_SECONDS)
        if now >= next_report:
            write_report(summarise(folder, store))
            next_report = _after(now, _REPORT_SECONDS)


def _after(began: float, least: float) -> float:
    """When to repeat work that `began` then and has just ended: the more it cost, the later."""
    now = time.monotonic()
    return now + max(least, (now - began) / _REPORTING_SHARE)


def _finish(ledger: Ledger, folder: Path, store: sqlite3.Connection) -> Summary:
    ledger.close()
    summary = summarise(folder, store)
    write_report(summary)
    return summary
