"""Reads the blocks of one XIR function into a body.

Each SSA value becomes a variable. A phi becomes two: every predecessor writes the first, and the
phi's own block copies that to the second. So no edge is split, and phis that read one another all
see the old values.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from ....base.control_flow import Ending
from ....base.limits import MAX_BLOCKS
from ....compiler import ir
from ....compiler.ir import BITS, INTEGERS, Buffer, Op, Operand, Role, Type, Undef, u32
from ....reducer.formats.ssa.model import Exit, Function, Statement
from ....reducer.formats.xir import suspend
from ....reducer.formats.xir.reader import name_in
from .arithmetic import read_arithmetic, read_cast
from .errors import invalid_xir, unsupported
from .facts import Bounds, Facts
from .values import (
    BOOL,
    UINT,
    VOID,
    Body,
    DispatchId,
    Pointer,
    Scalar,
    ScalarType,
    Value,
    scalar_type,
    variable_type,
    word_of,
)

_Kind = TypeVar("_Kind", Scalar, Pointer, Buffer)


class Globals(Protocol):
    """What a function needs of its module."""

    def value(self, id_: str) -> Value:
        """Returns a constant or a special register."""

    def callee(self, id_: str) -> Function:
        """Returns the callable that has this id."""

    def as_function(self, callee: Function) -> ir.Function | None:
        """Returns the callable as a function of the module, or None if it must be inlined."""


@dataclass(frozen=True, slots=True)
class CallSite:
    """Where an inlined callable goes when it returns, and the variable for its result."""

    after: str
    result: Scalar | None


def stem(note: str, fallback: str) -> str:
    """Returns the name in a record's metadata, if `.cfg` can have it."""
    name = name_in(note)
    return name if name.isidentifier() else fallback


class FunctionReader:
    """Reads a function whose arguments are given, as a body of its own or at one call site."""

    def __init__(
        self,
        globals_: Globals,
        function: Function,
        body: Body,
        arguments: Mapping[str, Value],
        site: CallSite | None = None,
    ) -> None:
        self._globals, self._function, self._body, self._site = globals_, function, body, site
        self._values = dict(arguments)
        self._definitions = function.definitions()
        self._facts = Facts(self._definitions, self._value)
        self._phi_inputs: dict[str, str] = {}
        self._labels = {
            label: body.labels.fresh(stem(block.note, f"b{label}"))
            for label, block in function.blocks.items()
        }
        self.entry = self._labels[function.entry]
        self._readers: dict[str, Callable[[Statement], None]] = {
            "alloca": self._alloca,
            "load": self._load,
            "store": self._store,
            "gep": self._gep,
            "phi": self._phi,
            "arithmetic": self._arithmetic,
            "cast": self._cast,
            "resource_read": self._buffer_read,
            "resource_write": self._buffer_write,
            "call": self._call,
            "coro_resume": lambda _: None,  # the suspend's edge says it all
        }

    def read(self) -> None:
        """Adds the function's blocks to the body, with the entry first."""
        function = self._function
        for statement in function.steps():
            if statement.op not in self._readers:
                raise unsupported(f"the instruction {statement.op}")
        for label in dict.fromkeys([function.entry, *function.blocks]):
            block = function.blocks[label]
            self._body.begin(self._labels[label])
            for statement in block.statements:
                self._readers[statement.op](statement)
            self._feed_phis(label, block.exit)
            self._body.end(self._terminator(block.exit))
        if len(self._body.blocks) > MAX_BLOCKS:
            raise unsupported(f"over {MAX_BLOCKS:,} blocks once its calls are inlined")

    # Values

    def _value(self, id_: str) -> Value:
        """Returns what an id stands for. Its variable is declared at its first mention."""
        if id_ not in self._values:
            definition = self._definitions.get(id_)
            self._values[id_] = (
                self._declare(definition) if definition else self._globals.value(id_)
            )
        return self._values[id_]

    def _declare(self, definition: Statement) -> Value:
        name = stem(definition.note, f"v{definition.result}")
        if definition.op == "alloca":
            type_, length = variable_type(definition.type)
            return Pointer(self._body.declare(name, type_.type, length), type_)
        if definition.op == "gep":
            return self._declare_element(definition, name)
        if definition.type == VOID:
            raise invalid_xir("is used, but gives no value", definition)
        type_ = scalar_type(definition.type)
        return Scalar(self._body.declare(name, type_.type).name, type_)

    def _declare_element(self, gep: Statement, name: str) -> Pointer:
        base = self._definitions.get(next(iter(gep.ids()), ""))
        if len(gep.ids()) != 2 or (base and base.op == "gep"):
            raise unsupported("a gep that does not take one element of an array")
        array = self._expect(Pointer, gep.ids()[0], gep)
        if array.variable.length is None or array.index is not None:
            raise invalid_xir("indexes what is no array", gep)
        return Pointer(array.variable, array.type, self._body.declare(name, Type.U32).name)

    def _expect(self, kind: type[_Kind], id_: str, user: Statement) -> _Kind:
        value = self._value(id_)
        if isinstance(value, DispatchId):
            raise unsupported(f"a {user.op} of the whole dispatch_id")
        if not isinstance(value, kind):
            raise invalid_xir(f"uses {id_}, which is no {kind.__name__.lower()}", user)
        return value

    def _typed(self, id_: str, type_: ScalarType, user: Statement) -> Operand:
        """Returns the operand for a scalar that must have this type."""
        value = self._expect(Scalar, id_, user)
        if value.type != type_:
            raise invalid_xir(f"needs a {type_.name}, but {id_} is a {value.type.name}", user)
        return value.operand

    def _result(self, statement: Statement, type_: ScalarType | None = None) -> str:
        """Returns the variable that holds an instruction's result."""
        own = statement.result or ""
        name = self._typed(own, type_ or scalar_type(statement.type), statement)
        assert isinstance(name, str)
        return name

    def _operands(self, statement: Statement, count: int) -> list[str]:
        ids = statement.ids()
        if len(ids) != count:
            raise invalid_xir(f"takes {count} operand(s), not {len(ids)}", statement)
        return ids

    # Memory

    def _index(self, id_: str, length: int, user: Statement) -> Operand:
        """Returns an index as a u32, which is poison if it is not below the length."""
        index = self._word(id_, user)
        return index if self._facts.bounds(id_).most < length else self._checked(index, length)

    def _word(self, id_: str, user: Statement) -> Operand:
        """Returns an index or a selector as a u32."""
        value = self._expect(Scalar, id_, user)
        if value.type.type is Type.U32:
            return value.operand
        if value.type.type not in INTEGERS and value.type is not BOOL:
            raise invalid_xir(f"needs an integer, but {id_} is a {value.type.name}", user)
        if value.type.type is Type.U64:
            raise unsupported(f"a 64-bit index or selector, in a {user.op}")
        return self._body.compute(
            Op.SEXT if value.type.is_signed else Op.CAST, Type.U32, value.operand
        )

    def _checked(self, index: Operand, length: int) -> Operand:
        is_outside = self._body.compute(Op.LE, Type.BOOL, u32(length), index)
        return self._body.poisoned_if(is_outside, index, Type.U32)

    def _buffer_index(self, buffer: Buffer, id_: str, user: Statement) -> Operand:
        """Returns an index into a whole buffer as one into the instance's own words.

        It is poison if the word is another instance's, unless they all have the same words.
        """
        if buffer.role is Role.UNIFORM:
            return self._word(id_, user)
        if own := self._facts.own_word(id_, buffer.length):
            return self._index(own, buffer.length, user)
        body = self._body
        first = body.compute(Op.MUL, Type.U32, body.compute(Op.ID, Type.U32), u32(buffer.length))
        index = body.compute(Op.SUB, Type.U32, self._word(id_, user), first)
        return self._checked(index, buffer.length)

    def _alloca(self, statement: Statement) -> None:
        """An inlined callable's variables must not keep their values from the call before."""
        if word_of(statement) != "local":
            raise unsupported(f"a {word_of(statement)} alloca")
        variable = self._expect(Pointer, statement.result or "", statement).variable
        if self._site and variable.length is None:
            self._body.copy(variable.name, Undef(variable.type))
        elif self._site:
            for k in range(variable.length or 0):
                self._body.add(ir.Store(variable.name, u32(k), Undef(variable.type)))

    def _gep(self, statement: Statement) -> None:
        element = self._expect(Pointer, statement.result or "", statement)
        assert isinstance(element.index, str) and element.variable.length is not None
        index = self._index(statement.ids()[1], element.variable.length, statement)
        self._body.copy(element.index, index)

    def _scalar_pointer(self, id_: str, user: Statement) -> Pointer:
        pointer = self._expect(Pointer, id_, user)
        if pointer.variable.length is not None and pointer.index is None:
            raise unsupported(f"a {user.op} of a whole array")
        return pointer

    def _load(self, statement: Statement) -> None:
        pointer = self._scalar_pointer(self._operands(statement, 1)[0], statement)
        result = self._result(statement, pointer.type)
        if pointer.index is None:
            self._body.copy(result, pointer.variable.name)
        else:
            self._body.add(ir.Load(result, pointer.variable.name, pointer.index))

    def _store(self, statement: Statement) -> None:
        address, stored = self._operands(statement, 2)
        pointer = self._scalar_pointer(address, statement)
        value = self._typed(stored, pointer.type, statement)
        if pointer.index is None:
            self._body.copy(pointer.variable.name, value)
        else:
            self._body.add(ir.Store(pointer.variable.name, pointer.index, value))

    def _buffer_read(self, statement: Statement) -> None:
        if word_of(statement) != "buffer_read":
            raise unsupported(f"the resource_read {word_of(statement)}")
        resource, index = self._operands(statement, 2)
        buffer = self._expect(Buffer, resource, statement)
        own = self._buffer_index(buffer, index, statement)
        self._body.add(ir.Load(self._result(statement, UINT), buffer.name, own))

    def _buffer_write(self, statement: Statement) -> None:
        if word_of(statement) != "buffer_write":
            raise unsupported(f"the resource_write {word_of(statement)}")
        resource, index, stored = self._operands(statement, 3)
        buffer = self._expect(Buffer, resource, statement)
        own = self._buffer_index(buffer, index, statement)
        self._body.add(ir.Store(buffer.name, own, self._typed(stored, UINT, statement)))

    # Computation

    def _arithmetic(self, statement: Statement) -> None:
        ids = statement.ids()
        if word_of(statement) == "extract" and ids and self._value(ids[0]) == DispatchId():
            self._component_of_dispatch_id(statement)
            return
        result = self._expect(Scalar, statement.result or "", statement)
        operands = [self._expect(Scalar, id_, statement) for id_ in ids]
        last = self._facts.bounds(ids[-1]) if ids else Bounds()
        read_arithmetic(self._body, statement, result, operands, last)

    def _component_of_dispatch_id(self, statement: Statement) -> None:
        """A dispatch has one dimension, so the second and third components are zero."""
        component = self._facts.constant(self._operands(statement, 2)[1])
        if component == 0:
            self._body.add(ir.Compute(self._result(statement, UINT), Op.ID))
        elif component in (1, 2):
            self._body.copy(self._result(statement, UINT), u32(0))
        else:
            raise unsupported("an extract from dispatch_id at an index other than 0, 1 or 2")

    def _cast(self, statement: Statement) -> None:
        source = self._expect(Scalar, self._operands(statement, 1)[0], statement)
        result = self._expect(Scalar, statement.result or "", statement)
        read_cast(self._body, statement, result, source)

    def _phi_input(self, phi: Statement) -> str:
        """Returns the variable to which the predecessors give their values."""
        own = phi.result or ""
        if own not in self._phi_inputs:
            type_ = scalar_type(phi.type).type
            self._phi_inputs[own] = self._body.declare(f"{self._result(phi)}.in", type_).name
        return self._phi_inputs[own]

    def _phi(self, statement: Statement) -> None:
        self._body.copy(self._result(statement), self._phi_input(statement))

    def _feed_phis(self, label: str, exit_: Exit) -> None:
        for target in dict.fromkeys(exit_.targets):
            for phi in self._function.blocks[target].statements:
                if phi.op == "phi":
                    type_ = scalar_type(phi.type)
                    id_ = phi.incoming().get(label)
                    value = self._typed(id_, type_, phi) if id_ else Undef(type_.type)
                    self._body.copy(self._phi_input(phi), value)

    # Calls

    def _call(self, call: Statement) -> None:
        if not call.ids():
            raise invalid_xir("names no callee", call)
        callee = self._globals.callee(call.ids()[0])
        given = self._operands(call, 1 + len(callee.parameters))[1:]
        if call.type != callee.definition.type:
            raise invalid_xir("has another type than its callee returns", call)
        if function := self._globals.as_function(callee):
            pairs = zip(given, callee.parameters, strict=True)
            operands = tuple(self._typed(id_, scalar_type(each.type), call) for id_, each in pairs)
            results = (self._result(call),) if function.results else ()
            self._body.add(ir.Call(results, function.name, operands))
        else:
            self._inline(call, callee, given)

    def _inline(self, call: Statement, callee: Function, given: Sequence[str]) -> None:
        arguments: dict[str, Value] = {}
        for id_, parameter in zip(given, callee.parameters, strict=True):
            arguments[parameter.result or ""] = self._argument(id_, parameter, call)
        result = None if call.type == VOID else self._expect(Scalar, call.result or "", call)
        site = CallSite(self._body.labels.fresh(f"after{call.result}"), result)
        inlined = FunctionReader(self._globals, callee, self._body, arguments, site)
        self._body.end(ir.Jump(inlined.entry))
        inlined.read()
        self._body.begin(site.after)

    def _argument(self, id_: str, parameter: Statement, call: Statement) -> Value:
        if word_of(parameter) == "resource":
            return self._expect(Buffer, id_, call)
        if word_of(parameter) == "value":
            type_ = scalar_type(parameter.type)
            return Scalar(self._typed(id_, type_, call), type_)
        pointer = self._expect(Pointer, id_, call)
        length = pointer.variable.length if pointer.index is None else None
        if (pointer.type, length) != variable_type(parameter.type):
            raise invalid_xir(f"passes {id_} for a reference to another type", call)
        return pointer

    # Terminators

    def _terminator(self, exit_: Exit) -> ir.Terminator:
        user = Statement(exit_.op or str(exit_.ending), exit_.result, None, (), 0)
        targets = [self._labels[target] for target in exit_.targets]
        merge = self._labels[exit_.merge] if exit_.merge else None
        if exit_.decides and exit_.value is None:
            raise invalid_xir("has nothing to decide by", user)
        match exit_.ending, exit_.op:
            case Ending.JUMP, "":
                return ir.Jump(targets[0])
            case Ending.JUMP, "break":
                return ir.Break(targets[0])
            case Ending.JUMP, "continue":
                return ir.Continue(targets[0])
            case Ending.JUMP, "loop" | "simple_loop" if merge:
                return ir.Loop(targets[0], merge)
            case Ending.BRANCH, _:
                condition = self._typed(exit_.value or "", BOOL, user)
                return ir.Branch(condition, targets[0], targets[1], merge)
            case Ending.SWITCH, _:
                return self._switch(exit_, targets, merge, user)
            case Ending.SUSPEND, _ if not suspend.values_and_tail(exit_.rest)[0]:
                return ir.Suspend(targets[0])
            case Ending.SUSPEND, _:
                raise unsupported("a coro_suspend that exports or binds values")
            case Ending.UNREACHABLE, _:
                return ir.Unreachable()
            case Ending.RETURN, "" | "coro_terminate":
                return self._return(exit_, user)
        raise unsupported(f"the terminator {exit_.op}")

    def _switch(
        self, exit_: Exit, targets: Sequence[str], merge: str | None, user: Statement
    ) -> ir.Switch:
        """Case values count at the selector's width, so -1 and 255 are one case of a byte."""
        selector = self._expect(Scalar, exit_.value or "", user).type
        bits, values = BITS[selector.type], []
        for case in exit_.cases:
            value = int(case.value) % 2**bits
            values.append(
                ir.as_signed(value, selector.type) % 2**32 if selector.is_signed else value
            )
        cases = tuple(zip(values, targets[1:], strict=True))
        return ir.Switch(self._word(exit_.value or "", user), targets[0], cases, merge)

    def _return(self, exit_: Exit, user: Statement) -> ir.Terminator:
        if exit_.op and word_of(self._function.definition) != "kernel":
            raise unsupported("a coro_terminate in a callable")
        gives = self._function.definition.type
        if (gives == VOID) != (exit_.value is None):
            raise invalid_xir(f"does not give the {gives} that its function returns", user)
        values = [self._typed(id_, scalar_type(gives), user) for id_ in exit_.ids()]
        if self._site is None:
            return ir.Return(tuple(values))
        if self._site.result:
            self._body.copy(str(self._site.result.operand), values[0])
        return ir.Jump(self._site.after)
