"""Interprets a compute shader, in a tenth of the time that lavapipe takes to compile it.

It knows the scalar instructions that cfgcut writes, and what optimisers and glslang make of them.
Whatever else it meets raises `Undecided`, as do undefined behaviour and a branch on an undefined
value. So a result that it gives is the only one that a correct driver can give.

A block is turned into steps when it is first entered. A composite is a tuple as a value and a list
in memory, a pointer is a container and an index, and None is an undefined scalar. A scalar variable
is kept among the values, under its negated id, so that to load or store it is only to copy.

A pointer names a place, whatever is stored there later. So a variable's lists are made once, when
the variable is, and a store changes only their scalars. No value shares a list with memory.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from .scalars import GLSL, MEANINGS, Endless, Undecided, Undefined, fitted, fused, to_float
from .words import Instruction, instructions, text

_Step: TypeAlias = tuple[Callable[[Any, Any], Any] | None, int, int, int]
"""`values[result] = function(values[left], values[right])`. With no function, a copy of `left`."""

_NOWHERE = 0  # no id
_INPUT, _UNIFORM, _PRIVATE, _STORAGE_BUFFER = 1, 2, 6, 12
_RELAXED, _ARRAY_STRIDE, _BUILT_IN, _BINDING, _DESCRIPTOR_SET, _OFFSET = 0, 6, 11, 33, 34, 35
_GLOBAL_INVOCATION_ID, _LOCAL_SIZE, _FMA = 28, 17, 50
_LONGEST_ARRAY = 1 << 16
_IGNORED = {"Capability", "Extension", "MemoryModel", "Source", "SourceExtension", "Name"}
_IGNORED |= {"MemberName", "ModuleProcessed", "TypeVoid", "TypeFunction", "SourceContinued"}
_IGNORED |= {"String", "DecorateString", "MemberDecorateString"}
_LINES = ("Line", "NoLine")
_STRUCTURE = ("SelectionMerge", "LoopMerge")
_ENDS = {"Branch", "BranchConditional", "Switch", "Return", "ReturnValue", "Unreachable"}
_GAPS = (ArithmeticError, LookupError, RecursionError, TypeError, ValueError)
"""Raised by a division by zero, an index out of bounds, an undefined index, an unknown id, or
arithmetic on a vector."""


class _Block(NamedTuple):
    phis: list[tuple[int, dict[int, int]]]
    """Each result, and its value's id by predecessor."""
    steps: list[_Step]
    end: str
    operand: int
    """What the terminator tests or returns."""
    targets: dict[int, int]
    default: int


def dispatched(
    code: bytes, launches: Sequence[Sequence[int]], buffers: Sequence[Sequence[int]], fuel: int
) -> list[list[int]]:
    """The buffers after each work list of one instance has run, in `fuel` blocks for them all.

    The other invocations of a workgroup should do nothing, and the second stands for them.
    """
    work, after = list[int](), [list(words) for words in buffers]
    try:
        shader = _Shader(_without_debug_info(instructions(code)), [work, *after], fuel)
        for launch in launches:
            work[:] = launch
            shader.invoke(0)
            if shader.has_other_invocations:
                before = [list(words) for words in after]
                shader.invoke(1)
                if after != before:
                    raise Undecided("an invocation that has no work changes a buffer")
    except _GAPS as error:
        raise Undecided(repr(error)) from None
    if any(word is None for words in after for word in words):
        raise Undefined("an undefined value is stored")
    return after


def _without_debug_info(code: list[Instruction]) -> list[Instruction]:
    """Drops source lines, and the instructions of each set that declares itself non-semantic."""
    imports = {
        words[0]
        for op, words in code
        if op == "ExtInstImport" and text(words[1:]).startswith("NonSemantic.")
    }
    if not imports and not any(op == "String" for op, _ in code):  # a line needs a string
        return code
    return [
        (op, words)
        for op, words in code
        if op not in _LINES
        and not (op.startswith("ExtInst") and imports.intersection(_set_of(op, words)))
    ]


def _set_of(op: str, words: tuple[int, ...]) -> tuple[int, ...]:
    return words[:1] if op == "ExtInstImport" else words[2:3]


def _thawed(value: Any) -> Any:
    return [*map(_thawed, value)] if type(value) is tuple else value


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if type(value) is list else value


def _inserted(whole: tuple[Any, ...], path: Sequence[int], part: Any) -> tuple[Any, ...]:
    parts = list(whole)
    parts[path[0]] = _inserted(whole[path[0]], path[1:], part) if path[1:] else part
    return tuple(parts)


def _load(pointer: Any, _: None) -> Any:
    return _frozen(pointer[0][pointer[1]])


def _store(pointer: Any, value: Any) -> None:
    cells, index = pointer
    if type(value) is tuple:
        for position, part in enumerate(value):
            _store((cells[index], position), part)
    else:
        cells[index] = value


class _Shader:
    """SPIR-V has no recursion, so one table holds the values of all functions."""

    def __init__(self, code: list[Instruction], bindings: list[list[int]], fuel: int) -> None:
        self._code, self._bindings, self._fuel = code, bindings, fuel
        self._values: dict[int, Any] = {_NOWHERE: None}
        self._type_of: dict[int, int] = {}
        self._types: dict[int, Instruction] = {}
        self._widths: dict[int, int] = {}
        """Of each scalar type."""
        self._decorations: dict[tuple[int, ...], tuple[int, ...]] = {}
        self._private: list[_Step] = []
        self._invocation = [0, 0, 0]
        self._blocks: dict[int, _Block] = {}
        self._main = self._glsl = 0
        self.has_other_invocations = True
        self._starts = {words[0]: k for k, (op, words) in enumerate(code) if op == "Label"}
        self._functions = {words[1]: k for k, (op, words) in enumerate(code) if op == "Function"}
        for op, words in code[: min(self._functions.values())]:
            if op not in _IGNORED:
                self._declare(op, words)

    def invoke(self, invocation: int) -> None:
        self._invocation[0] = invocation
        self._run(self._private)
        self._call(self._main, ())

    def _declare(self, op: str, words: tuple[int, ...]) -> None:
        if op == "TypeFloat" and words[1] != 32:
            raise Undecided("a float of another width")
        if op.endswith("Decorate") and words[2 if op == "MemberDecorate" else 1] == _RELAXED:
            raise Undecided("a value that a driver may hold in fewer bits")
        if op.startswith("Type"):
            self._types[words[0]] = (op, words[1:])
            if op in ("TypeBool", "TypeInt", "TypeFloat"):
                self._widths[words[0]] = words[1] if words[1:] else 1
        elif op == "Decorate":
            self._decorations[words[:2]] = words[2:]
        elif op == "MemberDecorate":
            self._decorations[words[:3]] = words[3:]
        elif op == "ExtInstImport" and text(words[1:]) == "GLSL.std.450":
            self._glsl = words[0]
        elif op == "EntryPoint":
            if self._main:
                raise Undecided("several entry points")
            self._main = words[1]
        elif op == "Variable":
            self._global(words)
        elif (op, words[1]) == ("ExecutionMode", _LOCAL_SIZE):
            self.has_other_invocations = words[2:] != (1, 1, 1)
        else:
            self._type_of[words[1]] = words[0]
            self._values[words[1]] = self._constant(op, words[0], words[2:])

    def _constant(self, op: str, type_: int, words: tuple[int, ...]) -> Any:
        op = op.removeprefix("Spec")  # nothing is specialised, so each keeps its default
        match op:
            case "ConstantTrue" | "ConstantFalse":
                return op == "ConstantTrue"
            case "Constant" if self._types[type_] == ("TypeFloat", (32,)):
                return to_float(words[0])
            case "Constant" if self._types[type_][0] == "TypeInt":
                return sum(w << 32 * k for k, w in enumerate(words)) % (1 << self._widths[type_])
            case "ConstantComposite":
                return tuple(self._values[part] for part in words)
            case "ConstantNull" | "Undef":
                return self._filled(type_, op == "ConstantNull")
        raise Undecided(op)

    def _filled(self, type_: int, with_zeros: bool) -> Any:
        match self._types[type_]:
            case "TypeStruct", members:
                return tuple(self._filled(member, with_zeros) for member in members)
            case "TypeVector", (element, count):
                return (self._filled(element, with_zeros),) * count
            case "TypeArray", (element, length) if self._values[length] <= _LONGEST_ARRAY:
                return (self._filled(element, with_zeros),) * self._values[length]
            case op, _:
                zero = {"TypeBool": False, "TypeInt": 0, "TypeFloat": 0.0}[op]
                return zero if with_zeros else None

    def _global(self, words: tuple[int, ...]) -> None:
        (type_, result, space), decorations = words[:3], self._decorations
        if space == _PRIVATE:
            self._private.append(self._step("Variable", words))
        elif space == _INPUT and decorations[result, _BUILT_IN] == (_GLOBAL_INVOCATION_ID,):
            self._values[result] = ([self._invocation], 0)
        elif space in (_UNIFORM, _STORAGE_BUFFER):
            block = self._types[type_][1][1]
            (array,) = self._types[block][1]
            kind, (element,) = self._types[array]
            keys = (result, _DESCRIPTOR_SET), (block, 0, _OFFSET), (array, _ARRAY_STRIDE)
            layout = (kind, self._types[element], *(decorations[key][0] for key in keys))
            if layout != ("TypeRuntimeArray", ("TypeInt", (32, 0)), 0, 0, 4):
                raise Undecided("a buffer that is not an array of words")
            self._values[result] = ([[self._bindings[decorations[result, _BINDING][0]]]], 0)

    def _call(self, function: int, arguments: Sequence[Any]) -> Any:
        values, blocks, at = self._values, self._blocks, self._functions[function] + 1
        for (_, (type_, result)), value in zip(
            self._code[at : at + len(arguments)], arguments, strict=True
        ):
            self._type_of[result], values[result] = type_, value
        previous, (label,) = 0, self._code[at + len(arguments)][1]
        while self._fuel:
            self._fuel -= 1
            phis, steps, end, operand, targets, default = blocks.get(label) or self._block(label)
            if phis:
                values.update([(result, values[ways[previous]]) for result, ways in phis])
            self._run(steps)
            if end == "Branch":
                previous, label = label, default
            elif targets or end == "Switch":
                if (tested := values[operand]) is None:
                    raise Undefined("a branch on an undefined value")
                previous, label = label, targets.get(tested, default)
            elif end == "Unreachable":
                raise Undefined("OpUnreachable is reached")
            else:
                return values[operand] if operand else None
        raise Endless

    def _run(self, steps: list[_Step]) -> None:
        values = self._values
        for function, result, left, right in steps:
            values[result] = function(values[left], values[right]) if function else values[left]

    def _block(self, label: int) -> _Block:
        """Its dominators have run, so the type of each of its operands is known."""
        phis, steps, at = [], [], self._starts[label] + 1
        while (op := self._code[at][0]) not in _ENDS:
            words, at = self._code[at][1], at + 1
            if op == "Phi":
                self._type_of[words[1]] = words[0]
                phis.append((words[1], dict(zip(words[3::2], words[2::2], strict=True))))
            elif op not in _STRUCTURE:
                steps.append(self._step(op, words))
        first, *rest = self._code[at][1] or (0,)
        targets, default = {}, first
        if op == "BranchConditional":
            targets, default = {1: rest[0]}, rest[1]
        elif op == "Switch":
            if self._widths[self._type_of[first]] != 32:
                raise Undecided("a switch whose cases are not words")
            targets, default = dict(zip(rest[1::2], rest[2::2], strict=True)), rest[0]
        self._blocks[label] = _Block(phis, steps, op, first, targets, default)
        return self._blocks[label]

    def _step(self, op: str, words: tuple[int, ...]) -> _Step:
        values, type_of = self._values, self._type_of
        if op == "Store":
            pointer, stored = words[0], words[1]
            if -pointer in values:
                return None, -pointer, stored, stored
            return _store, _NOWHERE, pointer, stored
        type_, result = words[0], words[1]
        type_of[result] = type_
        if op == "Load":
            if -words[2] in values:
                return None, result, -words[2], _NOWHERE
            return _load, result, words[2], _NOWHERE
        if op in MEANINGS:
            return self._arithmetic(op, type_, result, words[2:])
        if op == "ExtInst" and words[2] == self._glsl and words[3] in GLSL:
            return self._arithmetic(GLSL[words[3]], type_, result, words[4:])
        if op == "Variable" and self._types[type_][1][1] in self._widths:
            values[result], values[-result] = (values, -result), None
            return None, -result, words[3] if words[3:] else _NOWHERE, _NOWHERE
        compute = self._other(op, type_, words[2:])
        return lambda *_: compute(), result, _NOWHERE, _NOWHERE

    def _arithmetic(self, op: str, type_: int, result: int, operands: tuple[int, ...]) -> _Step:
        bits, width = self._widths[self._type_of[operands[0]]], self._widths[type_]
        function = fitted(op, len(operands), bits, width * (self._types[type_][0] == "TypeInt"))
        return function, result, operands[0], operands[-1]

    def _other(self, op: str, type_: int, operands: tuple[int, ...]) -> Callable[[], Any]:
        values = self._values

        def address() -> Any:
            cells, index = values[operands[0]]
            for each in operands[1:]:
                cells, index = cells[index], values[each]
            return cells, index

        def extracted() -> Any:
            value = values[operands[0]]
            for index in operands[1:]:
                value = value[index]
            return value

        match op, operands:
            case "AccessChain" | "InBoundsAccessChain", _:
                return address
            case "Variable", (_, *initial):
                # This also declines a variable that holds a pointer, which `_thawed` would copy.
                unwritten = self._filled(self._types[type_][1][1], False)
                fresh = values[initial[0]] if initial else unwritten
                return lambda: ([_thawed(fresh)], 0)
            case "Select", (test, then, otherwise) if self._type_of[test] in self._widths:
                ways = {True: then, False: otherwise}
                undefined = self._filled(type_, False)
                return lambda: undefined if values[test] is None else values[ways[values[test]]]
            case "FunctionCall", (callee, *arguments):
                return lambda: self._call(callee, [values[each] for each in arguments])
            case "CopyObject" | "CompositeExtract", _:
                return extracted
            case "CompositeInsert", (part, whole, *path):
                return lambda: _inserted(values[whole], path, values[part])
            case "CompositeConstruct", _ if len(operands) == len(self._filled(type_, False)):
                return lambda: tuple(values[part] for part in operands)
            case "ExtInst", (set_, number, *terms) if (set_, number) == (self._glsl, _FMA):
                return lambda: fused(*(values[term] for term in terms))
            case "Undef", _:
                return lambda: self._filled(type_, False)
        raise Undecided(op)
