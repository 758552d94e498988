"""Holds the files that anyone's restructurer reads and writes to the gates."""

from collections.abc import Collection, Sequence

from ....base.errors import UserError
from ....reducer.document import Document
from ....reducer.formats.xir.dump import DebugDump
from .payload import check_payload, without_events
from .promises import Breach, Gate, structure_breach
from .shape import check_fixed_point, check_growth
from .structure import FORMATS, verify_document


def objection(gate: Gate, source: str, output: str) -> str | None:
    """Says why a gate cannot judge a pass from one format to another, and what would work.

    Both are extensions with no dot. The words complete "the gate ...".
    """
    readable = f"{', '.join(FORMATS[:-1])} or {FORMATS[-1]}"
    if output not in FORMATS:
        return f"reads only {readable}, and not {output}"
    if gate is Gate.GROWTH and source not in (*FORMATS, "ll", "bc"):
        return (
            f"counts the blocks of the input too, which {source} does not show; "
            f"it needs ll, bc, {readable} there, and only `structure` works from {source}"
        )
    if gate is Gate.PAYLOAD and _family(source) != _family(output):
        return (
            f"compares the instructions of the input and the output, so it needs {output} for "
            f"both, and not {source} and {output}; `structure` works between two formats"
        )
    if gate is Gate.FIXED_POINT and source != output:
        return (
            f"gives the output to the same command again, so it needs {output} for both, and "
            f"not {source} and {output}; `structure` works between two formats"
        )
    return None


def _family(extension: str) -> str:
    return "spv" if extension == "spvasm" else extension


def gates_named(names: Collection[str]) -> tuple[Gate, ...]:
    """Returns the gates with these names, in the order in which they are tried."""
    for name in names:
        if name not in list(Gate):
            raise UserError(f"{name!r} is no gate; choose from {', '.join(Gate)}")
    return tuple(gate for gate in Gate if gate in names)


def first_breach(gates: Sequence[Gate], before: Document | None, after: Document) -> Breach | None:
    """Tries gates on the output of one pass. Only `structure` can do without the pass's input.

    For `fixed-point`, the pass is the second one.
    """
    for gate in gates:
        if gate is Gate.STRUCTURE:
            breach = structure_breach(verify_document(after))
        else:
            assert before is not None
            breach = _compare(gate, before, after)
        if breach:
            return breach
    return None


def _compare(gate: Gate, before: Document, after: Document) -> Breach | None:
    if gate is Gate.GROWTH:
        return check_growth(without_events(before).outline(), after.outline())
    if gate is Gate.FIXED_POINT:
        return check_fixed_point(before.outline(), after.outline())
    if isinstance(before, DebugDump) or isinstance(after, DebugDump):
        raise UserError("the gate `payload` needs XIR's interchange text, and not a debug dump")
    return check_payload(before, after)
