"""Writes the LLVM IR that joins a compiled module to `runtime.c`.

The shim calls the entry, and defines each function and variable that the module only declares. It
holds no input, so one shim serves all the runs of a module, and most of its candidates too.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...formats.llvm.syntax import unmask
from .. import library
from ..allowed import CONVENTION
from ..module import LoadedModule
from ..spelling import passed_as, returned_as, spelled
from ..types import SizedType
from ..values import Region, Unsupported

_BLOCK = "@cfgcut_block"
_ADDRESS_BYTES = 8
_SMALLEST_BLOCK = 4096
"""A block of a usual size keeps the shim's text the same from one candidate to the next."""
_REGISTER_BITS = 64
_VECTOR_BYTES = (8, 16)


class Head(NamedTuple):
    """The types of a function, whose values lie one after another in the block."""

    name: str
    result: SizedType
    parameters: Sequence[SizedType]
    is_variadic: bool


def head_of(module: LoadedModule, name: str) -> Head:
    """Raises `Unsupported` unless all versions of LLVM call the function in the same way, whatever
    processor they compile for. The shim and the module could otherwise disagree."""
    before, parameters, _ = module.signature(name)
    types = [module.types.first(each) for each in parameters if each != "..."]
    head = Head(name, module.types.first(before), types, "..." in parameters)
    for convention in set(CONVENTION.findall(before)) - {"ccc", "fastcc"}:
        raise Unsupported(f"{unmask(name)} natively, since its convention is `{convention}`")
    for type_ in (head.result, *types):
        if not _is_passed_alike(type_):
            raise Unsupported(f"{unmask(name)} natively, since it passes {unmask(type_.text)}")
    return head


def _is_passed_alike(type_: SizedType) -> bool:
    if type_.kind == "vector":
        is_plain = _is_passed_alike(type_.scalar) and type_.scalar.bits in (8, 16, 32, 64)
        return is_plain and type_.size in _VECTOR_BYTES
    if type_.kind == "float":
        return type_.text in ("float", "double")
    if type_.kind == "pointer":
        return type_.bits == _REGISTER_BITS
    return type_.bits <= _REGISTER_BITS and all(map(_is_passed_alike, type_.members))


class Shim:
    """The shim of one entry. Raises `Unsupported` if that cannot be called.

    `symbols` has the new name of each declared function that was renamed before it was compiled.
    """

    def __init__(self, module: LoadedModule, entry: str, symbols: Mapping[str, str]) -> None:
        self._module, self._symbols = module, symbols
        self.entry = head_of(module, entry)
        self.variables: list[Region] = []
        """Those that a caller can see, in the order in which the block gets their addresses."""
        self.stand_ins: list[Head | Unsupported] = []
        """By their numbers. A call to one that has no head cannot be judged."""
        self._block_size = _SMALLEST_BLOCK
        parts = [self._variables(), self._enter()]
        parts += [self._declared(name) for name in module.declarations if name]
        parts += [
            f"{_BLOCK} = global [{self._block_size} x i8] zeroinitializer, align 16",
            "declare void @cfgcut_stop(i64, ptr)",
            "declare void @llvm.va_start.p0(ptr)",
            "declare ptr @malloc(i64)",
        ]
        self.text = unmask("\n".join(filter(None, parts)))

    def _variables(self) -> str:
        """Defines the external variables, and a function that lists addresses in the block."""
        module, lines, stores = self._module, [], []
        self.variables = module.visible_variables()
        regions = {module.variables[region.name] or "": region for region in self.variables}
        external = module.external_variables()
        for name in dict.fromkeys([*regions, *external]):
            local = "thread_local " if "thread_local" in module.code_of(name) else ""
            if name not in external:
                lines.append(f"{name} = external {local}global i8")
            elif region := regions.get(name):
                body = f"[{region.size} x i8] zeroinitializer, align {max(region.align, 16)}"
                lines.append(f"{name} = hidden {local}global {body}")
            else:
                lines.append(f"{name} = hidden {local}global i8 0")
        for place, name in enumerate(regions):
            stores.append(f"store ptr {name}, {self._at(_ADDRESS_BYTES * place)}")
        return "\n".join([*lines, _defined("void @cfgcut_list_addresses()", *stores, "ret void")])

    def _enter(self) -> str:
        """Defines the function that calls the entry on the values in the block."""
        module, head = self._module, self.entry
        before, parameters, _ = module.signature(head.name)
        passed = [passed_as(module, each) for each in parameters if each != "..."]
        variadic = ["..."] if head.is_variadic else []
        places = zip(head.parameters, offsets_of(head.parameters), strict=True)
        lines = [
            f"%a{k} = load {spelled(t)}, {self._at(at, t)}" for k, (t, at) in enumerate(places)
        ]
        returned = returned_as(module, before)
        function_type = ", ".join([*map(spelled, head.parameters), *variadic])
        arguments = ", ".join(f"{each} %a{k}" for k, each in enumerate(passed))
        call = f"call {returned} ({function_type}) {head.name}({arguments})"
        if head.result.kind == "void":
            lines.append(call)
        else:
            store = f"store {spelled(head.result)} %result, {self._at(0, head.result)}"
            lines += [f"%result = {call}", store]
        declaration = f"declare {returned} {head.name}({', '.join([*passed, *variadic])})"
        return f"{declaration}\n{_defined('void @cfgcut_enter()', *lines, 'ret void')}"

    def _declared(self, name: str) -> str:
        """Defines a declared function. The C library's own are left to the C library."""
        bare = name[1:]
        if bare in library.REGISTERING:
            return _defined(f"hidden i32 {name}()", "ret i32 0")
        if bare in library.ALLOCATING and bare != "malloc":
            return _defined(
                f"hidden ptr {name}(i64 %n)", "%p = call ptr @malloc(i64 %n)", "ret ptr %p"
            )
        if bare in library.FREEING:  # what a run frees may be an input, which is no heap block
            return _defined(f"hidden void {name}()", "ret void")
        if not has_stand_in(name):
            return ""
        number, symbol = len(self.stand_ins), self._symbols.get(name, name)
        try:
            head = head_of(self._module, name)
        except Unsupported as error:
            self.stand_ins.append(error)
            stop = f"call void @cfgcut_stop(i64 {number}, ptr null)"
            return _defined(f"hidden void {symbol}()", stop, "unreachable")
        self.stand_ins.append(head)
        return self._stand_in(number, symbol, head)

    def _stand_in(self, number: int, symbol: str, head: Head) -> str:
        """Defines a function that puts its arguments in the block, stops, and returns what the
        block then holds."""
        module = self._module
        before, parameters, _ = module.signature(head.name)
        listed = [f"{passed_as(module, p)} %a{k}" for k, p in enumerate(parameters) if p != "..."]
        places = zip(head.parameters, offsets_of(head.parameters), strict=True)
        lines = [f"store {spelled(t)} %a{k}, {self._at(at, t)}" for k, (t, at) in enumerate(places)]
        lines.append("%rest = alloca [4 x ptr]")  # no processor has a larger `va_list`
        if head.is_variadic:
            listed.append("...")
            lines.append("call void @llvm.va_start.p0(ptr %rest)")
        lines.append(f"call void @cfgcut_stop(i64 {number}, ptr %rest)")
        if head.result.kind == "void":
            lines.append("ret void")
        else:
            result = spelled(head.result)
            lines += [
                f"%result = load {result}, {self._at(0, head.result)}",
                f"ret {result} %result",
            ]
        return _defined(
            f"hidden {returned_as(module, before)} {symbol}({', '.join(listed)})", *lines
        )

    def _at(self, offset: int, type_: SizedType | None = None) -> str:
        """Returns the operand for a place in the block, which grows to hold a value there."""
        self._block_size = max(self._block_size, offset + (type_.size if type_ else _ADDRESS_BYTES))
        return f"ptr getelementptr (i8, ptr {_BLOCK}, i64 {offset}), align 1"


def has_stand_in(name: str) -> bool:
    """Whether the shim stands in for a declared function of this name."""
    return not (name.startswith("@llvm.") or library.has(name))


def offsets_of(types: Sequence[SizedType]) -> list[int]:
    """Returns where each of some values lies in the block."""
    return [sum(each.size for each in types[:place]) for place in range(len(types))]


def _defined(head: str, *lines: str) -> str:
    body = "".join(f"  {line}\n" for line in lines)
    return f"define {head} {{\n{body}}}"
