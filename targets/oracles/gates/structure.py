"""Verifies the control flow of a file, each format by its own rules.

Only terminators and merges are read, so a file may hold any instruction.
"""

from collections import Counter
from collections.abc import Iterator

from ....base.errors import UserError
from ....compiler.oracle.verifier import (
    Rule,
    Verification,
    Violation,
    cycles_with_two_entries,
    verify,
)
from ....reducer.document import Document
from ....reducer.formats.cfg import CfgDocument
from ....reducer.formats.spirv.structure import offending_blocks
from ....reducer.formats.ssa.document import SsaDocument
from ....reducer.formats.ssa.model import Function
from ....reducer.formats.xir.dump import DebugDump
from ....reducer.formats.xir.interchange import opcode_of
from ....reducer.outline import Ending
from ...reading.ssa import ssa_violations
from .nesting import verify_nesting

FORMATS = ("cfg", "xir", "spv", "spvasm")
"""The formats that declare their structure."""


def verify_document(document: Document) -> Verification:
    """Returns all that the verifier finds, in every function."""
    if document.format not in FORMATS:
        raise UserError(
            f"a .{document.format} file declares no merges, so it has no structure to verify; "
            f"the verifier reads {', '.join(f'.{name}' for name in FORMATS)}"
        )
    if not document.outline():
        raise UserError("the file has no function with a body, so there is nothing to verify")
    if isinstance(document, CfgDocument):
        return verify(document.module)
    if isinstance(document, DebugDump):
        return _joined([verify_nesting(each, document.opcodes) for each in document.outline()])
    assert isinstance(document, SsaDocument)
    found = []
    functions = document.program.bodies().values()
    for function, outline in zip(functions, document.outline(), strict=True):
        if document.format == "xir":
            opcodes = {label: opcode_of(exit_) for label, exit_ in function.exits().items()}
            found.append(verify_nesting(outline, opcodes))
        else:
            found.append(_verify_spirv(function))
        undominated = (Violation(Rule.DOMINANCE, *each) for each in ssa_violations(function))
        found.append(Verification(tuple(undominated)))
    return _joined(found)


def _joined(parts: list[Verification]) -> Verification:
    violations = tuple(each for part in parts for each in part.violations)
    legal = sum(part.boundary_conditionals for part in parts)
    return Verification(violations, boundary_conditionals=legal)


def _verify_spirv(function: Function) -> Verification:
    found = list(_spirv_violations(function))
    if found:
        found += cycles_with_two_entries(function.graph())
    offenders, exits = {each.label for each in found}, function.exits()
    legal = [label for label in function.dominators().preorder if label not in offenders]
    unmerged = [b for b in legal if exits[b].ending is Ending.BRANCH and not exits[b].merge]
    return Verification(tuple(found), boundary_conditionals=len(unmerged))


def _spirv_violations(function: Function) -> Iterator[Violation]:
    exits = function.exits()
    owners = Counter(role for label, e in exits.items() for role in e.roles if role != label)
    for label in offending_blocks(function):
        exit_ = exits[label]
        if any(owners[role] > 1 for role in exit_.roles):
            cause = "its merge or its continue target is another header's too"
            yield Violation(Rule.UNIQUE_MERGE, label, cause)
        elif exit_.decides and not exit_.merge and owners.keys().isdisjoint(exit_.targets):
            yield Violation(Rule.RAW_BRANCH, label, "a branch has no merge")
        else:
            cause = "it enters or leaves a construct in a way that SPIR-V does not allow"
            yield Violation(Rule.NESTING, label, cause)
