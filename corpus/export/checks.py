"""FileCheck lines for a compiler that gave no output: what any correct output must hold.

Each exported function is run. If a defined run returns, or calls a function that is only declared,
then no correct pass can remove that return or call. The passes that only rewire a graph keep more:
each block and store that can be reached.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from ...reducer.errors import ReducerError
from ...reducer.execution.comparing import objection
from ...reducer.execution.inputs import Inputs
from ...reducer.execution.known import known_to_llvm
from ...reducer.execution.machine import End
from ...reducer.execution.module import layout_of
from ...reducer.execution.witness import executable
from ...reducer.formats.llvm.reader import read_module
from ...reducer.formats.llvm.writer import code_of
from .llvm_ir import exported_functions

_SEEDS, _STEPS = 16, 20_000
_REWIRING = {"mergereturn", "fix-irreducible", "unify-loop-exits", "structurizecfg", "verify"}
_LOWER_SWITCH = {"lower-switch", "lowerswitch"}
_RETURNS = {
    "amdgcn": "{{s_endpgm|s_set_?pc|; return}}",
    "nvptx": "ret;",
    "spirv": "OpReturn",
    "x86": "{{ret|jmp}}",
}


@dataclass(frozen=True, slots=True)
class _Kept:
    name: str
    returns: bool = False
    callees: tuple[str, ...] = ()
    blocks: tuple[str, ...] = ()
    stores: int = 0


def of_ir(body: str, flags: Sequence[str]) -> list[str]:
    listed = (flag.removeprefix("-passes=") for flag in flags if flag.startswith("-passes="))
    passes = {name for each in listed for name in re.findall(r"[\w-]+", each)} - {"function"}
    lowers = bool(passes & _LOWER_SWITCH) and " switch " in body  # that may delete a case
    only_rewires = bool(passes) and passes <= _REWIRING | _LOWER_SWITCH
    checks = []
    for kept in _kept(body):
        wanted = [f"{{{{call|invoke}}}} {{{{.*}}}}@{name}(" for name in kept.callees]
        if only_rewires and not lowers:
            wanted += [f"{{{{^}}}}{label}:" for label in kept.blocks]
            wanted += ["{{^ +store }}"] * kept.stores
        wanted += ["{{^ +ret }}"] * kept.returns
        checks.append(f"CHECK-LABEL: define {{{{.*}}}}@{kept.name}(")
        checks += [f"CHECK-DAG: {each}" for each in wanted]
    return checks or ["CHECK: ModuleID"]


def of_assembly(body: str, flags: Sequence[str]) -> list[str]:
    """Some back ends reorder functions, so only a lone one is looked into."""
    if any(re.match(r"--?(stop-after|stop-before|run-pass)=", flag) for flag in flags):
        return [*of_ir(body, ()), "CHECK: {{^}}body:"]  # MIR begins with its IR
    functions = list(_kept(body))
    begins = [f"-- Begin function {kept.name}{{{{$}}}}" for kept in functions]
    if len(functions) != 1:
        return [f"CHECK-DAG: {each}" for each in begins] or ["CHECK: {{.}}"]
    triple = re.search(r'(?:-mtriple=|target triple = ")([a-z]+(?:86)?)', " ".join([*flags, body]))
    back_end, (kept,) = triple[1] if triple else "", functions
    wanted = [] if back_end == "spirv" else list(kept.callees)  # it calls by number
    wanted += [_RETURNS[back_end]] if kept.returns and back_end in _RETURNS else []
    inside = (f"CHECK-DAG: {each}" for each in wanted)
    return [f"CHECK-LABEL: {begins[0]}", *inside, "CHECK: -- End function"]


def _kept(body: str) -> Iterator[_Kept]:
    found = dict[str, _Kept]()
    with suppress(ReducerError):
        found = {kept.name: kept for kept in _by_running(body)}
    return (found.get(name, _Kept(name)) for name in exported_functions(body))


def _by_running(body: str) -> Iterator[_Kept]:
    program = read_module(body, "input.ll")
    source = executable(program, layout_of(program))
    for function in program.functions:
        tries = (source.run(function.name, Inputs(seed), _STEPS) for seed in range(_SEEDS))
        runs = [run for run in tries if objection(run) is None]
        called = {call.name for run in runs for call in run.calls if _is_plain(call.name[1:])}
        callees = {name[1:] for name in called - known_to_llvm(source.module, called)}
        code = code_of(function)
        if any(f"{other.name}(" in code for other in program.functions if other is not function):
            callees.clear()  # a call may have been made from that other function
        live = [label for label in function.blocks if label in function.dominators()]
        yield _Kept(
            function.name.removeprefix("@"),
            any(run.end is End.RETURNED for run in runs),
            tuple(sorted(filter(_is_plain, callees))),
            tuple(filter(_is_plain, live)),
            sum(s.op == "store" for label in live for s in function.blocks[label].statements),
        )


def _is_plain(name: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z_][\w.]*", name))
