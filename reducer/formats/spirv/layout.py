"""Converts between SPIR-V's flat list of instructions and a program of functions and blocks.

An instruction that is out of place in a function stays where it is, since that may be the failure.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

from ...outline import Ending
from ..ssa.model import Block, Exit, Function, Literal, Operand, Program, Statement, titles
from .grammar import grammar

LINES = frozenset({"OpLine", "OpNoLine"})
EXTENDED = frozenset({"OpExtInst", "OpExtInstWithForwardRefsKHR"})
_MERGES = {"OpSelectionMerge": 1, "OpLoopMerge": 2}  # how many labels each declares
_TERMINATORS = {
    "OpBranch",
    "OpBranchConditional",
    "OpSwitch",
    "OpReturn",
    "OpReturnValue",
    "OpUnreachable",
    "OpKill",
    "OpTerminateInvocation",
    "OpIgnoreIntersectionKHR",
    "OpTerminateRayKHR",
    "OpEmitMeshTasksEXT",
    "OpAbortKHR",
}


class MalformedModule(Exception):
    """A module cannot be read.

    `index` counts instructions, so that each reader can give the place in its own terms.
    """

    def __init__(self, cause: str, index: int) -> None:
        super().__init__(cause)
        self.index = index


def string_of(operand: Operand) -> str:
    """Returns the text of a string literal, whichever form it was read in."""
    if not isinstance(operand, Literal):
        return ""
    if isinstance(operand.value, bytes):
        return operand.value.partition(b"\0")[0].decode(errors="replace")
    return operand.value.strip('"')


def build(statements: Sequence[Statement], bound: int) -> Program:
    """Groups a module's instructions into globals, functions and blocks."""
    _check_ids(statements)
    naming = (s.operands for s in statements if s.op == "OpName" and s.operands)
    names = {operands[0]: string_of(operands[-1]) for operands in naming}
    results = [s.result or "" for s in statements if s.op == "OpFunction"]
    title = titles({result: names.get(result, "") for result in results})
    globals_: tuple[Statement, ...] | None = None
    loose: list[Statement] = []
    functions = []
    index = 0
    while index < len(statements):
        statement = statements[index]
        if statement.op == "OpFunction":
            if globals_ is None:
                globals_, loose = tuple(loose), []
            function, index = _function(statements, index, title[statement.result or ""])
            functions.append(function._replace(preamble=(*loose, *function.preamble)))
            loose = []
        elif statement.op in _TERMINATORS or statement.op in ("OpLabel", "OpFunctionEnd"):
            raise MalformedModule(f"{statement.op} is outside any function", index)
        else:
            loose.append(statement)
        index += 1
    _check_uses(statements)
    if globals_ is None:
        return Program(tuple(loose), (), bound)
    return Program(globals_, tuple(functions), bound, tuple(loose))


def _check_ids(statements: Sequence[Statement]) -> None:
    seen = set()
    for index, statement in enumerate(statements):
        if statement.result in seen:
            raise MalformedModule(f"%{statement.result} is defined twice", index)
        if statement.result:
            seen.add(statement.result)


def _check_uses(statements: Sequence[Statement]) -> None:
    """Raises if a module lacks what shows that it was cut off between two instructions."""
    defined = {statement.result for statement in statements}
    for index, statement in enumerate(statements):
        if statement.op == "OpEntryPoint" and not defined.issuperset(statement.ids()[:1]):
            cause = "this entry point's function is not defined; the file looks truncated"
            raise MalformedModule(cause, index)
    if not any(statement.op in ("OpMemoryModel", "OpFunction") for statement in statements):
        raise MalformedModule(
            "there is no OpMemoryModel; the file looks truncated", len(statements)
        )


def _function(statements: Sequence[Statement], start: int, title: str) -> tuple[Function, int]:
    """Reads the function whose `OpFunction` is at `start`, and returns it with its last index."""
    blocks: dict[str, Block] = {}
    places: dict[str, int] = {}
    parameters: list[Statement] = []
    body: list[Statement] = []
    trailers: defaultdict[str, list[Statement]] = defaultdict(list)
    label = None
    for index in range(start + 1, len(statements)):
        statement = statements[index]
        op = statement.op
        if label is None:
            if op == "OpFunctionEnd":
                _check_labels(blocks, places)
                blocks |= {b: blocks[b]._replace(trailer=tuple(t)) for b, t in trailers.items()}
                entry = next(iter(blocks), "")
                return Function(title, statements[start], tuple(parameters), blocks, entry), index
            if op == "OpLabel":
                label = statement.result
            elif op == "OpFunction":
                raise MalformedModule(
                    f"function {title} has no OpFunctionEnd before this {op}", index
                )
            elif blocks:
                trailers[next(reversed(blocks))].append(statement)
            elif op in _TERMINATORS:
                raise MalformedModule(f"{op} is outside any block; expected OpLabel", index)
            else:
                parameters.append(statement)
        elif op in _TERMINATORS:
            exit_ = _exit(statement, index)
            if body and body[-1].op in _MERGES and exit_.targets:
                exit_ = _declared(exit_, body.pop(), index - 1)
            blocks[label], places[label] = Block(tuple(body), exit_), index
            label, body = None, []
        elif op in ("OpLabel", "OpFunctionEnd", "OpFunction"):
            raise MalformedModule(f"block %{label} has no terminator before this {op}", index)
        else:
            body.append(_as_phi(statement) if op == "OpPhi" else statement)
    cause = f"the file ends inside function {title}; it looks truncated"
    raise MalformedModule(cause, len(statements))


def _as_phi(statement: Statement) -> Statement:
    """Splits a phi into values and sources. A malformed one stays an ordinary instruction."""
    ids = statement.ids()
    if len(ids) % 2 or len(ids) != len(statement.operands):
        return statement
    return statement._replace(operands=tuple(ids[::2]), sources=tuple(ids[1::2]))


def _check_labels(blocks: dict[str, Block], places: dict[str, int]) -> None:
    for label, block in blocks.items():
        for target in block.exit.targets + block.exit.roles:
            if target not in blocks:
                raise MalformedModule(f"%{target} is not a block of this function", places[label])


def _ids(statement: Statement, operands: Sequence[Operand], count: int, index: int) -> list[str]:
    """Returns the first `count` operands, which must be ids."""
    ids = [operand for operand in operands[:count] if isinstance(operand, str)]
    if len(ids) != count:
        raise MalformedModule(f"{statement.op} lacks an id", index)
    return ids


def _exit(statement: Statement, index: int) -> Exit:
    operands = statement.operands
    match statement.op:
        case "OpBranch":
            return Exit(Ending.JUMP, targets=tuple(_ids(statement, operands, 1, index)))
        case "OpBranchConditional":
            condition, *targets = _ids(statement, operands, 3, index)
            return Exit(Ending.BRANCH, "", tuple(targets), condition, rest=operands[3:])
        case "OpSwitch":
            (selector,) = _ids(statement, operands, 1, index)
            cases = tuple(case for case in operands[2::2] if isinstance(case, Literal))
            targets = _ids(statement, operands[1::2], len(cases) + 1, index)
            if len(operands) != 2 * len(targets):
                raise MalformedModule("OpSwitch needs a literal and a label for each case", index)
            return Exit(Ending.SWITCH, "", tuple(targets), selector, cases)
        case "OpReturn":
            return Exit(Ending.RETURN)
        case "OpReturnValue":
            return Exit(Ending.RETURN, value=_ids(statement, operands, 1, index)[0])
        case "OpUnreachable":
            return Exit(Ending.UNREACHABLE)
        case _:
            return Exit(Ending.RETURN, statement.op, rest=operands)


def _declared(exit_: Exit, merge: Statement, index: int) -> Exit:
    """Gives an exit the roles of the merge instruction before it."""
    count = _MERGES[merge.op]
    roles = _ids(merge, merge.operands, count, index)
    return exit_._replace(
        merge=roles[0],
        continue_target=roles[1] if count == 2 else None,
        controls=merge.operands[count:],
    )


def flatten(program: Program) -> Iterator[Statement]:
    """Yields a program's instructions in file order, as `build` takes them."""
    yield from program.globals
    for function in program.functions:
        yield from flatten_function(function)
    yield from program.trailer


def flatten_function(function: Function) -> Iterator[Statement]:
    yield from (*function.preamble, function.definition, *function.parameters)
    for label, block in function.blocks.items():
        yield Statement("OpLabel", label, None, (), label)
        for s in block.statements:
            pairs = zip(s.operands, s.sources or (), strict=False)
            yield s._replace(operands=tuple(chain(*pairs))) if s.sources else s
        exit_ = block.exit
        if exit_.merge:
            op = "OpLoopMerge" if exit_.continue_target else "OpSelectionMerge"
            yield Statement(op, None, None, exit_.roles + exit_.controls, label)
        op, operands = _terminator(exit_)
        yield Statement(op, None, None, operands, label)
        yield from block.trailer
    yield Statement("OpFunctionEnd", None, None, (), function.title)


def _terminator(exit_: Exit) -> tuple[str, tuple[Operand, ...]]:
    value = (exit_.value,) if exit_.value else ()
    match exit_.ending:
        case Ending.JUMP:
            return "OpBranch", exit_.targets
        case Ending.BRANCH:
            return "OpBranchConditional", (*value, *exit_.targets, *exit_.rest)
        case Ending.SWITCH:
            pairs = zip(exit_.cases, exit_.targets[1:], strict=True)
            return "OpSwitch", (*value, exit_.targets[0], *(x for pair in pairs for x in pair))
        case Ending.RETURN:
            return exit_.op or ("OpReturnValue" if value else "OpReturn"), (*value, *exit_.rest)
        case _:
            return "OpUnreachable", ()


def enumerant(operand: Operand) -> str:
    """Returns the name of an enumerant, whichever form it was read in, or else ""."""
    if not isinstance(operand, Literal):
        return ""
    if isinstance(operand.value, str):
        return operand.value
    entry = grammar().values.get(operand.kind, {}).get(operand.number() or 0)
    return entry.name if entry else ""
