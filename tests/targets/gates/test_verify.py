"""The verifier on each format, and `cfgcut verify`."""

import json
import subprocess

import pytest
from restructuring_support import XIR_SAMPLES, xir

from cfgcut.compiler.oracle.verifier import Rule
from cfgcut.corpus.store import BUILT_IN
from cfgcut.reducer.formats.table import parse_document, read_document
from cfgcut.reducer.symptoms import complaint
from cfgcut.targets.oracles.gates.structure import verify_document
from support import cfgcut, needs

END = "return | -1"
LOOP, AFTER = "1: simple_loop | 2 | 9", f"9: {END}"


def rules(data):
    return {each.rule for each in verify_document(parse_document(data)).violations}


@pytest.mark.parametrize(
    "blocks",
    [
        # A loop with a conditional prepare block and an update block.
        [
            "1: loop | 2 | 3 4 9",
            "2: conditional_branch | 110 3 9",
            "3: continue | 4",
            "4: branch | 2",
            AFTER,
        ],
        # A plain edge from inside a switch to the merge of the loop.
        [LOOP, "2: switch | 101 3 4 | 4 0", "3: branch | 9", "4: branch | 2", AFTER],
        # A conditional with no merge, of which one edge leaves the `if` around it.
        ["1: if | 110 2 9 | 9", "2: conditional_branch | 110 9 3", "3: branch | 9", AFTER],
        # Arms that join before their merge.
        ["1: if | 110 2 3 | 9", "2: branch | 4", "3: branch | 4", "4: branch | 9", AFTER],
        # An `if` with no merge, a dead block with an edge, and an unknown instruction.
        ["1: 11 = clock ulong; if | 110 2 9 | -1", f"2: {END}", "3: branch | 9", AFTER],
        # A ray query, whose handlers go back to its dispatch.
        [
            "1: ray_query_loop | 2 | 9",
            "2: ray_query_dispatch | 90 9 3 4",
            "3: branch | 2",
            "4: branch | 2",
            AFTER,
        ],
    ],
)
def test_xir_may_use_all_that_luisa_allows(blocks):
    assert rules(xir(*blocks)) == set()


@pytest.mark.parametrize(
    ("rule", "blocks"),
    [
        (
            Rule.RAW_BRANCH,
            [LOOP, "2: conditional_branch | 110 3 4", "3: continue | 2", "4: break | 9", AFTER],
        ),
        (Rule.RAW_BRANCH, ["1: indexed_branch | 101 9", AFTER]),
        (Rule.RAW_BRANCH, ["1: branch | 9", "2: conditional_branch | 110 9 9", AFTER]),
        (Rule.UNIQUE_MERGE, ["1: if | 110 2 9 | 9", "2: if | 110 9 9 | 9", AFTER]),
        (Rule.BREAK, [LOOP, "2: switch | 101 3 4 | 4 0", "3: break | 9", "4: branch | 2", AFTER]),
        (
            Rule.CONTINUE,
            ["1: loop | 2 | 3 4 9", "2: branch | 3", "3: continue | 2", "4: branch | 2", AFTER],
        ),
        (Rule.NESTING, ["1: if | 110 2 9 | 9", "2: if | 110 9 3 | 3", "3: branch | 9", AFTER]),
        (Rule.NESTING, [LOOP, "2: simple_loop | 3 | 4", "3: branch | 9", "4: branch | 2", AFTER]),
        (Rule.SINGLE_ENTRY, ["1: if | 110 2 3 | 3", f"2: {END}", "3: branch | 2"]),
        (Rule.SINGLE_ENTRY, ["1: branch | 2", "2: if | 110 3 9 | 3", "3: branch | 2", AFTER]),
        (
            Rule.SINGLE_ENTRY,
            ["1: if | 110 2 3 | -1", "2: if | 110 3 9 | -1", "3: branch | 9", AFTER],
        ),
        (Rule.REDUCIBLE, ["1: if | 110 2 3 | 9", "2: branch | 3", "3: branch | 2", AFTER]),
        (
            Rule.DOMINANCE,
            ["1: if | 110 2 9 | 9", "2: 11 = clock ulong; branch | 9", f"9: print | 11; {END}"],
        ),
    ],
)
def test_each_rule_of_xir_can_be_broken(rule, blocks):
    assert rule in rules(xir(*blocks))


@pytest.mark.parametrize(
    "name", ["dsl-kernel.debug.xir", "structured.debug.xir", "structured-phi.xir"]
)
def test_luisas_own_dumps_are_structured(name):
    found = verify_document(read_document(XIR_SAMPLES / name))
    assert (found.violations, found.boundary_conditionals) == ((), 1)


@needs("llc-22", "spirv-val")
@pytest.mark.parametrize(
    ("name", "rule"),
    [
        ("branch-without-merge", Rule.RAW_BRANCH),
        ("shared-merge", Rule.UNIQUE_MERGE),
        ("selection-exit", Rule.NESTING),
    ],
)
def test_real_spirv_that_the_validator_refuses(name, rule):
    source = BUILT_IN / f"llvm-spirv-{name}" / "reproducer" / "input.ll"
    words = ["llc-22", "-O0", "-filetype=obj", source, "-o", "-"]
    data = subprocess.run(words, capture_output=True, check=True).stdout
    validator = ["spirv-val", "--target-env", "vulkan1.3", "-"]
    is_valid = (
        subprocess.run(validator, input=data, capture_output=True, check=False).returncode == 0
    )
    assert rules(data) == set() if is_valid else rule in rules(data)


def test_the_command_gives_the_four_counters():
    done = cfgcut("verify", XIR_SAMPLES / "eight-block-return.interchange.xir", "--json")
    assert done.returncode == 1
    found = json.loads(done.stdout)
    assert found["counters"] == {
        "irreducible": 0,
        "unstructured": 1,
        "invalid_construct": 1,
        "iteration_limit": 0,
    }
    assert found["violations"][0]["block"] == "8"


@pytest.mark.parametrize(
    ("name", "text", "flags", "said"),
    [
        ("a.ll", "define void @f() {\nret void\n}\n", [], "declares no merges"),
        ("a.cfg", "cfg 2\na:\nreturn\n", ["--gate", "growth"], "--input"),
        ("a.cfg", "cfg 2\na:\nreturn\n", ["--gate", "size"], "'size' is no gate"),
    ],
)
def test_the_command_refuses_what_it_cannot_judge(tmp_path, name, text, flags, said):
    (tmp_path / name).write_text(text)
    done = cfgcut("verify", tmp_path / name, *flags)
    assert (done.returncode, said in done.stderr) == (2, True)


def test_what_the_command_prints_gives_a_reduction_its_signature():
    done = cfgcut("verify", XIR_SAMPLES / "eight-block-return.interchange.xir")
    symptom, *_ = complaint(done.returncode, done.stdout)
    assert symptom == "the output breaks the single entry rule"
