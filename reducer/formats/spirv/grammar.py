"""Which words of an instruction are ids, from Khronos's machine-readable grammar.

`grammar.json` holds the numbers, names and operand kinds of the core grammar and nothing else.
To bring it up to date, run this module on `spirv.core.grammar.json` from SPIRV-Headers.
"""

import json
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

_TABLE = Path(__file__).with_name("grammar.json")
_SHORT_KINDS = {
    "IdResultType": "type",
    "IdResult": "result",
    "IdRef": "id",
    "IdScope": "id",
    "IdMemorySemantics": "id",
    "LiteralInteger": "word",
    "LiteralFloat": "float",
    "LiteralExtInstInteger": "extended",
    "LiteralString": "string",
    "LiteralContextDependentNumber": "number",
    "LiteralSpecConstantOpInteger": "opcode",
    "PairLiteralIntegerIdRef": "case+id",
    "PairIdRefLiteralInteger": "id+word",
    "PairIdRefIdRef": "id+id",
}


@dataclass(frozen=True, slots=True)
class Entry:
    """An opcode or an enumerant. A kind that ends in `?` is optional, and in `*` repeats."""

    name: str
    number: int
    kinds: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Grammar:
    by_number: dict[int, Entry]
    by_name: dict[str, Entry]
    values: dict[str, dict[int, Entry]]
    masks: dict[str, dict[int, Entry]]


@cache
def grammar() -> Grammar:
    def entries(rows: list[str]) -> list[Entry]:
        return [Entry(name, int(n), tuple(kinds)) for n, name, *kinds in map(str.split, rows)]

    def by_number(rows: list[str]) -> dict[int, Entry]:
        return {entry.number: entry for entry in reversed(entries(rows))}  # aliases come second

    table = json.loads(_TABLE.read_bytes())
    return Grammar(
        by_number(table["opcodes"]),
        {entry.name: entry for entry in entries(table["opcodes"])},
        {kind: by_number(rows) for kind, rows in table["values"].items()},
        {kind: by_number(rows) for kind, rows in table["masks"].items()},
    )


def _condense(core: dict[str, Any]) -> dict[str, Any]:
    def row(number: object, name: str, operands: list[dict[str, str]]) -> str:
        kinds = [_SHORT_KINDS.get(o["kind"], o["kind"]) + o.get("quantifier", "") for o in operands]
        return " ".join([str(int(str(number), 0)), name, *kinds])

    def enumerations(category: str) -> dict[str, list[str]]:
        return {
            kind["kind"]: [
                row(e["value"], e["enumerant"], e.get("parameters", [])) for e in kind["enumerants"]
            ]
            for kind in core["operand_kinds"]
            if kind["category"] == category
        }

    version = "{major_version}.{minor_version} revision {revision}".format(**core)
    return {
        "source": f"The SPIR-V {version} grammar, by The Khronos Group Inc. (MIT licence)",
        "opcodes": [
            row(entry["opcode"], name, entry.get("operands", []))
            for entry in core["instructions"]
            for name in (entry["opname"], *entry.get("aliases", []))
        ],
        "values": enumerations("ValueEnum"),
        "masks": enumerations("BitEnum"),
    }


if __name__ == "__main__":
    condensed = _condense(json.loads(Path(sys.argv[1]).read_bytes()))
    _TABLE.write_text(json.dumps(condensed, indent=0) + "\n")
