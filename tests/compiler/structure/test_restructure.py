import os
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cfgcut.compiler.ast import render_ast, translate
from cfgcut.compiler.ast.tree import depth
from cfgcut.compiler.errors import InvalidModule
from cfgcut.compiler.ir import Branch, Unreachable, merge_of, successors
from cfgcut.compiler.ir.text import load, parse, render
from cfgcut.compiler.oracle.interpreter import Interpreter
from cfgcut.compiler.oracle.tree import AstInterpreter
from cfgcut.compiler.passes import PassError, Passes
from cfgcut.compiler.structure import Mode, restructure
from cfgcut.compiler.structure.nest import Nest
from cfgcut.corpus.store import BUILT_IN
from cfgcut.fuzz.generator import Ending, Node, fill, generate
from cfgcut.fuzz.generator.exhaustive import every_module
from cfgcut.fuzz.strategies import modules
from cfgcut.targets.faults import find_fault
from cfgcut.targets.oracles.gates import Gates
from support import cfgcut

EPOCH_MERGE = find_fault("epoch-merge").passes
EIGHT_BLOCKS = ["eight-block-return", "eight-block-unreachable"]
ZERO = {"irreducible": 0, "unstructured": 0, "invalid_construct": 0, "iteration_limit": 0}


def fixture(name):
    return load(BUILT_IN / name / "module.cfg")


def passes_gates(module, **options):
    verdict = Gates(module, **options).verdict()
    assert verdict.outcome == "pass", f"{verdict}\n{render(module)}"


@pytest.mark.parametrize("mode", Mode)
@pytest.mark.parametrize("name", EIGHT_BLOCKS)
def test_the_eight_block_case(name, mode):
    module = fixture(name)
    result = restructure(module, mode=mode)
    assert (len(module.blocks), result.report.counters) == (8, ZERO)
    assert len(result.module.blocks) <= 24
    passes_gates(module)
    assert restructure(module, EPOCH_MERGE, mode).report.counters == ZERO | {"unstructured": 1}


def test_a_dispatch_with_no_merge_in_its_epoch_gets_one_that_no_edge_reaches():
    blocks = restructure(fixture("eight-block-return")).module.by_label()
    (dispatch,) = (b.terminator for b in blocks.values() if isinstance(b.terminator, Branch))
    assert blocks[merge_of(dispatch)].terminator == Unreachable()
    assert all(dispatch.merge not in successors(block.terminator) for block in blocks.values())


def test_the_negative_control_does_not_meet_the_fault():
    passes_gates(fixture("direct-continue-break"), passes=EPOCH_MERGE)
    assert restructure(fixture("direct-continue-break")).report.boundary_conditionals == 1


def test_only_a_transaction_undoes_a_failure():
    module = fixture("eight-block-return")
    assert restructure(module, EPOCH_MERGE, Mode.TRANSACTIONAL).module == module
    assert restructure(module, EPOCH_MERGE, Mode.IN_PLACE).module != module


def test_the_iteration_limit_is_counted():
    module = generate(1, 30, features=())
    stopped = restructure(module, iteration_limit=5)
    assert (stopped.report.iteration_limit, stopped.module) == (1, module)
    assert restructure(module, iteration_limit=4 * 3 * 30).report.succeeded


def test_the_driver_names_the_pass_that_raised():
    class Broken(Nest):
        def run(self):
            raise KeyError("x")

    with pytest.raises(PassError, match="nest: KeyError"):
        restructure(generate(1, 30), Passes((Broken,)))


def test_structure_that_is_declared_wrongly_is_worked_out_afresh():
    passes_gates(parse("cfg 1\ne:\n if true, a, b, merge a\na:\n break b\nb:\n continue e"))


@given(modules(max_blocks=50))
def test_generated_modules_pass_every_gate(module):
    passes_gates(module, instances=6)


def test_every_small_graph_passes_every_gate():
    for module in (*every_module(3), *every_module(2, successors=4)):
        passes_gates(module, instances=2, fuel=16)


@st.composite
def arbitrary_topologies(draw):
    size = draw(st.integers(2, 14))
    nodes = []
    for at in range(size):
        fewest = 1 if at < size // 2 else 0
        targets = tuple(draw(st.lists(st.integers(0, size - 1), min_size=fewest, max_size=4)))
        endings = [each for each in Ending if each is not Ending.OTHER and each.fits(len(targets))]
        nodes.append(Node(f"b{at}", draw(st.sampled_from(endings)), targets))
    return tuple(nodes)


@settings(max_examples=150)
@given(arbitrary_topologies())
def test_arbitrary_graphs_pass_every_gate(topology):
    passes_gates(fill(topology, Random(0)), instances=6, fuel=60)


def test_loops_nest_deeper_than_the_python_stack():
    deep = 1_200
    heads = [Node(f"head{k}", Ending.JUMP, (k + 1,), payload=False) for k in range(deep)]
    latches = [Node(f"latch{k}", Ending.BRANCH, (deep - 1 - k, deep + k + 1)) for k in range(deep)]
    module = fill((*heads, *latches, Node("exit", Ending.RETURN)), Random(0))
    result = restructure(module)
    body = translate(result.module)
    assert result.report.succeeded and depth(body) > deep
    assert render_ast(result.module).count("loop {") == deep
    tree = AstInterpreter(result.module, module.by_label())
    assert tree.run(0, fuel=5_000) == Interpreter(module).run(0, fuel=5_000)


def test_a_run_of_early_returns_stays_flat_in_the_tree():
    tests = [Node(f"test{k}", Ending.BRANCH, (51 + k, k + 1)) for k in range(50)]
    exits = [Node(f"exit{k}", Ending.RETURN) for k in range(51)]
    assert depth(translate(restructure(fill((*tests, *exits), Random(0))).module)) == 1


def test_only_a_structured_module_has_a_tree():
    with pytest.raises(InvalidModule, match="not structured"):
        translate(fixture("eight-block-return"))


def test_the_output_does_not_depend_on_hash_order(tmp_path):
    path = tmp_path / "m.cfg"
    path.write_text(render(generate(3, 200, "irreducible")))
    first, second = (
        cfgcut("compile", path, "--emit", "structured", env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    )
    assert first.stdout == second.stdout and ".enter" in first.stdout
