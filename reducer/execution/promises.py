"""What attributes and metadata promise, on pain of poison or undefined behaviour.

Promises about one value are checked as the run goes. The others, such as `noalias` and `!tbaa`,
are taken out of the module before it is reduced, so no candidate can break them.
"""

import re
from collections.abc import Callable

from ..formats.llvm.syntax import NAME, WORD_END, WORD_START, mask
from .memory import Memory
from .module import LOCAL_LINKAGE, Module
from .types import Type
from .values import NULL, POISON, UNKNOWN, Mark, Partial, Pointer, Undefined, Unsure, Value, settled

_METADATA = (
    r"tbaa(?:\.struct)?|alias\.scope|noalias(?:\.addrspace)?|invariant\.(?:load|group)|align|callees"
    r"|dereferenceable(?:_or_null)?|fpmath|llvm\.access\.group|llvm\.mem\.parallel_loop_access"
    r"|amdgpu\.noclobber|captures|nofree|nofpclass"
)
_OF_RESULTS = r"returned|allocsize|allockind|nofpclass|initializes|dead_on_return|dead_on_unwind"
_OF_BODIES = (
    r"noalias|nocapture|captures|memory|readnone|readonly|writeonly|writable|argmemonly"
    r"|inaccessiblememonly|inaccessiblemem_or_argmemonly|nofree|nosync|norecurse|noreturn"
    r"|willreturn|speculatable|nocreateundeforpoison"
)
_ATTACHED = re.compile(rf",\s*(!(?:{_METADATA}))\s+!(?:\d+|\{{[^{{}}]*\}})")
_ARGUMENTS = r"(?:\((?:[^()]|\([^()]*\))*\))?"
_BEYOND_STAND_INS = re.compile(rf" {WORD_START}({_OF_RESULTS}){WORD_END}{_ARGUMENTS}")
_UNCHECKED = re.compile(rf" {WORD_START}({_OF_RESULTS}|{_OF_BODIES}){WORD_END}{_ARGUMENTS}")
_FLOAT_MODES = re.compile(
    r' ("(?:denormal-fp-math(?:-f32)?|(?:unsafe|no-nans|no-infs|no-signed-zeros|approx-func)'
    r'-fp-math)")="(?!ieee,ieee"|false")[^"]*"| (denormal_fpenv)\([^)]*\)'
)
_GROUP = re.compile(r"^attributes (#\d+) = \{(.*)\}", re.MULTILINE)
_DECLARATION = re.compile(r"^[ \t]*declare\b.*", re.MULTILINE)


def without_unchecked(text: str, entry: str) -> tuple[str, list[str]]:
    """The module, and the promises that went. A declaration keeps those that a stand-in keeps.

    The entry is made external, since it is called with arguments that the module does not pass.
    """
    code, cuts = mask(text), list[tuple[int, int, str]]()
    declared = {g for line in _DECLARATION.findall(code) for g in re.findall(r"#\d+", line)}
    groups = {name for name, body in _GROUP.findall(code) if _UNCHECKED.search(body)} & declared
    uses = re.findall(rf"@{NAME}", code).count(entry)
    for line in re.finditer(r"^[ \t]*([^!\s].*)", code, re.MULTILINE):
        start, end, group = *line.span(), _GROUP.match(line[1])
        is_entry = line[1].startswith("define") and f"{entry}(" in line[1]
        is_declared = line[1].startswith("declare") or (group and group[1] in declared)
        found = [*(_BEYOND_STAND_INS if is_declared else _UNCHECKED).finditer(code, start, end)]
        found += _ATTACHED.finditer(code, start, end)
        if is_entry and uses == 1:  # each pointer argument gets a buffer of its own
            found = [match for match in found if match[1] != "noalias"]
        if group:
            found += _FLOAT_MODES.finditer(text, start, end)
        cuts += [(*match.span(), match[match.lastindex or 0]) for match in found]
        if not (is_declared or group):
            shared = (
                m for m in re.compile(r" (#\d+)").finditer(code, start, end) if m[1] in groups
            )
            cuts += [(*match.span(), f"the attributes {match[1]}") for match in shared]
        if is_entry and (local := LOCAL_LINKAGE.search(code, start, code.index(entry, start))):
            cuts.append((local.start(), local.end() + 1, ""))
    pieces, position = [], 0
    for start, end, _ in sorted(cuts):
        pieces.append(text[position:start])
        position = max(position, end)
    plain = "".join([*pieces, text[position:]])
    plain = re.sub(
        r"(?m)^(attributes #\d+ = \{)\s*\}", r"\1 nounwind }", plain
    )  # none may be empty
    return plain, sorted({name for _, _, name in cuts if name})


def ranges(code: str, module: Module) -> list[tuple[int, int]]:
    """Each start and end that a `range` attribute or `!range` metadata allows."""
    if "range" not in code:
        return []
    found = re.search(r"\brange\(i\d+ ([^)]*)\)|!range (!\d+|!\{[^}]*)", code)
    listed = found and (found[1] or module.code_of(found[2]) or found[2])
    numbers = [int(each) for each in re.findall(r"(?<![\w-])-?\d+", listed or "")]
    return list(zip(numbers[::2], numbers[1::2], strict=False))


def within_range(value: Value, allowed: list[tuple[int, int]], type_: Type) -> Value:
    """An input, made to keep a promise."""
    if not allowed or type(value) is not int:
        return value
    (start, end), limit = allowed[0], 1 << type_.bits
    return (start + (value - start) % limit % ((end - start) % limit or 1)) % limit


def check_of(code: str, type_: Type, module: Module) -> Callable[[Memory, Value], Value] | None:
    """For a parameter, a result or a load with these attributes or this metadata."""
    allowed, limit = ranges(code, module), 1 << type_.scalar.bits
    nonnull, noundef = (bool(re.search(rf"\b{word}\b", code)) for word in ("nonnull", "noundef"))
    align = int((re.findall(r"\balign[ (](\d+)", code) or [1])[0])
    readable = re.search(r"\bdereferenceable(_or_null)?\((\d+)", code)
    narrows = bool(allowed) or nonnull or align > 1
    if not (narrows or noundef or readable):
        return None

    def check(memory: Memory, value: Value) -> Value:
        if type(value) is tuple:
            return tuple(check(memory, member) for member in value)
        if type(value) is int and allowed:
            if not any((value - start) % limit < (end - start) % limit for start, end in allowed):
                value = POISON
        elif type(value) is Pointer:
            region = value.region
            if (nonnull and value == NULL) or value.offset % align:
                value = POISON
            elif region and (region.align < align or (nonnull and not value.is_inside())):
                value = UNKNOWN
        elif narrows and type(value) in (Mark, Partial) and value is not POISON:
            value = UNKNOWN
        if noundef and (value is UNKNOWN or type(value) is Partial):
            raise Unsure("passes a value that may be undefined as `noundef`")
        if noundef and type(value) is Mark and value is not Mark.OPEN:
            raise Undefined(f"passes {value.value} as `noundef`")
        if readable and not (readable[1] and settled(value, "passes") == NULL):
            memory.check(value, int(readable[2]), 1, "promises bytes")
        return value

    return check
