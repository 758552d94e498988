"""The four gates, and the failure that each gives, whoever the restructurer is."""

from enum import StrEnum
from typing import NamedTuple

from ....compiler.oracle.verifier import Rule, Verification
from ...verdict import Failure, Kind, Verdict

GROWTH = 3
"""The output may have this many blocks for each block and edge of the input. That leaves room for a
merge, a dispatch and a block that sets its selector, but not for cloning that multiplies."""


class Gate(StrEnum):
    """The gates, in the order in which they are tried."""

    STRUCTURE = "structure"  # the output passes the verifier
    PAYLOAD = "payload"  # no computation is cloned or lost
    GROWTH = "growth"  # the output has at most `GROWTH` times the input's blocks and edges
    FIXED_POINT = "fixed-point"  # a second pass changes nothing


class Breach(NamedTuple):
    """A gate that an output has failed."""

    gate: Gate
    symptom: str
    detail: str = ""
    label: str | None = None
    """The block of the output at which it shows, where there is one."""

    def verdict(self, kind: Kind = Kind.UNSTRUCTURED, place: str | None = None) -> Verdict:
        return Failure(kind, self.symptom).verdict(self.detail, place)


RAW_BRANCH = "a raw branch is left"
TOO_MANY_BLOCKS = "the output has too many blocks"
SECOND_PASS = "a second pass changes the module"
CLONED_PAYLOAD, LOST_PAYLOAD = "payload is cloned", "payload is lost"


def structure_breach(found: Verification) -> Breach | None:
    """Names the first of the verifier's rules that is broken, if one is."""
    if not found.violations:
        return None
    first = min(found.violations, key=lambda violation: list(Rule).index(violation.rule))
    symptom = f"the output breaks the {first.rule} rule"
    if first.rule is Rule.RAW_BRANCH:
        symptom = RAW_BRANCH
    return Breach(Gate.STRUCTURE, symptom, str(found), first.label)


def growth_breach(blocks: int, edges: int, blocks_after: int) -> Breach | None:
    """Holds the number of the output's blocks against those and the edges of the input."""
    most = GROWTH * (blocks + edges)
    if blocks_after <= most:
        return None
    detail = f"{blocks} blocks became {blocks_after}; with {edges} edges, the limit is {most}"
    return Breach(Gate.GROWTH, TOO_MANY_BLOCKS, detail)


def gate_of(symptom: str) -> Gate:
    """Returns the gate whose failures have this symptom."""
    gates = {
        TOO_MANY_BLOCKS: Gate.GROWTH,
        SECOND_PASS: Gate.FIXED_POINT,
        CLONED_PAYLOAD: Gate.PAYLOAD,
        LOST_PAYLOAD: Gate.PAYLOAD,
    }
    return gates.get(symptom, Gate.STRUCTURE)
