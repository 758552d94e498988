import json
import shutil

from cfgcut.corpus.fixture import Fixture, Source
from cfgcut.corpus.store import BUILT_IN, add_fixture
from support import cfgcut, needs

NEW_SYNTAX = b"define i32 @f(i32 %a) {\n  %b = or disjoint i32 %a, 1\n  ret i32 %b\n}\n"


@needs("opt-14", "opt-19", "opt-22", "spirv-opt")
def test_only_a_verdict_of_the_tool_is_a_pass_or_a_failure(tmp_path):
    for name in ("six-booleans", "spirv-opt-unroll-stale-phi", "structurizecfg-hoisted-value"):
        shutil.copytree(BUILT_IN / name, tmp_path / name)
    add_fixture(tmp_path, Fixture(Source(".ll", NEW_SYNTAX), "llvm-o2"), "new-syntax")
    done = cfgcut("bisect", tmp_path, *(f"--tool=opt-{n}" for n in (14, 19, 22)), "--json")
    rows = json.loads(done.stdout)
    assert [row["verdicts"] for row in rows] == [
        ["invalid", "pass", "pass"],
        ["skipped"] * 3,
        ["skipped"] * 3,
        ["pass", "pass", "fail"],
    ]
    assert (done.returncode, rows[3]["changes"]) == (0, ["broken between opt-19 and opt-22"])


def test_a_mistyped_tool_is_refused():
    done = cfgcut("bisect", "structurizecfg-hoisted-value", "--tool", "opt-9999")
    assert (done.returncode, done.stderr) == (2, "cfgcut: opt-9999: no such program\n")
