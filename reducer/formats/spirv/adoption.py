"""Gives an empty entry point, which must stay, the body of a function that nothing calls."""

from collections.abc import Sequence

from ...edits import Aspect
from ..ssa.dialect import Dialect, Simplifier
from ..ssa.model import Function, Program
from ..ssa.repair import repair_function
from ..ssa.signatures import is_uncalled
from ..ssa.symbols import without_newly_unused
from .layout import enumerant


def _is_empty(function: Function) -> bool:
    return len(function.blocks) == 1 and not any(function.steps())


def _parts(dialect: Dialect) -> list[tuple[str, str]]:
    """Lists the uncalled functions whose body the module's one, empty entry point could take.

    Such a function may use only variables that the entry point's interface lists, or need not list.
    """
    program, bodies = dialect.program, dialect.program.bodies().values()
    listed = {name for s in program.globals if s.op == "OpEntryPoint" for name in s.ids()}
    variables = [s for s in program.globals if s.op == "OpVariable" and s.operands]
    varying = {s.result for s in variables if enumerant(s.operands[0]) in ("Input", "Output")}
    lists_all = any(s.result in listed - varying for s in variables)
    unlisted = ({s.result for s in variables} if lists_all else varying) - listed
    entries = [function for function in bodies if dialect.is_entry_point(function)]
    if len(entries) != 1 or not _is_empty(entries[0]):
        return []
    donors = (
        f for f in bodies if is_uncalled(dialect, f) and unlisted.isdisjoint(dialect.symbols(f))
    )
    return [(entries[0].title, function.title) for function in donors]


def _adopt(dialect: Dialect, parts: Sequence[tuple[str, str]]) -> Program | None:
    """Moves a function's body to the entry point. Its pointer parameters become variables."""
    program = dialect.program
    entry, donor = (program.bodies()[title] for title in parts[0])
    types = program.definitions()
    variables = []
    for parameter in donor.parameters:
        type_ = types.get(parameter.type or "")
        if type_ and type_.op == "OpTypePointer" and enumerant(type_.operands[0]) == "Function":
            variables.append(parameter._replace(op="OpVariable", operands=type_.operands[:1]))
    first = donor.blocks[donor.entry]
    body = donor.with_blocks({donor.entry: first.with_statements((*variables, *first.statements))})
    body = body.with_exits(
        {b: e._replace(value=None) for b, e in body.exits().items() if e.returns}
    )
    function = repair_function(dialect, donor, entry._replace(blocks=body.blocks, entry=body.entry))
    if function is None:
        return None
    functions = tuple(function if f is entry else f for f in program.functions if f is not donor)
    return without_newly_unused(dialect, program._replace(functions=functions))


ADOPTIONS = Simplifier(Aspect.CALLS, _parts, _adopt)
