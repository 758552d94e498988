"""Guards, exceptions, awaits and destruction, in each lowering, against the interpreter."""

import shutil
import subprocess
from dataclasses import replace
from functools import cache
from random import Random

import pytest
from arbitrary import arbitrary

from cfgcut.compiler.ir import TRUE, Buffer, Event, EventKind, Role, Type, Variable, u32
from cfgcut.compiler.ir.features import Feature
from cfgcut.compiler.ir.text import parse, render
from cfgcut.compiler.ir.unwinding import unwinds
from cfgcut.compiler.ir.validate import validate
from cfgcut.compiler.oracle.interpreter import Interpreter, Status
from cfgcut.compiler.unwinding.flatten import flattened
from cfgcut.fuzz.generator import generate
from cfgcut.fuzz.generator.features import OF_COROUTINES
from cfgcut.reducer.edits import Aspect, Simplify
from cfgcut.reducer.formats.cfg import CfgDocument
from cfgcut.targets.faults.unwinding import UNWINDING_FAULTS
from cfgcut.targets.forms import FORMS
from cfgcut.targets.oracles.gates import Gates
from cfgcut.targets.table import open_target
from cfgcut.targets.target import TargetSpec
from cfgcut.targets.verdict import Kind, Outcome

NESTED = """cfg 2
set destroy-after 0,1,2,never,never
function fail(n: u32) noinline {
var odd: bool
entry:
  guard n
  odd = cast n
  throw odd, n
  return
}
function child(n: u32): u32 {
entry:
  guard n
  suspend later
later:
  n = add n, 2
  fail(n)
  return n
}
output out[1]
output cleanups[1]
var x, caught: u32
entry:
  x = id
  caught = 0
  guard x
  caught = catch
  x = child(x)
  end
  x = shr x, 1
  suspend again
again:
  x = child(x)
  out[0] = caught
  return
"""


@cache
def case(seed):
    return generate(seed, 10, "coroutines")


def tool(name):
    return pytest.param(name, marks=pytest.mark.skipif(not shutil.which(name), reason=f"no {name}"))


def scattered(seed):
    """Events anywhere in any graph, balanced or not."""
    rng = Random(seed)
    events = [
        Event(EventKind.GUARD, (), (u32(seed),)),
        Event(EventKind.GUARD, (), (u32(1),)),
        Event(EventKind.CATCH, ("event",)),
        Event(EventKind.END),
        Event(EventKind.SUSPEND, ("event",)),
        Event(EventKind.THROW, (), (TRUE, u32(5))),
    ]

    def scatter(body):
        blocks = []
        for block in body.blocks:
            code = list(block.instructions)
            for event in rng.choices(events, (2, 2, 4, 2, 2, 1), k=rng.randrange(5)):
                code.insert(rng.randint(0, len(code)), event)
            blocks.append(replace(block, instructions=tuple(code)))
        variables = (*body.variables, Variable("event", Type.U32))
        return replace(body, blocks=tuple(blocks), variables=variables)

    module = arbitrary(seed, 5).with_bodies(scatter)
    buffers = (*module.buffers, Buffer("cleanups", Role.OUTPUT, 1))
    return replace(module, buffers=buffers, settings=(("destroy-after", "1,never,3"),))


def test_flattening_keeps_the_effects_of_events_anywhere():
    compared = 0
    for module in map(scattered, range(120)):
        assert parse(render(module)) == module
        validate(flat := flattened(module))
        assert not unwinds(flat)
        for instance in range(3):
            wanted = Interpreter(module).run(instance, fuel=100)
            if wanted.status is Status.RETURNED:
                assert Interpreter(flat).run(instance).effects == wanted.effects
                compared += 1
    assert compared > 100


def test_every_form_writes_a_module_with_events():
    for suffix in FORMS.keys() - {".ptx"}:
        assert FORMS[suffix].write(parse(NESTED))


def test_only_the_features_of_coroutines_make_events():
    others = set(Feature) - set(OF_COROUTINES)
    assert any(unwinds(case(seed)) for seed in range(10))
    assert not any(unwinds(generate(seed, 10, "coroutines", features=others)) for seed in range(10))


@pytest.mark.parametrize("fault", UNWINDING_FAULTS, ids=lambda fault: fault.name)
def test_generated_events_find_the_fault(fault):
    failing = (m for m in map(case, range(100)) if Gates(m, fault.passes, 8).verdict().failed)
    assert Gates(next(failing)).verdict().outcome is Outcome.PASS


@pytest.mark.parametrize("name", [*map(tool, ("opt-14", "opt-19", "opt-22"))])
def test_llvm_agrees_in_each_abi_and_kind_of_exception(name):
    choices = ("await transfer", "abi retcon", "eh msvc", "escape.caught local")
    texts = [NESTED.replace("set ", f"set recipe.{each}\nset ", 1) for each in choices]
    target = open_target(TargetSpec("llvm-coro", options=(("tool", name),)))
    verdicts = target.check_batch([parse(text) for text in (NESTED, *texts)])
    assert [each.signature for each in verdicts if each.outcome is not Outcome.PASS] == []


@pytest.mark.skipif(not shutil.which("opt-22"), reason="no opt-22")
@pytest.mark.parametrize("choice", ["", "set recipe.await transfer\n"])
def test_llvm_elides_the_frames_of_the_kernel_and_of_what_it_awaits(choice):
    form = open_target(TargetSpec("llvm-coro", options=(("tool", "opt-22"),))).form
    text = form.write(parse(NESTED.replace("set ", f"{choice}set ", 1)))
    command = ["opt-22", "-O2", "-pass-remarks=coro-elide", "-disable-output"]
    remarks = subprocess.run(command, input=text, capture_output=True, check=True).stderr
    assert b"'f0.child.fn' elided in" in remarks and b"'f0.body' elided in 'f0'" in remarks


@pytest.mark.parametrize("name", [*map(tool, ("clang++-22", "g++"))])
def test_cxx_agrees(name):
    target = open_target(TargetSpec("cxx-coro", options=(("tool", name), ("level", "0"))))
    verdicts = target.check_batch([parse(NESTED), *map(case, range(5))])
    assert {each.outcome for each in verdicts} == {Outcome.PASS}


@pytest.mark.skipif(not shutil.which("g++"), reason="no g++")
def test_cxx_finds_and_reproduces_a_lost_destructor(tmp_path):
    (compiler := tmp_path / "broken").write_text(
        '#!/bin/sh\nsed -i "s/~Guard() { record(value); }//" input.cpp 2>/dev/null\nexec g++ "$@"\n'
    )
    compiler.chmod(0o755)
    target = open_target(TargetSpec("cxx-coro", options=(("tool", str(compiler)), ("level", "0"))))
    verdict = target.check(module := parse(NESTED))
    assert verdict.kind is Kind.WRONG_RESULT
    if shutil.which("clang++-22"):
        assert verdict.failure.guilty == "GCC"
    reproducer = target.reproducer(module, verdict)
    for command, status in (
        (reproducer.command, 1),
        (reproducer.command.replace(str(compiler), "g++"), 0),
    ):
        for name, data in reproducer.files:
            (tmp_path / name).write_bytes(data)
        assert subprocess.run(command, shell=True, cwd=tmp_path, check=False).returncode == status


def test_the_reducer_shortens_a_schedule_and_keeps_events_valid():
    document, schedules = CfgDocument(parse(NESTED)), set()
    for aspect in Aspect:
        for part in document.parts(aspect):
            if smaller := document.apply(Simplify(aspect, (part,))):
                validate(smaller.module)
                schedules.add(dict(smaller.module.settings)["destroy-after"])
    assert {"0,1,1,never,never", "1,2,never,never"} <= schedules
