"""Makes more of a run visible, by passing values to a function that is only declared.

A wrong value may reach the result only through a branch or a loop, which a reduction then cannot
delete. Once the value is observed where it arises, they can go.
"""

from ..formats.llvm.model import Form
from ..formats.llvm.writer import write_module
from ..formats.ssa.model import Block, Program, Statement

_PREFIX = "@observe."


def observed(program: Program, marks_blocks: bool) -> bytes:
    """Returns the module with each integer phi observed, and with `marks_blocks`, the entry into
    each block too."""
    types: dict[str, None] = {}

    def call(type_: str, value: str, key: str) -> Statement:
        types[type_] = None
        form = Form(f"call void %s({type_} %s)", (None, type_), 1)
        return Statement("call", None, "void", (_PREFIX + type_, value), key, form=form)

    def instrumented(number: int, block: Block) -> Block:
        phis = [s for s in block.statements if s.op == "phi"]
        values = [("i32", str(number))] if marks_blocks else []
        values += [(s.type, s.result) for s in phis if s.result and s.type and s.type[0] == "i"]
        calls = [call(type_, value, f"{number} {value}") for type_, value in values]
        return block.with_statements([*phis, *calls, *block.statements[len(phis) :]])

    functions = [
        f.with_blocks({name: instrumented(k, b) for k, (name, b) in enumerate(f.blocks.items())})
        for f in program.functions
    ]
    new = (each for each in types if _PREFIX + each not in program.definitions())
    declarations = "".join(f"\ndeclare void {_PREFIX}{each}({each})\n" for each in new)
    return write_module(program.with_functions(functions)) + declarations.encode()
