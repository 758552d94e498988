"""Reads what a module declares: its entry point, types, constants and global variables."""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from operator import itemgetter
from typing import Any, NamedTuple

from ..errors import ReducerError
from ..formats.spirv.grammar import grammar
from ..formats.spirv.words import Instruction, text
from .arithmetic import function_of, split_operands
from .floats import FORMATS
from .types import Kind, Layout, Member, Type
from .values import Stop, UndefinedValue, Unknown, Unsupported

_WITHOUT_MEANING = {
    *("Capability", "Extension", "Source", "SourceContinued", "SourceExtension", "ModuleProcessed"),
    *("Line", "NoLine", "Nop", "DecorateString", "MemberDecorateString", "DecorateId"),
    *("TypeForwardPointer", "String"),
}
_KNOWN_DECORATIONS = {
    *("SpecId", "Block", "BufferBlock", "RowMajor", "ColMajor", "ArrayStride", "MatrixStride"),
    *("GLSLShared", "GLSLPacked", "BuiltIn", "NoPerspective", "Flat", "Centroid", "Invariant"),
    *("Restrict", "Aliased", "Volatile", "Coherent", "NonWritable", "NonReadable", "Location"),
    *("Binding", "DescriptorSet", "Offset", "FPRoundingMode", "FPFastMathMode", "NoContraction"),
    *("InputAttachmentIndex", "NonUniform", "RestrictPointer", "AliasedPointer"),
    "RelaxedPrecision",
}
"""The interpreter honours each of these, or its results hold with and without it."""
_KNOWN_MODES = {
    *("LocalSize", "LocalSizeId", "DenormPreserve", "DenormFlushToZero", "RoundingModeRTE"),
    *("RoundingModeRTZ", "SignedZeroInfNanPreserve", "FPFastMathDefault"),
    *("SubgroupUniformControlFlowKHR", "MaximallyReconvergesKHR"),
}
_LARGEST_WORKGROUP = 1024
"""The most invocations that today's devices allow."""
MOST_BYTES = 1 << 24
"""Of one buffer. Every run copies each buffer, and a search makes hundreds of runs."""


class Binding(NamedTuple):
    set: int
    number: int

    def __str__(self) -> str:
        return "push_constants" if self == PUSH_CONSTANTS else f"binding {self.set}.{self.number}"


PUSH_CONSTANTS = Binding(-1, 0)


@dataclass(frozen=True, slots=True)
class Block:
    """A variable that is a storage buffer, a uniform buffer or the push constants."""

    id: int
    binding: Binding
    names: tuple[str, ...]
    """The variable's name and its type's, where they have one."""
    layout: Layout
    is_storage: bool
    is_coherent: bool
    is_aliased: bool

    @property
    def name(self) -> str:
        return self.names[0] if self.names else str(self.binding)


class Variable(NamedTuple):
    id: int
    type: Type
    """The type of what it holds."""
    initialiser: int | None
    at: int


@cache
def _enumerants(kind: str) -> dict[int, str]:
    return {number: entry.name for number, entry in grammar().values[kind].items()}


def enumerant(kind: str, number: int) -> str:
    return _enumerants(kind).get(number) or f"{kind} {number}"


class Declarations:
    """Raises `Unsupported` if the module is no compute shader, or declares what is not known."""

    def __init__(
        self, code: Sequence[Instruction], entry: str | None, spellings: Mapping[int, str]
    ) -> None:
        """`spellings` has the name that assembly gives an id, where that is not its number."""
        self.code = code
        self.types: dict[int, Type] = {}
        self.type_of: dict[int, Type] = {}
        self.constants: dict[int, Any] = {}
        self.names: dict[int | tuple[int, int], str] = {}
        """Of ids, and of members by their struct and position."""
        self.names.update(spellings.items())
        self.decorations: dict[tuple[int | tuple[int, int], str], tuple[int, ...]] = {}
        self.imports: dict[int, str] = {}
        self.blocks: list[Block] = []
        self.built_ins: dict[int, str] = {}
        self.private: list[Variable] = []
        self.scalar_variables: set[int] = set()
        """Those that are an invocation's own, of the variables that have been declared so far."""
        self.shared: list[Variable] = []
        self._refused: dict[int, str] = {}
        """What each variable is that the interpreter has no memory for."""
        self.labels = {words[0]: k for k, (op, words) in enumerate(code) if op == "Label"}
        self.functions = {words[1]: k for k, (op, words) in enumerate(code) if op == "Function"}
        self.opcodes = set(map(itemgetter(0), code))
        head = self.code[: min(self.functions.values(), default=len(self.code))]
        self.entry_name, self.entry = _entry_point(head, entry)
        self.modes: dict[str, tuple[int, ...]] = {}
        for at, (op, words) in enumerate(head):
            if op in _WITHOUT_MEANING:
                continue
            try:
                self._declare(op, words, at)
            except Unsupported as error:
                raise Unsupported(error.reason, at) from None
            except Stop as error:
                raise Unsupported(f"a constant that {error.reason}", at) from None
        self.has_relaxed_precision = any(name == "RelaxedPrecision" for _, name in self.decorations)
        self.workgroup_size = self._workgroup_size()
        self._refuse_used_variables()

    def name(self, id_: int) -> str:
        return self.names.get(id_) or f"%{id_}"

    @cached_property
    def reachable(self) -> list[int]:
        """The places of the instructions in the functions that the entry point may call."""
        found, pending, seen = list[int](), [self.entry], {self.entry}
        while pending:
            at = self.functions[pending.pop()]
            while (op := self.code[at][0]) != "FunctionEnd":
                found.append(at)
                if op == "FunctionCall" and (callee := self.code[at][1][2]) not in seen:
                    seen.add(callee)
                    pending.append(callee)
                at += 1
        return found

    @cached_property
    def used(self) -> set[int]:
        """Has the id of each variable that the entry point may use, among others."""
        return {id_ for at in self.reachable for id_ in self._pointers_of(at)}

    def layout(self, type_: Type, owner: tuple[int, int] | None = None) -> Layout:
        """Returns a type's layout by its decorations, and those of its member, `owner`."""
        if type_.width:
            return Layout(type_, _size_of(type_), is_word=type_.integer_width == 32)
        if type_.kind is Kind.STRUCT:
            members, end = [], 0
            for k, member in enumerate(type_.parts):
                (offset,) = self.decorations.get(((type_.id, k), "Offset"), (end,))
                layout = self.layout(member, (type_.id, k))
                name = self.names.get((type_.id, k)) or f"member{k}"
                members.append(Member(name, offset, layout))
                end = max(end, offset + layout.size)
            return _bounded(Layout(type_, end, members=tuple(members)))
        if type_.kind in (Kind.POINTER, Kind.OTHER):
            raise Unsupported("a buffer's address, or another pointer, in memory")
        element = self.layout(type_.parts[0], owner)
        (stride,) = self.decorations.get((type_.id, "ArrayStride"), (element.size,))
        if type_.kind is Kind.MATRIX and owner:
            (stride,) = self.decorations.get((owner, "MatrixStride"), (stride,))
            if (owner, "RowMajor") in self.decorations:
                assert element.element
                element = _repeated(element.type, element.element, stride)
                stride = _size_of(type_.scalar)
        return _repeated(type_, element, stride)

    def _declare(self, op: str, words: tuple[int, ...], at: int) -> None:
        match op:
            case "Constant" if self.types[words[0]].integer_width == 32:  # the most frequent
                self.type_of[words[1]], self.constants[words[1]] = self.types[words[0]], words[2]
            case "Decorate":
                self._decorate(words[0], words[1], words[2:])
            case "MemberDecorate":
                self._decorate((words[0], words[1]), words[2], words[3:])
            case "Name":
                self.names[words[0]] = text(words[1:]) or self.names.get(words[0], "")
            case "MemberName":
                self.names[words[0], words[1]] = text(words[2:])
            case "ExtInstImport":
                self.imports[words[0]] = text(words[1:])
            case "Variable":
                self._global(words, at)
            case "EntryPoint" | "MemoryModel":
                pass
            case "ExecutionMode" | "ExecutionModeId":
                if words[0] == self.entry:
                    if (mode := enumerant("ExecutionMode", words[1])) not in _KNOWN_MODES:
                        raise Unsupported(f"the execution mode {mode}")
                    self.modes[mode] = words[2:]
            case _ if op.startswith("Type"):
                self.types[words[0]] = self._type(op, words[0], words[1:])
            case _ if not self.is_debug_info(op, words):
                if "Constant" not in op and op != "Undef":
                    raise Unsupported(f"Op{op}")
                type_ = self.type_of[words[1]] = self.types[words[0]]
                self.constants[words[1]] = self._constant(op, type_, words[2:], at)

    def is_debug_info(self, op: str, words: Sequence[int]) -> bool:
        """Whether an instruction belongs to a set that declares itself to have no meaning."""
        return op.startswith("ExtInst") and self.imports[words[2]].startswith("NonSemantic.")

    def _decorate(self, target: int | tuple[int, int], number: int, rest: tuple[int, ...]) -> None:
        if (name := enumerant("Decoration", number)) not in _KNOWN_DECORATIONS:
            on = self.name(target if isinstance(target, int) else target[0])
            raise Unsupported(f"the decoration {name} on {on}")
        self.decorations[target, name] = rest

    def _type(self, op: str, id_: int, words: tuple[int, ...]) -> Type:
        def known(part: int) -> Type:  # a pointer may be declared after its first use
            return self.types.get(part) or Type(Kind.POINTER, part)

        match op:
            case "TypeBool":
                return Type(Kind.BOOL, id_, 1)
            case "TypeInt" if words[0] in (8, 16, 32, 64):
                return Type(Kind.INT, id_, words[0], is_signed=bool(words[1]))
            case "TypeFloat" if len(words) == 1 and words[0] in FORMATS:
                return Type(Kind.FLOAT, id_, words[0])
            case "TypeVector":
                return Type(Kind.VECTOR, id_, 0, (known(words[0]),), words[1])
            case "TypeMatrix":
                return Type(Kind.MATRIX, id_, 0, (known(words[0]),), words[1])
            case "TypeArray":
                if not isinstance(length := self.constants[words[1]], int):
                    raise Unsupported("an array whose length is not defined")
                return Type(Kind.ARRAY, id_, 0, (known(words[0]),), length)
            case "TypeRuntimeArray":
                return Type(Kind.ARRAY, id_, 0, (known(words[0]),), name=op)
            case "TypeStruct":
                return Type(Kind.STRUCT, id_, 0, tuple(map(known, words)))
            case "TypePointer":
                storage = enumerant("StorageClass", words[0])
                return Type(Kind.POINTER, id_, 0, (known(words[1]),), name=storage)
        return Type(Kind.OTHER, id_, name=op)

    def _constant(self, op: str, type_: Type, words: tuple[int, ...], at: int) -> Any:
        match op.removeprefix("Spec"):  # nothing is specialised, so each keeps its default
            case "Constant" if type_.width:
                bits = int.from_bytes(struct.pack(f"<{len(words)}I", *words), "little")
                bits %= 1 << type_.width
                return bits if type_.kind is Kind.INT else FORMATS[type_.width].from_bits(bits)
            case "ConstantTrue":
                return True
            case "ConstantFalse":
                return False
            case "ConstantComposite":
                return tuple(self.constants[part] for part in words)
            case "ConstantNull":
                return type_.filled()
            case "Undef":
                return undefined(type_, at)
            case "ConstantOp":
                op = grammar().by_number[words[0]].name.removeprefix("Op")
                ids, literals = split_operands(op, words[1:])
                types = [self.type_of[each] for each in ids]
                if function := function_of(op, type_, types, literals, at):
                    return function(*[self.constants[each] for each in ids])
        raise Unsupported(f"Op{op}")

    def variable(self, words: tuple[int, ...], at: int) -> Variable:
        """Declares the variable of an `OpVariable`, global or not."""
        pointer = self.type_of[words[1]] = self.types[words[0]]
        if pointer.parts[0].width and pointer.name in ("Function", "Private"):
            self.scalar_variables.add(words[1])
        return Variable(words[1], pointer.parts[0], words[3] if words[3:] else None, at)

    def _global(self, words: tuple[int, ...], at: int) -> None:
        pointer, id_, variable = self.types[words[0]], words[1], self.variable(words, at)
        match pointer.name:
            case "Private":
                self.private.append(variable)
            case "Workgroup" if (variable.type.id, "Block") not in self.decorations:
                self.shared.append(variable)
            case "Workgroup":
                self._refused[id_] = "shared memory with an explicit layout"
            case "Input" if (id_, "BuiltIn") in self.decorations:
                self.built_ins[id_] = enumerant("BuiltIn", self.decorations[id_, "BuiltIn"][0])
            case "Uniform" | "StorageBuffer" | "PushConstant" if variable.type.kind is Kind.STRUCT:
                try:
                    self.blocks.append(self._block(variable, pointer.name))
                except Unsupported as error:
                    self._refused[id_] = f"a block with {error.reason}"
            case "Uniform" | "StorageBuffer":
                self._refused[id_] = "an array of buffers"
            case "UniformConstant":
                self._refused[id_] = "an image, a sampler or another opaque resource"
            case storage:
                self._refused[id_] = f"a variable in the storage class {storage}"

    def _block(self, variable: Variable, storage: str) -> Block:
        id_, struct_id, decorations = variable.id, variable.type.id, self.decorations
        binding = PUSH_CONSTANTS
        if storage != "PushConstant":
            (set_,) = decorations.get((id_, "DescriptorSet"), (0,))
            binding = Binding(set_, decorations.get((id_, "Binding"), (0,))[0])
        members = [(struct_id, k) for k in range(len(variable.type.parts))]

        def is_coherent(target: int | tuple[int, int]) -> bool:
            return (target, "Coherent") in decorations or (target, "Volatile") in decorations

        return Block(
            id_,
            binding,
            tuple(filter(None, (self.names.get(id_), self.names.get(struct_id)))),
            self.layout(variable.type),
            is_storage=storage == "StorageBuffer" or (struct_id, "BufferBlock") in decorations,
            is_coherent=is_coherent(id_) or all(map(is_coherent, members)),
            is_aliased=(id_, "Aliased") in decorations,
        )

    def _workgroup_size(self) -> tuple[int, ...]:
        size: Sequence[Any] = self.modes.get("LocalSize", ())
        if "LocalSizeId" in self.modes:
            size = [self.constants[each] for each in self.modes["LocalSizeId"]]
        for (target, name), operands in self.decorations.items():
            if name == "BuiltIn" and enumerant("BuiltIn", operands[0]) == "WorkgroupSize":
                assert isinstance(target, int)
                size = self.constants.get(target, size)
        if len(size) != 3 or any(isinstance(each, Unknown) or not each for each in size):
            raise Unsupported("an entry point that has no workgroup size")
        if size[0] * size[1] * size[2] > _LARGEST_WORKGROUP:
            raise Unsupported(f"a workgroup of over {_LARGEST_WORKGROUP:,}")
        return tuple(size)

    def _refuse_used_variables(self) -> None:
        """Refuses one even where no run gets to it, since a driver would need it to be bound."""
        if not self._refused:
            return
        for at in self.reachable:
            for id_ in self._pointers_of(at):
                if id_ in self._refused:
                    raise Unsupported(f"{self.name(id_)}, which is {self._refused[id_]}", at)

    def _pointers_of(self, at: int) -> Sequence[int]:
        """Returns the operands of an instruction that may name a variable."""
        op, words = self.code[at]
        if op in ("Store", "AtomicStore", "CopyMemory"):
            return words[:2]
        if op in ("FunctionCall", "Select", "Phi"):
            return words[2:]
        takes_pointer = op in ("Load", "CopyObject", "ArrayLength", "ImageTexelPointer")
        return words[2:3] if takes_pointer or "AccessChain" in op or "Atomic" in op else ()


def undefined(type_: Type, at: int) -> Any:
    return type_.filled(UndefinedValue("an undefined value", at))


def _size_of(scalar: Type) -> int:
    """A Boolean has no size of its own. It lies only in shared memory, where any will do."""
    return 4 if scalar.kind is Kind.BOOL else scalar.width // 8


def _repeated(type_: Type, element: Layout, stride: int) -> Layout:
    size = (type_.count - 1) * stride + element.size if type_.count else 0
    if stride < 1:
        raise Unsupported("an array whose stride is 0")
    return _bounded(Layout(type_, size, element, stride))


def _bounded(layout: Layout) -> Layout:
    if max(layout.size, layout.stride) > MOST_BYTES:
        raise Unsupported(f"a type of more than {MOST_BYTES:,} bytes")
    return layout


def _entry_point(head: Sequence[Instruction], wanted: str | None) -> tuple[str, int]:
    """Returns the name and the function of the wanted entry point, the only one, or `main`."""
    points = [
        (enumerant("ExecutionModel", words[0]), text(words[2:]), words[1])
        for op, words in head
        if op == "EntryPoint"
    ]
    names = ", ".join(name for _, name, _ in points) or "none"
    points = [point for point in points if wanted in (None, point[1])]
    if not points:
        raise ReducerError(f"the module has no entry point {wanted or 'at all'}; it has {names}")
    compute = {name: function for model, name, function in points if model == "GLCompute"}
    if not compute:
        model, name, _ = points[0]
        raise Unsupported(f"the {model} shader {name}, or any but a compute shader")
    if len(compute) == 1:
        return next(iter(compute.items()))
    if "main" not in compute:
        raise ReducerError(f"the module has several entry points, so give --entry: {names}")
    return "main", compute["main"]
