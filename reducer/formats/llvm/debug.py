"""Thins debug information that a failure needs: its optional fields, and nodes that only refine."""

import re
from collections.abc import Container

from ....base.graph import representative
from ..ssa.model import Program
from .model import Kind, of_kind, rewrite_global, rewrite_program
from .syntax import split

LIST_FIELD = re.compile(
    r", (enums|retainedTypes|globals|imports|macros|retainedNodes|templateParams|declaration"
    r"|elements|vtableHolder|containingType|thrownTypes|annotations): (!\d+)"
)
_NODE = re.compile(r"(.*?!DI(\w+)\()(.*)\)", re.DOTALL)
_REFERENCE = re.compile(r"!\d+")
# Finding which fields can go reads every node several times. In a module with more nodes than this,
# that waits until the lists have been dropped, which takes most nodes along.
_FEW_NODES = 2000

_PLACES = "file line column scopeLine atomGroup atomRank keyInstructions"
_TYPES = {"places": _PLACES, "names": "name identifier scope", "flags": "flags align"}
# The fields that each kind of node can do without, in groups that are only valid as a whole.
_OPTIONAL = {
    "Subprogram": {"places": _PLACES, "names": "name linkageName scope", "flags": "flags"},
    "LocalVariable": {"places": _PLACES, "names": "name", "flags": "flags align arg"},
    "Location": {"places": _PLACES},
    "LexicalBlock": {"places": _PLACES},
    "BasicType": {"names": "name"},
    "DerivedType": _TYPES,
    "CompositeType": _TYPES,
    "File": {"places": "checksumkind checksum"},
    "CompileUnit": {
        "names": "producer sysroot sdk",
        "flags": "flags isOptimized runtimeVersion splitDebugInlining nameTableKind",
    },
}
_GROUPS = ("places", "names", "flags")
_SIGNATURES, _SCOPES, _ALIASES = "signatures", "scopes", "type aliases"
_QUALIFIER = re.compile(
    r"DW_TAG_(?:typedef|const_type|volatile_type|restrict_type)\b.*baseType: (!\d+)"
)
# The nodes that only refine another, and the field that names that other.
_SHORTCUTS = {_SCOPES: re.compile(r"!DILexicalBlock\w*\(scope: (!\d+)"), _ALIASES: _QUALIFIER}
_SIGNATURE = re.compile(r"(?<=types: )!\d+")


def list_fields(program: Program) -> list[str]:
    """Lists the optional fields that hold lists of nodes, such as `retainedTypes`."""
    codes = "".join(node.form for node in of_kind(program, Kind.NODE))
    return list(dict.fromkeys(field for field, _ in LIST_FIELD.findall(codes)))


def trimmings(program: Program) -> list[str]:
    """Lists the other kinds of detail that the module's debug information has and can lose."""
    codes = [node.form for node in of_kind(program, Kind.NODE)]
    if len(codes) > _FEW_NODES:
        return []
    found = [part for part, pattern in _SHORTCUTS.items() if any(map(pattern.search, codes))]
    parts = (_SIGNATURES, *_GROUPS)
    return found + [part for part in parts if any(_thinned(code, [part]) != code for code in codes)]


def trimmed(program: Program, chosen: Container[object]) -> Program:
    """Drops the `chosen` lists and kinds of detail."""
    patterns = [pattern for part, pattern in _SHORTCUTS.items() if part in chosen]
    replacements: dict[str, str] = {}
    for node in of_kind(program, Kind.NODE) if patterns else ():
        for match in filter(None, (pattern.search(node.form) for pattern in patterns)):
            if node.result and representative(replacements, match[1]) != node.result:
                replacements[node.result] = match[1]
    if replacements:
        program = rewrite_program(
            program._replace(
                globals=tuple(s for s in program.globals if s.result not in replacements)
            ),
            lambda code: _REFERENCE.sub(lambda match: representative(replacements, match[0]), code),
        )
    globals_ = (
        rewrite_global(s, lambda code: _thinned(code, chosen)) if s.op is Kind.NODE else s
        for s in program.globals
    )
    return program._replace(globals=tuple(globals_))


def _thinned(code: str, chosen: Container[object]) -> str:
    """Returns one node's code without the `chosen` fields."""
    code = LIST_FIELD.sub(lambda match: "" if match[1] in chosen else match[0], code)
    if _SIGNATURES in chosen and "!DISubroutineType" in code:
        return _SIGNATURE.sub("!{}", code)
    groups = [group for group in _GROUPS if group in chosen]
    if not groups or not (node := _NODE.fullmatch(code)):
        return code
    dropped = " ".join(_OPTIONAL.get(node[2], {}).get(group, "") for group in groups).split()
    fields = split(node[3])
    left = [field for field in fields if field.partition(":")[0].strip() not in dropped]
    return code if left == fields else f"{node[1]}{', '.join(left)})"
