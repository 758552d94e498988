from dataclasses import replace

import pytest
from toy_target import BAD, GOOD

from cfgcut.compiler.ir.text import render
from cfgcut.corpus.fixture import Fixture, Source, Status
from cfgcut.corpus.store import BUILT_IN, add_fixture, find_fixtures, read_fixture
from cfgcut.fuzz.replay import Request, Result, replay_fixture
from cfgcut.targets.workers.cache import WorkerCache
from cfgcut.targets.workers.worker import Limits
from support import ROOT

FAILS, PASSES = (Source(".cfg", render(module).encode()) for module in (BAD, GOOD))
CRASH = Fixture(
    FAILS, "toy", "toy 1", kind="crash", signature="assertion in Toy::lower: no switches"
)
FIXED = replace(CRASH, status=Status.FIXED)
NO_ARGUMENTS = "sh -c 'test $# = 0 && grep -q index module.cfg' test"


@pytest.fixture(scope="module")
def workers():
    workers = WorkerCache(Limits())
    yield workers
    workers.close()


def marked(folder):
    fixture = read_fixture(folder)
    needs_gpu = fixture.target in ("cuda", "nvrtc") or ("adapter", "NVIDIA") in fixture.options
    return pytest.param(folder, id=folder.name, marks=[pytest.mark.gpu] * needs_gpu)


@pytest.mark.parametrize("folder", [marked(folder) for folder in find_fixtures(BUILT_IN)])
def test_the_corpus(folder, workers):
    fixture = read_fixture(folder)
    # A target file runs only if it is named, and those of the corpus are among the examples.
    is_example = fixture.target.startswith("docs/examples/")
    request = Request(target=str(ROOT / fixture.target) if is_example else None)
    replayed = replay_fixture(folder, request, workers)
    if folder.name.startswith(("lavapipe-26", "pocl-7")) and not replayed.same_version:
        # Debian's are older, and CI has those.
        assert replayed.result in (Result.SKIPPED, Result.NOW_PASSES, Result.OPEN), replayed.note
        return
    if replayed.result is Result.SKIPPED:
        pytest.skip(replayed.note)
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
        (replace(CRASH, target=None), Request(test="grep -q index"), Result.OPEN),
        (replace(FIXED, target=None), Request(test="grep -q suspend"), Result.PASSED),
        (replace(FIXED, target=None), Request(test=NO_ARGUMENTS), Result.FAILED),
        (replace(FIXED, target=None), Request(test="sh -c '! test -f \"$0\"'"), Result.PASSED),
        (CRASH, Request(fault="epoch-merge"), Result.SKIPPED),
        (replace(CRASH, target="llvm-o2", options=(("tool", "opt-0"),)), Request(), Result.SKIPPED),
        (replace(CRASH, module=Source(".cfg", b"cfg 1\n?")), Request(), Result.UNREADABLE),
    ],
)
def test_results(toy, workers, tmp_path, fixture, request_, result):
    assert replay_fixture(add_fixture(tmp_path, fixture), request_, workers).result is result


@pytest.mark.parametrize("status", [Status.OPEN, Status.FIXED])
@pytest.mark.parametrize(
    ("name", "judge"),
    [("llvm-spirv-back-edge", "validator"), ("spirv-opt-licm-hoisted-load", "adapter")],
)
def test_a_fixture_does_not_pass_for_want_of_its_judge(workers, tmp_path, name, judge, status):
    fixture = replace(read_fixture(BUILT_IN / name), status=status)
    request = Request(options=((judge, "none"),))
    replayed = replay_fixture(add_fixture(tmp_path, fixture), request, workers)
    assert replayed.result is Result.SKIPPED
    if "cannot show" not in replayed.note:
        pytest.skip(replayed.note)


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
