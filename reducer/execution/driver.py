"""Writes a module that replays a witness without the interpreter.

Its `main` sets up the witness's inputs and calls the entry. Its stand-ins give the recorded
results and check the recorded arguments. It exits with 0 if all is as in the source, and with 1
at the first thing that is not.
"""

import struct
from collections.abc import Iterable, Sequence
from typing import TypeVar

from ..formats.llvm.syntax import unmask
from ..meaning.runs import Witness
from . import library
from .comparing import Strength, compare_scalars, freed_inputs
from .encoding import Fragment
from .machine import End, Machine
from .outputs import ReachedByte, Route, VisibleByte, drawn_pair, reached_bytes, visible_bytes
from .spelling import bracketed, passed_as, returned_as, spelled
from .stand_ins import runs_of
from .state import TracedCall
from .types import BYTE, SizedType
from .values import Partial, Pointer, Value

_EXPECT = """\
@cfgcut.calls = internal global i32 0
declare void {exit}(i32)

define internal void @cfgcut.expect(i1 %holds) {{
  br i1 %holds, label %yes, label %no
yes:
  ret void
no:
  call void {exit}(i32 1)
  unreachable
}}
"""
_Byte = TypeVar("_Byte", VisibleByte, ReachedByte)
_COPY = "@llvm.memcpy.p0.p0.i64"
_FAIL = ("call void @cfgcut.expect(i1 false)", "unreachable")
# Each call and each byte costs a few lines, and so many take about a second to compile.
_MOST_CALLS, _MOST_BYTES = 5_000, 2_000


class Inexpressible(Exception):
    """The message names what the witness holds and the driver has no spelling for."""


def driver(witness: Witness[Machine], main: str = "@main", exit_: str = "@_Exit") -> str:
    """Returns the text of the driver, which defines `main` and ends by calling `exit_`."""
    return unmask(_ReplayWriter(witness, main, exit_).text())


class _ReplayWriter:
    """Writes the driver's functions one after another, a line at a time."""

    def __init__(self, witness: Witness[Machine], main: str, exit_: str) -> None:
        self._entry, self._before, self._after = witness.entry, witness.before, witness.after
        self._main, self._exit = main, exit_
        self._module = witness.before.module
        self._globals: dict[str, str] = {}
        self._buffers: dict[str, str] = {}
        self._lines: list[str] = []
        """The body of the function that is being written."""
        self._names = 0
        calls = (*self._after.calls, *self._before.calls)
        self._drawn_functions = {call.name: call for call in calls if call.name.startswith("<")}
        """A call of each function that a drawn pointer leads to, by the name of its buffer."""
        if any(name.startswith("<") for name in self._before.inputs.answers):
            raise Inexpressible("a call without effects through a drawn pointer")

    def text(self) -> str:
        if self._module.is_function(self._main):
            raise Inexpressible(f"a module that has its own {self._main}")
        if len(self._before.calls) > _MOST_CALLS:
            raise Inexpressible(f"more than {_MOST_CALLS:,} calls")
        if self._before.inputs.launch:
            raise Inexpressible("a workgroup")
        if self._before.inputs.resumptions:
            raise Inexpressible("a coroutine that the entry returns")
        if self._before.open_branch:
            raise Inexpressible("a branch on a value that LLVM leaves open")
        # Each symbol must be defined for the module to link, though no run reaches it.
        modules = self._after.module, self._module
        for module in modules:
            for name in module.external_variables():
                self._globals[unmask(name)] = f"{name} = global [1 x i8] zeroinitializer"
        declared = {name for module in modules for name in module.declarations if name}
        functions = [
            self._stand_in(name) for name in sorted(declared - set(self._module.functions))
        ]
        functions += map(self._drawn_function, self._drawn_functions)
        functions.append(self._main_function())
        parts = [*self._globals.values(), _EXPECT.format(exit=self._exit), *functions]
        return "\n".join(filter(None, parts))

    def _main_function(self) -> str:
        run, module = self._before, self._module
        visible = list(visible_bytes(run, self._after))
        reached = _most_telling(run, reached_bytes(run, self._after, visible))
        cells = _most_telling(run, visible)  # both may draw more of the inputs
        regions = (place.region for place, _, _ in run.inputs.contents)
        if module.constructors() and any(each and each.name[0] == "@" for each in regions):
            raise Inexpressible("constructors that may read an external variable")
        for place, type_, value in reversed(run.inputs.contents):
            if place.region and place.region.name in self._drawn_functions:
                raise Inexpressible(f"{place.region.name}, which is both called and read")
            self._emit(f"store {self._typed(type_, value)}, ptr {self._address(place)}, align 1")
        before, parameters, _ = module.signature(self._entry)
        passed = [passed_as(module, each) for each in parameters if each != "..."]
        types = [module.types.first(each) for each in parameters if each != "..."]
        values = map(self._constant, types, run.arguments)
        arguments = ", ".join(f"{each} {value}" for each, value in zip(passed, values, strict=True))
        result, head = module.types.first(before), returned_as(module, before)
        variadic = ["..."] if "..." in parameters else []
        function_type = ", ".join([*map(spelled, types), *variadic])
        callee = f"{head} ({function_type})" if variadic else head
        call = f"call {callee} {self._entry}({arguments})"
        self._emit(call if result.kind == "void" else f"%result = {call}")
        if run.end is End.RETURNED:
            self._expect(self._tests(result, "%result", run.value))
            count = self._value("load i32, ptr @cfgcut.calls")
            self._expect([self._value(f"icmp eq i32 {count}, {len(run.calls)}")])
            for place, old, _ in cells:
                self._check_byte(self._address(place), old)
            self._check_reached(reached, result)
            self._emit("ret i32 0")
        else:
            self._emit(*_FAIL)
        declaration = f"declare {head} {self._entry}({', '.join([*passed, *variadic])})\n\n"
        return declaration + self._defined(f"i32 {self._main}()")

    def _check_reached(self, cells: Sequence[ReachedByte], result: SizedType) -> None:
        """Checks the bytes that lie behind the pointers which the caller has got."""
        pointers: dict[Route, str] = {}
        for cell in cells:
            if cell.route not in pointers:
                pointers[cell.route] = self._follow(cell.route, result)
            self._check_byte(self._offset(pointers[cell.route], cell.offset), cell.old)

    def _follow(self, route: Route, result: SizedType) -> str:
        """Writes the loads that lead to a pointer, and returns its name."""
        if isinstance(route.start, Pointer):
            name = self._value(f"load ptr, ptr {self._address(route.start)}, align 1")
        else:
            name = "%result"
            for k in route.start:
                name, result = self._member(result, name, k), result.fields()[k][1]
            if result.kind == "int":
                name = self._value(f"inttoptr {result.text} {name} to ptr")
        for offset in route.offsets:
            name = self._value(f"load ptr, ptr {self._offset(name, offset)}, align 1")
        return name

    def _member(self, type_: SizedType, name: str, k: int) -> str:
        if type_.kind == "vector":
            return self._value(f"extractelement {spelled(type_)} {name}, i32 {k}")
        return self._value(f"extractvalue {spelled(type_)} {name}, {k}")

    def _offset(self, pointer: str, offset: int) -> str:
        return self._value(f"getelementptr i8, ptr {pointer}, i64 {offset}")

    def _check_byte(self, address: str, cell: Value) -> None:
        if type(cell) is Fragment:
            # The bytes of an address differ from run to run, so compare with the same byte of it.
            if not _is_nameable(cell.pointer):
                return
            whole = self._value(f"ptrtoint ptr {self._address(cell.pointer)} to i64")
            shifted = self._value(f"lshr i64 {whole}, {8 * cell.place}")
            byte = self._value(f"trunc i64 {shifted} to i8")
            found = self._value(f"load i8, ptr {address}")
            self._expect([self._value(f"icmp eq i8 {found}, {byte}")])
        elif type(cell) in (int, Partial):
            self._expect(self._tests(BYTE, self._value(f"load i8, ptr {address}"), cell))

    def _stand_in(self, name: str) -> str:
        """Defines a declared function. The C library's own are left to the C library."""
        run, module = self._before, self._module
        calls = {k: call for k, call in enumerate(run.calls) if call.name == unmask(name)}
        answers = run.inputs.answers.get(name, [])
        if name == self._exit and calls:
            raise Inexpressible(f"a call to {name}")
        if name[1:] in library.FREEING and any(map(freed_inputs, (run, self._after))):
            self._emit("ret void")  # the driver's buffers are not the C library's to free
            return self._defined(f"void {name}(ptr %block)")
        is_library = library.has(name) and name[1:] not in library.REGISTERING
        if name.startswith("@llvm.") or name == self._exit or (is_library and not calls):
            return ""
        if name not in module.declarations or name not in run.called | self._after.called:
            self._emit(*_FAIL)
            return self._defined(f"void {name}()")
        before, parameters, _ = module.signature(name)
        fixed = [each for each in parameters if each != "..."]
        result, types = module.types.first(before), [*map(module.types.first, fixed)]
        if calls or any(call.name == unmask(name) for call in self._after.calls):
            self._replay_calls(calls, len(fixed))
        else:
            self._look_up(answers, types, result)
        listed = [f"{passed_as(module, each)} %a{k}" for k, each in enumerate(fixed)]
        listed += parameters[len(fixed) :]
        head = f"{returned_as(module, before)} {name}({', '.join(listed)})"
        return self._defined(head)

    def _drawn_function(self, name: str) -> str:
        """Defines the function that a drawn pointer leads to, with the types of its calls."""
        one = self._drawn_functions[name]
        calls = {k: call for k, call in enumerate(self._before.calls) if call.name == name}
        if not all(call.is_plain and call.types == one.types for call in (one, *calls.values())):
            raise Inexpressible(f"the way in which {name} is called")
        self._replay_calls(calls, len(one.types))
        listed = ", ".join(f"{spelled(each)} %a{k}" for k, each in enumerate(one.types))
        return self._defined(f"{spelled(one.result_type)} {self._buffer(name)}({listed})")

    def _buffer(self, name: str) -> str:
        return self._buffers.setdefault(name, f"@cfgcut.buffer{len(self._buffers) + 1}")

    def _replay_calls(self, calls: dict[int, TracedCall], fixed: int) -> None:
        """Writes the body of a traced stand-in, which checks each recorded call in turn and gives
        its result."""
        count = self._value("load i32, ptr @cfgcut.calls")
        self._emit(f"store i32 {self._value(f'add i32 {count}, 1')}, ptr @cfgcut.calls")
        cases = " ".join(f"i32 {k}, label %call{k}" for k in calls)
        self._emit(f"switch i32 {count}, label %stray [ {cases} ]")
        for k, call in calls.items():
            self._emit(f"call{k}:")
            names = [f"%a{place}" for place in range(fixed)] + self._variadic(call.types[fixed:])
            for name, type_, value in zip(names, call.types, call.arguments, strict=True):
                self._expect(self._tests(type_, name, value))
            self._check_seen(k, names)
            self._fill(call, names)
            if self._before.end is End.EXITED and self._before.cause == f"calls {call.name}":
                self._emit(f"call void {self._exit}(i32 0)", "unreachable")
            else:
                self._return(call.result_type, call.result)
        self._emit("stray:", *_FAIL)

    def _check_seen(self, number: int, names: Sequence[str]) -> None:
        """Checks the bytes behind a call's pointers that the compiled module got wrong."""
        if number >= len(self._after.calls):
            return
        seen = self._before.calls[number].seen, self._after.calls[number].seen
        for name, old_bytes, new_bytes in zip(names, *seen, strict=False):
            for offset, (old, new) in enumerate(zip(old_bytes, new_bytes, strict=False)):
                old, new = drawn_pair(self._before, self._after, old, new)
                if compare_scalars(old, new) is Strength.VALUE:
                    self._check_byte(self._offset(name, offset), old)

    def _fill(self, call: TracedCall, names: Sequence[str]) -> None:
        """Writes what a call leaves in its out-parameters."""
        for (place, offsets), source in call.written:
            self._globals["memcpy"] = f"declare void {_COPY}(ptr, ptr, i64, i1)"
            for run in runs_of(offsets):
                to = self._offset(names[place], run.start)
                start = self._address(Pointer(source, run.start))
                self._emit(f"call void {_COPY}(ptr {to}, ptr {start}, i64 {len(run)}, i1 false)")

    def _variadic(self, types: Sequence[SizedType]) -> list[str]:
        """Reads the variadic arguments of a call, and returns their names."""
        if not types:
            return []
        if any(spelled(each) not in ("i32", "i64", "double", "ptr") for each in types):
            raise Inexpressible("a variadic argument of a type that C does not pass")
        self._globals["va_start"] = "declare void @llvm.va_start(ptr)"
        arguments = self._value("alloca [4 x ptr]")  # no processor has a larger `va_list`
        self._emit(f"call void @llvm.va_start(ptr {arguments})")
        return [self._value(f"va_arg ptr {arguments}, {spelled(each)}") for each in types]

    def _look_up(
        self,
        answers: Sequence[tuple[Sequence[Value], Value]],
        types: Sequence[SizedType],
        result: SizedType,
    ) -> None:
        """Writes a function of its arguments, which gives zero where no run has asked it."""
        if len(answers) > _MOST_CALLS:
            raise Inexpressible(f"more than {_MOST_CALLS:,} calls")
        for k, (arguments, value) in enumerate(answers):
            names = [f"%a{place}" for place in range(len(types))]
            if len(arguments) > len(types):
                raise Inexpressible("a variadic function that is declared to have no effect")
            holds = "true"
            for name, type_, argument in zip(names, types, arguments, strict=True):
                for test in self._tests(type_, name, argument):
                    holds = self._value(f"and i1 {holds}, {test}")
            self._emit(f"br i1 {holds}, label %answer{k}, label %not{k}", f"answer{k}:")
            self._return(result, value)
            self._emit(f"not{k}:")
        self._emit(
            "ret void" if result.kind == "void" else f"ret {spelled(result)} zeroinitializer"
        )

    def _tests(self, type_: SizedType, name: str, value: Value) -> list[str]:
        """Writes the comparisons that hold if `name` is a value that `value` allows."""
        written = spelled(type_)
        if type(value) is tuple:
            tests = []
            for k, ((_, inner), member) in enumerate(zip(type_.fields(), value, strict=True)):
                tests += self._tests(inner, self._member(type_, name, k), member)
            return tests
        if type(value) is float and value != value:
            return [self._value(f"fcmp uno {written} {name}, 0.0")]
        if type(value) is float:  # by its bits, which tell the two zeros apart
            word = f"i{type_.bits}"
            bits = self._value(f"bitcast {written} {name} to {word}")
            expected = f"bitcast ({self._typed(type_, value)} to {word})"
            return [self._value(f"icmp eq {word} {bits}, {expected}")]
        if type(value) is Partial:
            known = self._value(f"and {written} {name}, {~value.free % (1 << type_.bits)}")
            return [self._value(f"icmp eq {written} {known}, {value.bits}")]
        if type(value) is int or (type(value) is Pointer and _is_nameable(value)):
            return [self._value(f"icmp eq {written} {name}, {self._constant(type_, value)}")]
        if type(value) is Pointer and value.is_inside():
            return [self._value(f"icmp ne {written} {name}, zeroinitializer")]
        return []

    def _typed(self, type_: SizedType, value: Value) -> str:
        return f"{spelled(type_)} {self._constant(type_, value)}"

    def _constant(self, type_: SizedType, value: Value) -> str:
        if type(value) is tuple:
            members = zip(type_.fields(), value, strict=True)
            listed = ", ".join(self._typed(inner, member) for (_, inner), member in members)
            return bracketed(type_, listed)
        if type(value) is float:
            return f"0x{struct.pack('>d', value).hex().upper()}"
        if type(value) is Pointer and type_.kind == "int":
            return f"ptrtoint (ptr {self._address(value)} to {type_.text})"
        if type(value) is Pointer:
            return self._address(value)
        if type(value) is not int:
            raise Inexpressible(f"an input of the type {unmask(type_.text)}")
        return str(value)

    def _address(self, pointer: Pointer) -> str:
        region = pointer.region
        if region is None:
            return f"inttoptr (i64 {pointer.offset} to ptr)" if pointer.offset else "null"
        name = region.name if region.name.startswith("@") else self._buffer(region.name)
        if region.name in self._drawn_functions:
            return name
        size, align = region.size - region.start, max(region.align, 16)
        body = f"global [{size} x i8] zeroinitializer, align {align}"
        self._globals[name] = f"{name} = {body if region.is_input else 'external global i8'}"
        offset = pointer.offset - region.start
        return f"getelementptr (i8, ptr {name}, i64 {offset})" if offset else name

    def _return(self, type_: SizedType, value: Value) -> None:
        self._emit("ret void" if type_.kind == "void" else f"ret {self._typed(type_, value)}")

    def _expect(self, tests: Sequence[str]) -> None:
        self._emit(*(f"call void @cfgcut.expect(i1 {test})" for test in tests))

    def _value(self, instruction: str) -> str:
        """Writes an instruction, and returns the name of its result."""
        self._names += 1
        self._emit(f"%t{self._names} = {instruction}")
        return f"%t{self._names}"

    def _emit(self, *lines: str) -> None:
        self._lines += lines

    def _defined(self, head: str) -> str:
        """Makes a function of the lines that have been written since the last one."""
        body = "".join(f"{line}\n" if line.endswith(":") else f"  {line}\n" for line in self._lines)
        self._lines = []
        return f"define {head} {{\n{body}}}\n"


def _most_telling(run: Machine, cells: Iterable[_Byte]) -> list[_Byte]:
    """Returns the bytes that differ, and as many of the others as the limit allows, all drawn."""
    ordered = sorted(cells, key=lambda c: compare_scalars(c.old, c.new) is not Strength.VALUE)
    return [cell._replace(old=run.inputs.drawn([cell.old])[0]) for cell in ordered[:_MOST_BYTES]]


def _is_nameable(pointer: Pointer) -> bool:
    """Whether the driver can spell an address, which must then be the same in both modules."""
    return pointer.region is None or (pointer.region.is_visible and not pointer.region.may_merge)
