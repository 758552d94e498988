"""Exports a fixture as a Boost.UT test for LuisaCompute, with a driver for interchange text.

The module is built by XIRBuilder calls. Blocks are created in owned order, which can decide a
failure, and filled in dominator order, so that each C++ variable is declared before its use. A
module with an instruction or metadata that has no call here is parsed from its text instead.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from textwrap import indent

from ...base.errors import UserError
from ...compiler.emit.xir import emit_xir
from ...reducer.formats.cfg import CfgDocument
from ...reducer.formats.ssa.document import SsaDocument
from ...reducer.formats.ssa.model import Exit, Function, Literal, Operand, Program, Statement
from ...reducer.formats.table import parse_document
from ...reducer.formats.xir.interchange import opcode_of
from ..fixture import Fixture
from ..paths import for_test
from .luisa_checks import checks_for
from .script import Exported, description, digest_of, identifier

DRIVER = "cfgcut_replay.cpp"
_SCALARS = {
    "bool": "bool",
    "int": "int32_t",
    "uint": "uint32_t",
    "long": "int64_t",
    "ulong": "uint64_t",
    "float": "float",
    "double": "double",
}
_OPERATIONS = {
    "arithmetic": "ArithmeticOp",
    "resource_query": "ResourceQueryOp",
    "resource_read": "ResourceReadOp",
}
_REGISTERS = ("thread_id", "block_id", "warp_lane_id", "dispatch_id", "dispatch_size")

_TEST = """\
{comments}
#include "ut/ut.hpp"

#include <luisa/ast/type_registry.h>
{headers}

using namespace luisa;
using namespace luisa::compute;
using namespace luisa::compute::xir;
using namespace boost::ut;

static luisa::unique_ptr<Module> build() {{
{build}
}}

int main() {{
    "{name}"_test = [] {{
{checks}
    }};
}}
"""
_HEADERS = ("builder", "module", "translators/xir_interchange", "verifier")
_HARMLESS_NOTES = re.compile(r'"(?:[^"\\]|\\.)*"|;.*|md (?:name|comment|location)')
"""Strings, comments, and the metadata that no pass reads."""


class _NoBuilderCall(Exception):
    """The module holds something that is not written as a builder call."""


def as_luisa(fixture: Fixture, name: str, folder: Path | None = None) -> Exported:
    """Returns the test of a `.cfg` or XIR fixture, with the driver as its companion."""
    document = parse_document(fixture.module.data, f"module{fixture.module.suffix}")
    if isinstance(document, CfgDocument):
        document = parse_document(emit_xir(document.module).encode())
    if not isinstance(document, SsaDocument) or document.format != "xir":
        raise UserError("a Luisa test needs a .cfg module or XIR interchange text")
    try:
        lines = list(_builder_calls(document.program))
    except _NoBuilderCall:
        text = [_string(line + b"\n") for line in document.render().splitlines()]
        lines = ["auto parsed = xir_from_interchange_text(", *(f"    {row}" for row in text), ");"]
        lines.append("return std::move(parsed.module);")
    checks = checks_for(document.program)
    test = _TEST.format(
        comments="".join(f"// {line}\n" for line in description(fixture)),
        headers="\n".join(f"#include <luisa/xir/{h}.h>" for h in sorted(_HEADERS + checks.headers)),
        build="\n".join(f"    {line}".rstrip() for line in lines),
        name=identifier(name),
        checks=indent(checks.text, " " * 8),
    )
    driver = Path(__file__).with_name(DRIVER).read_text()
    file = f"test_xir_{identifier(name)}.cpp"
    return Exported(
        file, test, digest_of(for_test(fixture), folder), "//", companions=((DRIVER, driver),)
    )


def _string(data: bytes) -> str:
    """Returns a C++ string literal. `?` is escaped too, since it could start a trigraph."""
    escapes = {"\n": "\\n", '"': '\\"', "?": "\\?", "\\": "\\\\"}
    pieces = []
    for character in map(chr, data):
        if character in escapes:
            pieces.append(escapes[character])
        elif " " <= character <= "~":
            pieces.append(character)
        else:
            pieces.append(f"\\{ord(character):03o}")
    return '"' + "".join(pieces) + '"'


def _checked(operand: Operand | None, pattern: str) -> str:
    """Returns a word of the user's file, or the group in `pattern`, if the word matches that.

    Nothing else from the file is written into the test as code.
    """
    text = operand.value if isinstance(operand, Literal) else operand
    match = re.fullmatch(pattern, text, re.ASCII) if isinstance(text, str) else None
    if match is None:
        raise _NoBuilderCall
    return match[match.lastindex or 0]


def _type(quoted: str | None) -> str:
    name = _checked(quoted, r'"([\w<>,]+)"')
    if name == "void":
        return "nullptr"
    return f"Type::of<{_SCALARS[name]}>()" if name in _SCALARS else f'Type::from("{name}")'


def _value(operand: Operand | None) -> str:
    return f"v{operand}" if operand and isinstance(operand, str) else "nullptr"


def _builder_calls(program: Program) -> Iterator[str]:
    """Yields the lines of C++ that build the module, or raises `_NoBuilderCall`."""
    if len(program.functions) != 1 or not program.functions[0].blocks:
        raise _NoBuilderCall
    (function,) = program.functions
    notes = [s.note for s in (*program.globals, function.definition, *function.statements())]
    notes += [part.note for block in function.blocks.values() for part in (block, block.exit)]
    if any("md " in _HARMLESS_NOTES.sub("", note) for note in notes):  # `no_inline`, say
        raise _NoBuilderCall
    yield "auto m = luisa::make_unique<Module>();"
    for statement in program.globals[1:]:
        yield from _global(statement)
    is_kernel = _checked(function.definition.operands[0], "kernel|callable") == "kernel"
    created = "kernel()" if is_kernel else f"callable({_type(function.definition.type)})"
    yield f"auto *f = m->create_{created};"
    for argument in function.parameters:
        create = f"create_{_checked(argument.operands[0], '[a-z]+')}_argument"
        yield f"[[maybe_unused]] auto *v{argument.result} = f->{create}({_type(argument.type)});"
    yield ""
    for label, block in function.blocks.items():
        name = re.search(r'md name "(\w+)"|^; ?(\w+)$', block.note)
        kind = "body" if label == function.entry else "basic"
        comment = f"// {name[1] or name[2]}" if name else ""
        yield f"auto *b{label} = f->create_{kind}_block();{comment}"
    yield from ("", "XIRBuilder b;", *_body(function), "return m;")


def _global(statement: Statement) -> Iterator[str]:
    head = f"[[maybe_unused]] auto *v{statement.result} = m->create_"
    if statement.op == "special":
        yield f"{head}{_checked(statement.operands[0], '|'.join(_REGISTERS))}();"
    elif statement.op == "undefined":
        yield f"{head}undefined({_type(statement.type)});"
    else:
        scalar = _SCALARS[_checked(statement.type, '"(bool|u?int|u?long)"')]
        data = bytes.fromhex(_checked(statement.operands[0], '"((?:[0-9a-fA-F]{2}){1,8})"'))
        number = int.from_bytes(data, "little")
        yield f"const auto c{statement.result} = static_cast<{scalar}>({number}u);"
        yield f"{head}constant({_type(statement.type)}, &c{statement.result});"


def _body(function: Function) -> Iterator[str]:
    """Yields the calls that fill a function's blocks. The phis get their inputs last."""
    order = dict.fromkeys((*function.dominators().preorder, *function.blocks))
    pending = {s.result for block in function.blocks.values() for s in block.statements}
    phis = []
    for label in order:
        block = function.blocks[label]
        yield f"b.set_insertion_point(b{label});"
        for statement in block.statements:
            if statement.op == "phi":
                phis.append(statement)
            elif not pending.isdisjoint(statement.ids()):  # a dead block may use a later value
                raise _NoBuilderCall
            pending.discard(statement.result)
            holder = "" if statement.type == '"void"' else f"auto *v{statement.result} = "
            yield f"{holder}b.{_call(statement)};"
        if block.exit.value in pending:
            raise _NoBuilderCall
        yield from _terminator(block.exit)
    for phi in phis:
        for label_, value in phi.incoming().items():
            yield f"v{phi.result}->add_incoming({_value(value)}, b{label_});"


def _call(statement: Statement) -> str:
    """Returns the call of the builder that makes one instruction."""
    type_ = _type(statement.type)
    if statement.op == "phi":
        return f"phi({type_})"
    word, *operands, tail = statement.operands
    values = [_value(operand) for operand in operands]
    listed = "{" + ", ".join(values) + "}"
    match statement.op, values:
        case "alloca", []:
            return f"alloca_{_checked(word, 'local|shared')}({type_})"
        case "load", [variable]:
            return f"load({type_}, {variable})"
        case "store", [variable, value]:
            return f"store({variable}, {value})"
        case "gep", [base, *indices]:
            return f"gep({type_}, {base}, {{{', '.join(indices)}}})"
        case "cast", [value]:
            return f"cast_({type_}, CastOp::{_enumerator(word)}, {value})"
        case "clock", []:
            return "clock()"
        case "coro_resume", [frame]:
            return f"coro_resume({_checked(tail, '1 ([0-9]+)')}u, {frame})"
        case "resource_write", _:
            return f"call(ResourceWriteOp::{_enumerator(word)}, {listed})"
        case op, _ if op in _OPERATIONS:
            return f"call({type_}, {_OPERATIONS[op]}::{_enumerator(word)}, {listed})"
        case _:
            raise _NoBuilderCall


def _enumerator(word: Operand) -> str:
    return _checked(word, r"[a-z]\w*").upper()


def _terminator(exit_: Exit) -> Iterator[str]:
    """Yields the call that makes a terminator, and those that set its targets."""
    op, value, this = opcode_of(exit_), _value(exit_.value), f"v{exit_.result}"
    targets = [f"b{target}" for target in exit_.targets]
    roles = {"merge": exit_.merge, "body": exit_.body, "update": exit_.continue_target}
    setters = [f"set_{role}_block(b{label})" for role, label in roles.items() if label]
    match op:
        case "branch" | "break" | "continue":
            call = f"{'br' if op == 'branch' else op + '_'}({targets[0]})"
        case "conditional_branch":
            call = f"cond_br({value}, {targets[0]}, {targets[1]})"
        case "if":
            call = f"if_({value})"
            setters += (f"set_true_target({targets[0]})", f"set_false_target({targets[1]})")
        case "switch" | "indexed_branch":
            call = f"{'switch_' if op == 'switch' else op}({value})"
            setters.append(f"set_default_block({targets[0]})")
            cases = zip(exit_.cases, targets[1:], strict=True)
            setters += (f"add_case({(case.number() or 0) % 2**64}u, {to})" for case, to in cases)
        case "loop" | "simple_loop":
            call = f"{op}()"
            setters.append(f"set_{'prepare' if op == 'loop' else 'body'}_block({targets[0]})")
        case "return":
            call = f"return_({value})" if exit_.value else "return_void()"
        case "unreachable":
            call = "unreachable_()"
        case "coro_terminate" | "raster_discard":
            call = f"{op}()"
        case "coro_suspend" if targets:
            token = _checked(exit_.rest[0], "1 ([0-9]+)")
            name = _checked(exit_.rest[1], r'1 [0-9]+ payloads 1 ("[\w .-]*")')
            call = f"coro_suspend({token}u, {name}, {value})"
        case _:
            raise _NoBuilderCall
    yield f"auto *{this} = b.{call};" if setters else f"b.{call};"
    yield from (f"{this}->{setter};" for setter in setters)
