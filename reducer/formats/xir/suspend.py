"""The record of a `coro_suspend`: its exported values, and its extensions with their bindings.

The file spreads it over three lists that count and index each other: operands, numbers and strings.
Here it is a tree, so that a part can go and the counts and indices are written afresh.

Between edits an exit's `rest` holds the record as the file would: the token, the values after the
frame, the numbers with the suspend's name, and each further string. The shared repair can then
replace its values, and a part that goes makes the document smaller.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from ....base.text import encode
from ..ssa.model import Literal, Operand

Part: TypeAlias = tuple[str | int, ...]

_U32 = 2**32
_PROJECTIONS = -1  # the number that opens the optional tail
_ATTRIBUTE_TYPES = (  # what each is called, its spelling, and for an integer its range
    ("0 or 1", "[01]", None),
    ("a signed 64-bit integer", "-?0*[0-9]{1,19}", range(-(2**63), 2**63)),
    ("an unsigned 64-bit integer", "0*[0-9]{1,20}", range(2**64)),
    ("16 hex digits", "[0-9a-fA-F]{16}", None),
    ("a string", ".*", None),
)
_ESCAPE = re.compile(rb"\\(?:x([0-9a-fA-F]{2})|(.))")
_ESCAPED = {b"n": b"\n", b"r": b"\r", b"t": b"\t"}


class MalformedSuspend(Exception):
    """A suspend cannot be read. The message completes "this coro_suspend ..."."""


class Binding(NamedTuple):
    name: str
    access: int
    lifetime: int
    slot: int  # its index among the bound values


class Attribute(NamedTuple):
    name: str
    type: int
    value: str


class Projection(NamedTuple):
    """One binding that stands for several, of which a condition picks one."""

    binding: Binding
    choices: tuple[int, ...]  # slots: value, condition, value, condition...


class Extension(NamedTuple):
    schema: str
    header: tuple[int, int, int]  # version, whether it is an annotation, fallback
    bindings: tuple[Binding, ...]
    attributes: tuple[Attribute, ...]
    projections: tuple[Projection, ...] = ()


class SuspendRecord(NamedTuple):
    token: int
    name: str  # in quotes like every string here; empty if the file gave none
    exports: tuple[tuple[str, str], ...] = ()  # name, value
    bound: tuple[str, ...] = ()
    extensions: tuple[Extension, ...] = ()


def decode(values: Sequence[str], numbers: Sequence[str], strings: Sequence[str]) -> SuspendRecord:
    """Builds and checks the tree from the three lists.

    `values` are the operands after the frame.
    """
    fields = _Fields(numbers, strings)
    token = fields.number("token", _U32)
    if len(numbers) == 1 and len(strings) <= 1 and not values:
        return SuspendRecord(token, "".join(strings))
    exported, bound, count = (
        fields.number(f"{of} count") for of in ("export", "value", "extension")
    )
    if len(values) != exported + bound:
        raise MalformedSuspend(
            f"declares {exported} exported and {bound} bound values, "
            f"but has {len(values)} after its frame"
        )
    name = fields.string("name")
    exports = tuple((fields.string("export name"), value) for value in values[:exported])
    _check_names("export", (name for name, _ in exports))
    extensions = [fields.extension(bound) for _ in range(count)]
    claims = Counter(b.slot for extension in extensions for b in extension.bindings)
    for slot in range(bound):
        if claims[slot] != 1:
            raise MalformedSuspend(
                f"claims bound value {slot} in {claims[slot]} bindings, not in one"
            )
    if fields.numbers[-1:] == [_PROJECTIONS]:
        fields.numbers.pop()
        extensions = [e._replace(projections=fields.projections(e, bound)) for e in extensions]
    if fields.numbers or fields.strings:
        raise MalformedSuspend(f"has {'numbers' if fields.numbers else 'payloads'} left over")
    return SuspendRecord(token, name, exports, tuple(values[exported:]), tuple(extensions))


class _Fields:
    """The numbers and strings not yet taken, with the next one last."""

    def __init__(self, numbers: Sequence[str], strings: Sequence[str]) -> None:
        self.numbers = [int(number) for number in reversed(numbers)]
        self.strings = list(reversed(strings))

    def number(self, what: str, stop: int = _U32, start: int = 0) -> int:
        """Takes the next number, which must lie in `range(start, stop)`."""
        if not self.numbers:
            raise MalformedSuspend(f"has too few numbers: the {what} is missing")
        if not start <= (number := self.numbers.pop()) < stop:
            limit = f"at least {start}" if number < start else f"below {stop}"
            raise MalformedSuspend(f"has the {what} {number}, which must be {limit}")
        return number

    def string(self, what: str) -> str:
        if not self.strings:
            raise MalformedSuspend(f"has too few payloads: the {what} is missing")
        return self.strings.pop()

    def extension(self, bound: int) -> Extension:
        schema = self.string("schema")
        _check_names("schema", [schema])
        version = self.number("extension version", start=1)
        header = (version, self.number("annotation flag", 2), self.number("fallback", 3))
        counts = self.number("binding count"), self.number("attribute count")
        bindings = tuple(self._binding("binding", bound) for _ in range(counts[0]))
        attributes = tuple(self._attribute() for _ in range(counts[1]))
        _check_names("binding", (binding.name for binding in bindings))
        _check_names("attribute", (attribute.name for attribute in attributes))
        return Extension(schema, header, bindings, attributes)

    def _binding(self, kind: str, bound: int) -> Binding:
        access, lifetime = self.number(f"{kind} access", 3), self.number(f"{kind} lifetime", 3)
        slot = self.number(f"{kind} index", bound)
        return Binding(self.string(f"{kind} name"), access, lifetime, slot)

    def _attribute(self) -> Attribute:
        type_ = self.number("attribute type", len(_ATTRIBUTE_TYPES))
        name, value = self.string("attribute name"), self.string("attribute value")
        wanted, pattern, limits = _ATTRIBUTE_TYPES[type_]
        text = _unquoted(value).decode("latin-1")
        fits = re.fullmatch(pattern, text, re.DOTALL)
        if not fits or (limits and (len(text) > 64 or int(text) not in limits)):
            raise MalformedSuspend(
                f"gives attribute {name[:40]} the value {value[:40]}, not {wanted}"
            )
        return Attribute(name, type_, value)

    def projections(self, owner: Extension, bound: int) -> tuple[Projection, ...]:
        owned = {binding.slot for binding in owner.bindings}
        projections = []
        for _ in range(self.number("projection count")):
            binding = self._binding("projection", bound)
            pairs = self.number("count of a projection's pairs")
            choices = tuple(self.number("projected index", bound) for _ in range(2 * pairs))
            if not owned.issuperset((binding.slot, *choices)):
                raise MalformedSuspend(
                    f"projects {binding.name[:40]} from another extension's value"
                )
            projections.append(Projection(binding, choices))
        return tuple(projections)


def _unquoted(string: str) -> bytes:
    def character(escape: re.Match[bytes]) -> bytes:
        return bytes([int(escape[1], 16)]) if escape[1] else _ESCAPED.get(escape[2], escape[2])

    return _ESCAPE.sub(character, encode(string[1:-1]))


def _check_names(kind: str, names: Iterable[str]) -> None:
    seen = set()
    for name in names:
        if not (text := _unquoted(name)):
            raise MalformedSuspend(f"has an empty {kind} name")
        if text in seen:
            raise MalformedSuspend(f"has the {kind} name {name[:40]} twice")
        seen.add(text)


def _fields(suspend: SuspendRecord) -> Iterator[int | str]:
    """Yields the record's numbers and strings, each kind in the order of the file."""
    token, name, exports, bound, extensions = suspend
    yield token
    if name:
        yield name
    if exports or extensions:
        yield from (len(exports), len(bound), len(extensions))
        yield from (name for name, _ in exports)
    for e in extensions:
        yield e.schema
        yield from (*e.header, len(e.bindings), len(e.attributes))
        for b in e.bindings:
            yield from (b.name, b.access, b.lifetime, b.slot)
        for a in e.attributes:
            yield from (a.name, a.type, a.value)
    if any(e.projections for e in extensions):
        yield _PROJECTIONS
        for e in extensions:
            yield len(e.projections)
            for b, choices in e.projections:
                yield from (b.name, b.access, b.lifetime, b.slot, len(choices) // 2)
                yield from choices


def pack(suspend: SuspendRecord) -> tuple[Operand, ...]:
    """Returns the record as an exit's `rest`."""
    fields = list(_fields(suspend))
    numbers = [str(field) for field in fields if isinstance(field, int)]
    strings = [field for field in fields if isinstance(field, str)]
    payloads = ["payloads", str(len(strings)), strings[0]] if strings else []
    tail = (" ".join([str(len(numbers)), *numbers, *payloads]), *strings[1:])
    values = (*(value for _, value in suspend.exports), *suspend.bound)
    return (Literal(f"1 {suspend.token}"), *values, *map(Literal, tail))


def values_and_tail(rest: Sequence[Operand]) -> tuple[list[str], list[str]]:
    """Returns the operands after the frame, and the pieces of the text that follows them."""
    tail = [str(operand.value) for operand in rest[1:] if isinstance(operand, Literal)]
    return [operand for operand in rest if isinstance(operand, str)], tail


def unpack(rest: Sequence[Operand]) -> SuspendRecord:
    """Returns the record that an exit's `rest` holds."""
    values, (head, *strings) = values_and_tail(rest)
    numbers, _, payloads = head.partition(" payloads ")
    return decode(values, numbers.split()[1:], payloads.split(" ", 1)[1:] + strings)


def parts(suspend: SuspendRecord) -> list[Part]:
    """Lists every export, extension, projection, binding and attribute that can go."""
    found: list[Part] = []

    def listed(part: Part) -> bool:
        found.append(part)
        return False

    without(suspend, listed)
    return found


def without(
    suspend: SuspendRecord,
    goes: Callable[[Part], bool] = lambda _: False,
    is_lost: Callable[[str], bool] = lambda _: False,
) -> SuspendRecord:
    """Drops the chosen parts, and those that need a lost value. Bound values keep their order."""
    exports = tuple(
        (name, value)
        for name, value in suspend.exports
        if not (goes(("export", name)) or is_lost(value))
    )
    lost = {slot for slot, value in enumerate(suspend.bound) if is_lost(value)}
    extensions = []
    seen: Counter[str] = Counter()
    for extension in suspend.extensions:
        seen[extension.schema] += 1
        key = ("extension", extension.schema, seen[extension.schema])
        if not goes(key):
            extensions.append(_thinned(extension, key, goes, lost))
    kept = sorted(binding.slot for extension in extensions for binding in extension.bindings)
    slots = {old: new for new, old in enumerate(kept)}
    return suspend._replace(
        exports=exports,
        bound=tuple(suspend.bound[slot] for slot in kept),
        extensions=tuple(_renumbered(extension, slots) for extension in extensions),
    )


def _thinned(old: Extension, key: Part, goes: Callable[[Part], bool], lost: set[int]) -> Extension:
    """Drops parts of one extension. A binding stays for as long as a projection names it."""
    projections = tuple(
        p
        for p in old.projections
        if not goes((*key, "projection", p.binding.name))
        and lost.isdisjoint((p.binding.slot, *p.choices))
    )
    named = {slot for p in projections for slot in (p.binding.slot, *p.choices)}
    bindings = tuple(
        b
        for b in old.bindings
        if b.slot in named or not (b.slot in lost or goes((*key, "binding", b.name)))
    )
    attributes = tuple(a for a in old.attributes if not goes((*key, "attribute", a.name)))
    return old._replace(bindings=bindings, attributes=attributes, projections=projections)


def _renumbered(extension: Extension, slots: dict[int, int]) -> Extension:
    def moved(binding: Binding) -> Binding:
        return binding._replace(slot=slots[binding.slot])

    projections = tuple(
        Projection(moved(binding), tuple(slots[slot] for slot in choices))
        for binding, choices in extension.projections
    )
    return extension._replace(
        bindings=tuple(map(moved, extension.bindings)), projections=projections
    )
