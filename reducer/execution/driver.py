"""A `main` that replays a witness without cfgcut, and exits with 0 if all is as in the source.

Its stand-ins give the recorded results, and check the recorded arguments.
"""

import re
import struct

from ..formats.llvm.syntax import first_type, unmask
from .calls import Call
from .machine import End
from .module import signature_of
from .types import Type
from .values import Pointer, Region, Value
from .witness import Witness

_EXPECT = """\
@cfgcut.calls = internal global i32 0
declare void @_Exit(i32)

define internal void @cfgcut.expect(i1 %holds) {
  br i1 %holds, label %yes, label %no
yes:
  ret void
no:
  call void @_Exit(i32 1)
  unreachable
}
"""
_MOST_CHECKS = 2_000


class _Inexpressible(Exception):
    """The witness holds something for which the driver has no spelling."""


def driver(witness: Witness) -> bytes | None:
    """None for a witness that takes or gives more than scalars and buffers of them."""
    try:
        return _Driver(witness).text().encode(errors="surrogateescape")
    except _Inexpressible:
        return None


class _Driver:
    def __init__(self, witness: Witness) -> None:
        self._entry, self._run, self._names = witness.entry, witness.before, 0
        self._globals: dict[str, str] = {}

    def text(self) -> str:
        run, module = self._run, self._run.module
        if run.end is not End.RETURNED or run.printed or len(run.calls) > _MOST_CHECKS:
            raise _Inexpressible
        function, entry = module.functions[self._entry], unmask(self._entry)
        types = [module.types[each.type] for each in function.parameters]
        result, lines = module.types[function.definition.type], []
        for name, (type_, value) in run.inputs.read.items():
            region, offset = run.inputs.places.get(name) or (None, 0)
            address = self._address(region, offset)
            lines.append(f"store {self._typed(type_, value)}, ptr {address}, align 1")
        arguments = ", ".join(map(self._typed, types, run.arguments))
        lines.append("%result = " * bool(result.size) + f"call {result.text} {entry}({arguments})")
        lines += self._check(result, "%result", run.value) if result.size else []
        lines += ["%calls = load i32, ptr @cfgcut.calls"]
        lines += self._expect(f"icmp eq i32 %calls, {len(run.calls)}")
        for region, cells in run.memory.written.items():
            for offset, cell in cells.items() if region.is_visible else ():
                if type(cell) is int:
                    byte = self._fresh()
                    lines.append(f"{byte} = load i8, ptr {self._address(region, offset)}")
                    lines += self._expect(f"icmp eq i8 {byte}, {cell}")
        stand_ins = [self._stand_in(name or "") for name in module.declarations]
        body = "".join(f"  {line}\n" for line in lines)
        head = f"declare {result.text} {entry}({', '.join(each.text for each in types)})"
        main = f"define i32 @main() {{\n{body}  ret i32 0\n}}\n"
        return "\n".join([*self._globals.values(), head, _EXPECT, *filter(None, stand_ins), main])

    def _stand_in(self, name: str) -> str:
        module, shown = self._run.module, unmask(name)
        if name.startswith("@llvm."):
            return ""
        before, parameters, _ = signature_of(module.declarations[name], name)
        calls = [(k, call) for k, call in enumerate(self._run.calls) if call.name == shown]
        result = first_type(before) or "void"
        listed = (
            each if each == "..." else f"{first_type(each)} %a{k}"
            for k, each in enumerate(parameters)
        )
        cases = " ".join(f"i32 {k}, label %call{k}" for k, _ in calls)
        lines = [
            f"define {result} {shown}({', '.join(listed)}) {{",
            "  %count = load i32, ptr @cfgcut.calls",
            "  %next = add i32 %count, 1",
            "  store i32 %next, ptr @cfgcut.calls",
            f"  switch i32 %count, label %stray [ {cases} ]",
        ]
        for k, call in calls:
            fixed = len(parameters) - parameters.count("...")
            lines += [f"call{k}:", *(f"  {line}" for line in self._answer(call, fixed))]
        return "\n".join([*lines, "stray:", "  call void @_Exit(i32 1)", "  unreachable", "}\n"])

    def _answer(self, call: Call, fixed: int) -> list[str]:
        given = enumerate(zip(call.types[:fixed], call.arguments, strict=False))
        lines = [line for k, (t, value) in given for line in self._check(t, f"%a{k}", value)]
        is_void = not call.result_type.size
        return [
            *lines,
            "ret void" if is_void else f"ret {self._typed(call.result_type, call.result)}",
        ]

    def _check(self, type_: Type, name: str, value: Value) -> list[str]:
        if type(value) not in (int, float) or value != value:
            return []
        compare = "icmp eq" if type(value) is int else "fcmp oeq"
        return self._expect(f"{compare} {self._typed(type_, value)}, {name}")

    def _expect(self, comparison: str) -> list[str]:
        holds = self._fresh()
        return [f"{holds} = {comparison}", f"call void @cfgcut.expect(i1 {holds})"]

    def _fresh(self) -> str:
        self._names += 1
        return f"%t{self._names}"

    def _typed(self, type_: Type, value: Value) -> str:
        if type(value) is float:
            return f"{type_.text} 0x{struct.pack('>d', value).hex().upper()}"
        if type(value) is Pointer and not type_.space:
            return f"ptr {self._address(value.region, value.offset)}"
        if type(value) is not int:
            raise _Inexpressible
        return f"{type_.text} {value}"

    def _address(self, region: Region | None, offset: int) -> str:
        if region is None or region.space:
            raise _Inexpressible
        name = region.name
        if not name.startswith("@"):
            name = "@cfgcut." + re.sub(r"\W+", ".", name).strip(".")
        defined = f"global [{region.size} x i8] zeroinitializer, align {region.align}"
        self._globals[name] = f"{name} = {defined if region.is_input else 'external global i8'}"
        return f"getelementptr (i8, ptr {name}, i64 {offset})" if offset else name
