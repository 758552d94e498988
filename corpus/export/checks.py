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
"""How many runs each function gets, and how long each may be. More could only add checks, so these
trade a stronger test against the time that an export takes."""

_REWIRING = {"mergereturn", "fix-irreducible", "unify-loop-exits", "structurizecfg", "verify"}
"""The passes that change only edges, and so keep every live block and every store."""
LOWER_SWITCH = {"lower-switch", "lowerswitch"}
"""The name of that pass in later versions of LLVM, and in earlier ones."""
_RETURNS = {
    "amdgcn": "{{s_endpgm|s_set_?pc|; return}}",
    "nvptx": "ret;",
    "spirv": "OpReturn",
    "x86": "{{ret|jmp}}",
}
"""By back end, a pattern for the instructions by which a function may return."""


@dataclass(frozen=True, slots=True)
class _Required:
    """What a correct compiler must keep of one function."""

    name: str
    returns: bool = False
    callees: tuple[str, ...] = ()
    blocks: tuple[str, ...] = ()
    stores: int = 0


def checks_on_ir(body: str, flags: Sequence[str]) -> list[str]:
    """Returns the CHECK lines for the IR that `opt`, given these flags, makes of `body`."""
    keeps_blocks = _only_rewires(body, flags)
    checks = []
    for function in _requirements(body):
        patterns = [f"{{{{call|invoke}}}} {{{{.*}}}}@{name}(" for name in function.callees]
        if keeps_blocks:
            patterns += [f"{{{{^}}}}{label}:" for label in function.blocks]
            patterns += ["{{^ +store }}"] * function.stores
        if function.returns:
            patterns.append("{{^ +ret }}")
        checks.append(f"CHECK-LABEL: define {{{{.*}}}}@{function.name}(")
        checks += [f"CHECK-DAG: {pattern}" for pattern in patterns]
    return checks or ["CHECK: ModuleID"]


def _only_rewires(body: str, flags: Sequence[str]) -> bool:
    """Whether the passes in the flags must keep all the live blocks and stores of this IR."""
    listed = (flag.removeprefix("-passes=") for flag in flags if flag.startswith("-passes="))
    passes = {name for each in listed for name in re.findall(r"[\w-]+", each)} - {"function"}
    if passes & LOWER_SWITCH and " switch " in body:  # to lower one may delete a case
        return False
    return bool(passes) and passes <= _REWIRING | LOWER_SWITCH


def checks_on_assembly(body: str, flags: Sequence[str]) -> list[str]:
    """Returns the CHECK lines for the text that `llc`, given these flags, makes of `body`.

    Some back ends reorder functions, so the lines look inside a function only if it is alone.
    """
    if any(re.match(r"--?(stop-after|stop-before|run-pass)=", flag) for flag in flags):
        return [*checks_on_ir(body, ()), "CHECK: {{^}}body:"]  # MIR begins with its IR
    functions = _requirements(body)
    begins = [f"-- Begin function {function.name}{{{{$}}}}" for function in functions]
    if len(functions) != 1:
        return [f"CHECK-DAG: {each}" for each in begins] or ["CHECK: {{.}}"]
    (function,) = functions
    triple = re.search(r'(?:-mtriple=|target triple = ")([a-z]+(?:86)?)', " ".join([*flags, body]))
    back_end = triple[1] if triple else ""
    patterns = [] if back_end == "spirv" else list(function.callees)  # it calls by number
    if function.returns and back_end in _RETURNS:
        patterns.append(_RETURNS[back_end])
    inside = (f"CHECK-DAG: {pattern}" for pattern in patterns)
    return [f"CHECK-LABEL: {begins[0]}", *inside, "CHECK: -- End function"]


def _requirements(body: str) -> list[_Required]:
    """Returns what each exported function must keep. If the IR cannot be run, that is its name."""
    found = dict[str, _Required]()
    with suppress(ReducerError):
        found = {function.name: function for function in _requirements_by_running(body)}
    return [found.get(name, _Required(name)) for name in exported_functions(body)]


def _requirements_by_running(body: str) -> Iterator[_Required]:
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
        stores = [s for label in live for s in function.blocks[label].statements if s.op == "store"]
        yield _Required(
            name=function.name.removeprefix("@"),
            returns=any(run.end is End.RETURNED for run in runs),
            callees=tuple(sorted(filter(_is_plain, callees))),
            blocks=tuple(filter(_is_plain, live)),
            stores=len(stores),
        )


def _is_plain(name: str) -> bool:
    """Whether a name is printed as it is, with no quotes and no renumbering."""
    return bool(re.fullmatch(r"[A-Za-z_][\w.]*", name))
