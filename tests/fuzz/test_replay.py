import os
from dataclasses import replace

import pytest
from on_devices import device_or_skip
from toy_target import BAD, GOOD

from cfgcut.compiler.ir.text import load, render
from cfgcut.corpus.fixture import Fixture, Source, Status
from cfgcut.corpus.store import BUILT_IN, add_fixture, find_fixtures, read_fixture
from cfgcut.fuzz.replay import Request, Result, replay_fixture
from cfgcut.fuzz.replay_commands import Given
from cfgcut.reducer.running.recorded import JudgeOption
from cfgcut.targets.table import open_target
from cfgcut.targets.target import TargetSpec
from cfgcut.targets.workers.cache import WorkerCache
from cfgcut.targets.workers.worker import Limits
from support import needs

FAILS, PASSES = (Source(".cfg", render(module).encode()) for module in (BAD, GOOD))
CRASH = Fixture(
    FAILS, "toy", "toy 1", kind="crash", signature="assertion in Toy::lower: no switches"
)
FIXED = replace(CRASH, status=Status.FIXED)
NO_ARGUMENTS = "sh -c 'test $# = 0 && grep -q index module.cfg' test"
CLSPV = BUILT_IN / "clspv-nested-loop-return"
PASSES_ON = {
    "lavapipe-26-continue-in-switches": "Mesa 22.3",
    "lavapipe-26-endless-loop": "Mesa 22.3",
    "pocl-7-barrier-in-case": "Portable Computing Language 3.1",
    "pocl-7-load-after-barrier": "Portable Computing Language 3.1",
}
"""The fixtures whose bugs are newer than Debian 12's drivers, each with the driver that CI has."""
SHORTER_LIMITS = {"amdgpu-dead-loop-hang": 2.0}
"""Hangs that need not be waited out. A module of this size compiles in a fraction of that time."""


def by_test(command):
    return Request(commands=(Given(JudgeOption.TEST, command),))


@pytest.fixture(scope="module")
def workers():
    workers = WorkerCache(Limits())
    yield workers
    workers.close()


def version_here(fixture, workers):
    with workers.worker(TargetSpec(fixture.target, None, fixture.options)) as worker:
        return worker.info.version


def marked(folder):
    fixture = read_fixture(folder)
    needs_gpu = fixture.target in ("cuda", "nvrtc") or ("adapter", "NVIDIA") in fixture.options
    return pytest.param(folder, id=folder.name, marks=[pytest.mark.gpu] if needs_gpu else [])


@needs("spirv-val")
def test_the_stored_output_of_clspv_is_wrong(tmp_path, monkeypatch):
    """clspv has no package of its makers', so a script gives back what it wrote."""
    device_or_skip("vulkan")
    stand_in = tmp_path / "clspv"
    stand_in.write_text(f"#!/bin/sh\ncp '{CLSPV}/artifacts/output.spv' \"$3\"\n")
    stand_in.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    target = open_target(TargetSpec(read_fixture(CLSPV).target))
    verdict = target.check(load(CLSPV / "module.cfg"))
    assert verdict.detail.startswith("instance 6: out[0] is 0x4, and should be 0x1")


@pytest.mark.parametrize(
    "folder", [marked(folder) for folder in find_fixtures(BUILT_IN) if folder != CLSPV]
)
def test_the_corpus(folder, workers):
    fixture = read_fixture(folder)
    # A target file runs only if it is named, and those of the corpus are among the examples.
    named = fixture.target if TargetSpec(fixture.target).is_file else None
    request = Request(target=named, timeout=SHORTER_LIMITS.get(folder.name))
    replayed = replay_fixture(folder, request, workers)
    if replayed.result is Result.SKIPPED:
        pytest.skip(replayed.note)
    if folder.name in PASSES_ON and PASSES_ON[folder.name] in version_here(fixture, workers):
        assert replayed.result is Result.NOW_PASSES, replayed.note
        return
    if replayed.result is Result.NOW_PASSES and not replayed.same_version:
        pytest.skip(f"it passes with other tools than {fixture.target_version}")
    is_open = fixture.status is Status.OPEN and fixture.fault is None
    assert replayed.result is (Result.OPEN if is_open else Result.PASSED), replayed.note
    assert not is_open or replayed.verdict.kind == fixture.kind
    if fixture.fault:
        verdict = replay_fixture(folder, Request(fault=fixture.fault), workers).verdict
        assert verdict.failed == fixture.fails_under_fault
        assert not verdict.failed or verdict.kind == fixture.kind


@pytest.mark.parametrize(
    ("fixture", "request_", "result"),
    [
        (CRASH, Request(), Result.OPEN),
        (FIXED, Request(), Result.FAILED),
        (replace(CRASH, module=PASSES), Request(), Result.NOW_PASSES),
        (replace(FIXED, module=PASSES, original=FAILS), Request(), Result.PASSED),
        (replace(FIXED, module=PASSES, original=FAILS), Request(original=True), Result.FAILED),
        (replace(CRASH, module=PASSES, original=FAILS), Request(original=True), Result.FAILED),
        (replace(FIXED, module=PASSES, original=PASSES), Request(original=True), Result.PASSED),
        (replace(CRASH, signature="another"), Request(), Result.FAILED),
        (replace(CRASH, signature="another", target_version="toy 0"), Request(), Result.FAILED),
        (CRASH, Request(options=(("how", "fine"),)), Result.NOW_PASSES),
        (replace(CRASH, target=None), by_test("grep -q index"), Result.OPEN),
        (replace(FIXED, target=None), by_test("grep -q suspend"), Result.PASSED),
        (replace(FIXED, target=None), by_test(NO_ARGUMENTS), Result.FAILED),
        (replace(FIXED, target=None), by_test("sh -c '! test -f \"$0\"'"), Result.PASSED),
        (CRASH, Request(fault="epoch-merge"), Result.SKIPPED),
        (replace(CRASH, target="llvm-o2", options=(("tool", "opt-0"),)), Request(), Result.SKIPPED),
        (replace(CRASH, module=Source(".cfg", b"cfg 1\n?")), Request(), Result.UNREADABLE),
    ],
)
def test_results(toy, workers, tmp_path, fixture, request_, result):
    assert replay_fixture(add_fixture(tmp_path, fixture), request_, workers).result is result


@pytest.mark.parametrize("status", [Status.OPEN, Status.FIXED])
@pytest.mark.parametrize(
    ("name", "judge", "missing"),
    [
        ("llvm-spirv-back-edge", "validator", "not validated"),
        pytest.param("spirv-opt-licm-hoisted-load", "adapter", "not run", marks=needs("spirv-opt")),
    ],
)
def test_a_fixture_does_not_pass_for_want_of_its_judge(
    workers, tmp_path, name, judge, missing, status
):
    fixture = replace(read_fixture(BUILT_IN / name), status=status)
    request = Request(options=((judge, "none"),))
    replayed = replay_fixture(add_fixture(tmp_path, fixture), request, workers)
    assert replayed.result is Result.SKIPPED
    assert f"{missing}: the option {judge}=none turns that off" in replayed.note


def test_a_strangers_fixture_runs_nothing(workers, tmp_path):
    program, evidence = tmp_path / "program", tmp_path / "ran"
    program.write_text(f"#!/bin/sh\ntouch '{evidence}'\n")
    program.chmod(0o755)
    own_tool = replace(CRASH, target="llvm-o2", options=(("tool", str(program)),))
    for fixture, request in (
        (own_tool, Request()),
        (own_tool, Request(target="llvm-o2")),
        (replace(CRASH, target=str(tmp_path / "own.toml")), Request()),
        (replace(CRASH, target=None, test=str(program)), Request()),
    ):
        replayed = replay_fixture(add_fixture(tmp_path / "corpus", fixture), request, workers)
        assert replayed.result is Result.SKIPPED
        assert "--" in replayed.note  # the flag by which the user can vouch for it
    assert not evidence.exists()
