"""Reads the source's names for parameters and fields from a module's debug information."""

import re

from ..formats.llvm.syntax import NAME, split, unmask
from ..formats.llvm.writer import code_of, write_statement
from ..formats.ssa.model import Statement
from .module import LoadedModule

_DESCRIBED = re.compile(rf"dbg[._](?:declare|value)\([^%\n]*?(?:%{NAME}\*+ )?(%{NAME}), \D*(!\d+)")
_COPIED = re.compile(rf"store [^,\n]*(%{NAME}), [^,\n]*(%{NAME})\s*(?:,|$)", re.MULTILINE)
_DEEPEST = 64
"""Types are followed through this many nodes, since those of a damaged module may form a cycle."""
_POINTERS = ("DW_TAG_pointer_type", "DW_TAG_reference_type", "DW_TAG_rvalue_reference_type")
_BYTE, _WORD = 8, 32

Node = dict[str, str]
"""The fields of a node of debug information, with no quotes around a string."""


class SourceNames:
    def __init__(self, module: LoadedModule) -> None:
        self._module = module

    def parameters(self, function: str) -> dict[str, Node]:
        """Returns the source's variable for each parameter that has one, by its name in the IR."""
        code = code_of(self._module.functions[function])
        names = {each.result for each in self._module.functions[function].parameters}
        # With no optimisation, what is described is the local that a parameter is first copied to.
        copies = {to: value for value, to in reversed(_COPIED.findall(code)) if value in names}
        found: dict[str, Node] = {}
        for value, reference in _DESCRIBED.findall(code):
            variable = self._node(reference)
            if "arg" in variable and "name" in variable:
                found.setdefault(copies.get(value, value), variable)
        return found

    def variable(self, name: str) -> Node:
        """Returns the source's variable for a global one, or no fields."""
        attached = re.search(r"!dbg (!\d+)", self._module.code_of(name))
        return self._node(self._node(attached[1]).get("var", "")) if attached else {}

    def line_of(self, statement: Statement) -> str:
        """Returns the file and line of an instruction, such as `stale.c:6`, or ""."""
        attached = re.search(r"!dbg (!\d+)", write_statement(statement))
        location = self._node(attached[1]) if attached else {}
        file = self._node(self._node(location.get("scope", "")).get("file", "")).get("filename")
        return f"{file}:{location['line']}" if file and location.get("line", "0") != "0" else ""

    def field(self, variable: Node, offset: int, is_pointer: bool) -> str:
        """Names the word at a byte offset of a variable, or of what it points to."""
        name, type_, bit = variable.get("name", ""), self._type(variable, "type"), _BYTE * offset
        if is_pointer:
            if type_.get("tag") not in _POINTERS:
                return ""
            type_ = self._type(type_)
            if not (size := int(type_.get("size", 0))):
                return ""
            index, bit = divmod(bit, size)
            name = f"{name}[{index}]"
        return " or ".join(self._within(name, type_, bit, _DEEPEST))

    def _within(self, name: str, type_: Node, bit: int, depth: int) -> list[str]:
        """Names the members that overlap the word which starts at a bit of an object."""
        members = [self._node(each) for each in self._list(type_.get("elements", ""))]
        if type_.get("tag") == "DW_TAG_array_type" and depth:
            element = self._type(type_)
            index, bit = divmod(max(bit, 0), int(element.get("size", 0)) or _WORD)
            indices = ""
            for dimension in members[:0:-1]:
                count = dimension.get("count", "")
                index, inner = divmod(index, int(count) if count.isdecimal() and int(count) else 1)
                indices = f"[{inner}]{indices}"
            return self._within(f"{name}[{index}]{indices}", element, bit, depth - 1)
        found = []
        for member in members if depth else ():
            inner_type, start = self._type(member), int(member.get("offset", 0))
            size = int(member.get("size") or inner_type.get("size") or 0)
            is_data = member.get("tag") in ("DW_TAG_member", "DW_TAG_inheritance")
            if is_data and start < bit + _WORD and bit < start + size:
                path = f"{name}.{member['name']}" if "name" in member else name
                found += self._within(path, inner_type, bit - start, depth - 1)
        return found or [name]

    def _type(self, node: Node, key: str = "baseType") -> Node:
        """Returns the type that a field refers to, past its aliases and qualifiers."""
        for _ in range(_DEEPEST):
            node, key = self._node(node.get(key, "")), "baseType"
            if "size" in node or "baseType" not in node or "elements" in node:
                break
        return node

    def _node(self, reference: str) -> Node:
        inside = self._module.code_of(reference).strip().partition("(")[2].removesuffix(")")
        pairs = (each.partition(":") for each in split(inside))
        return {key.strip(): unmask(value.strip()).strip('"') for key, _, value in pairs}

    def _list(self, reference: str) -> list[str]:
        return re.findall(r"!\d+", self._module.code_of(reference))
