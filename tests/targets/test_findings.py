"""The corpus's real findings. Replaying them all is `tests/fuzz/test_replay.py`'s job."""

import pytest

from cfgcut.compiler.errors import MissingTool
from cfgcut.compiler.ir.text import parse
from cfgcut.corpus.store import BUILT_IN, find_fixtures, read_fixture
from cfgcut.targets.table import open_target
from cfgcut.targets.target import TargetSpec
from support import ROOT


def opened(name):
    fixture = read_fixture(BUILT_IN / name)
    try:
        target = open_target(TargetSpec(fixture.target, None, fixture.options))
    except MissingTool as error:
        pytest.skip(str(error))
    return fixture, target, parse(fixture.module.data.decode(), name)


@pytest.mark.parametrize(
    "name",
    [
        "fix-irreducible-cycle-left",
        "structurizecfg-hoisted-value",
        "coro-split-14-escaped-local",
        "llvm-spirv-switch-leaves-loop",
        "spirv-opt-peeling-pointer-phi",
        "spirv-cross-dropped-merge",
    ],
)
def test_the_tool_alone_agrees_with_the_target(name, reproduce):
    fixture, target, module = opened(name)
    verdict = target.check(module)
    if not verdict.failed and target.version() != fixture.target_version:
        pytest.skip(f"it passes with {target.version()}")
    assert verdict.failed
    now = target.reproducer(module, verdict)
    assert reproduce(fixture.reproducer_files, fixture.reproducer_command) != 0
    assert reproduce(now.files, now.command) != 0


@pytest.mark.parametrize(
    ("name", "blamed"),
    [
        ("llvm-spirv-selector-not-dominating", "Guilty pass: structurize SPIRV"),
        ("llvm-spirv-no-candidate", "The tool stops in structurize SPIRV"),
    ],
)
def test_a_back_end_is_blamed_from_its_dumps(name, blamed):
    _, target, module = opened(name)
    assert target.explain(module, target.check(module)).startswith(blamed)


def test_the_manual_lists_every_finding():
    pages = "".join((ROOT / "docs" / page).read_text() for page in ("findings.md", "devices.md"))
    found = [folder for folder in find_fixtures(BUILT_IN) if read_fixture(folder).status == "open"]
    assert len(found) >= 15
    assert [folder.name for folder in found if f"`{folder.name}`" not in pages] == []
