"""Makes steps of the instructions that make, follow, load and store pointers.

A pointer into a buffer or into shared memory is a region, an offset and a layout. Any other is a
list and an index. A composite in a variable is a tuple, like any value, until a pointer is taken
into it. It is then a list, of which a store changes only the parts, so a pointer names a place
whatever is stored there later. A scalar variable's list is None, for the invocation's values.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias

from . import integers
from .arithmetic import checked_index
from .floats import FORMATS
from .invocation import Invocation
from .types import Kind, Type
from .values import Undefined, Uninitialised, Unknown, Unsupported, unknown_among

Function: TypeAlias = Callable[[Any, Any], Any]

_LONGEST_SEARCHED = 16
"""A longer array is loaded whole without a look at it, so its undefined parts name no load."""
_REGIONS = ("Uniform", "StorageBuffer", "PushConstant", "Workgroup")
_LISTS = ("Function", "Private", "Input")
_UPDATES = {
    **{name: name for name in ("IAdd", "ISub", "SMin", "UMin", "SMax", "UMax")},
    **{name: f"Bitwise{name}" for name in ("And", "Or", "Xor")},
    "IIncrement": "IAdd",
    "IDecrement": "ISub",
}


def is_in_region(pointer: Type) -> bool:
    if pointer.name not in (*_REGIONS, *_LISTS):
        raise Unsupported(f"a pointer into the storage class {pointer.name}")
    return pointer.name in _REGIONS


def loaded(value: Any, at: int) -> Any:
    """Returns what a load gives for the contents of a variable."""
    if type(value) is list or (type(value) is tuple and len(value) <= _LONGEST_SEARCHED):
        return tuple([loaded(part, at) for part in value])
    return value.read(at) if type(value) is Uninitialised else value


def _store(cells: Any, index: int, value: Any) -> None:
    if type(cells[index]) is list:
        for position, part in enumerate(value):
            _store(cells[index], position, part)
    else:
        cells[index] = value


def load(pointer_type: Type, pointer: int, at: int) -> Callable[[Invocation, Any], Any]:
    """Returns a function of the invocation."""

    def from_region(invocation: Invocation, _: Any) -> Any:
        region, offset, layout = invocation.values[pointer]
        return region.load(offset, layout, invocation, at)

    def from_list(invocation: Invocation, _: Any) -> Any:
        cells, index = invocation.values[pointer]
        value = (cells or invocation.values)[index]
        return value if type(value) is int else loaded(value, at)

    return from_region if is_in_region(pointer_type) else from_list


def store(pointer_type: Type, pointer: int, at: int) -> Callable[[Invocation, Any], None]:
    """Returns a function of the invocation and the value."""

    def to_region(invocation: Invocation, value: Any) -> None:
        region, offset, layout = invocation.values[pointer]
        region.store(offset, layout, value, invocation, at)

    def to_list(invocation: Invocation, value: Any) -> None:
        cells, index = invocation.values[pointer]
        _store(cells or invocation.values, index, value)

    return to_region if is_in_region(pointer_type) else to_list


def access_chain(pointer_type: Type, indices: Sequence[int], at: int) -> Function:
    """Returns a function of the invocation and the base pointer."""

    def in_region(invocation: Invocation, base: Any) -> Any:
        region, offset, layout = base
        for each in indices:
            index = invocation.values[each]
            if layout.members:
                member = layout.members[index]
                offset, layout = offset + member.offset, member.layout
                continue
            if layout.type.count or type(index) is not int:  # else the access checks it
                index = checked_index(index, layout.type.count, at)
            offset, layout = offset + index * layout.stride, layout.element
        return region, offset, layout

    def in_list(invocation: Invocation, base: Any) -> Any:
        cells, index = base
        for each in indices:
            if type(cells[index]) is tuple:
                cells[index] = list(cells[index])
            cells, index = cells[index], invocation.values[each]
            if type(index) is not int or index >= len(cells):
                checked_index(index, len(cells), at)
        return cells, index

    return in_region if is_in_region(pointer_type) else in_list


def array_length(base: Any, _: Any) -> int:
    region, _, layout = base
    array = layout.runtime_array()
    return int(region.length(array.offset, array.layout.stride))


def atomic(op: str, type_: Type, pointer: int, operands: Sequence[int], at: int) -> Function:
    """Returns a function of the invocation. `operands` follow the scope and the semantics."""
    name = op.removeprefix("Atomic")
    combine = _combination(name, type_, at)

    def run(invocation: Invocation, _: Any) -> Any:
        place = invocation.values[pointer]
        if len(place) == 2:
            raise Undefined("applies an atomic operation to an invocation's own variable", at)
        region, offset, layout = place
        if name == "Load":
            return region.load_atomically(offset, layout, invocation, at)
        values = [invocation.values[each] for each in operands] or [1]
        kind = _kind(name, values)
        return region.update(
            offset, layout, lambda old: combine(old, *values), kind, invocation, at
        )

    return run


def _combination(name: str, type_: Type, at: int) -> Callable[..., Any]:
    if name in ("Load", "Store", "Exchange"):
        return lambda _, value: value
    if name == "CompareExchange":
        return _exchanged_if_equal
    if name in _UPDATES:
        return integers.operation(_UPDATES[name], 2, type_.width, type_.width, at)
    if type_.kind is Kind.FLOAT:
        form = FORMATS[type_.width]
        if name == "FAddEXT":
            return form.add
        return lambda a, b: form.extreme(min if name == "FMinEXT" else max, a, b)
    raise Unsupported(f"OpAtomic{name}")


def _exchanged_if_equal(old: Any, value: Any, comparator: Any) -> Any:
    if isinstance(old, Unknown) or isinstance(comparator, Unknown):
        return unknown_among(old, comparator)
    return value if old == comparator else old


def _kind(name: str, values: Sequence[Any]) -> Hashable:
    """Returns what is equal for updates that leave the same value in any order."""
    if name in ("Store", "Exchange", "CompareExchange"):
        return (name, *values)
    return "IAdd" if _UPDATES.get(name) == "ISub" else _UPDATES.get(name, name)
