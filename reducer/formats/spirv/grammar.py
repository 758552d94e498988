"""Which words of an instruction are ids, from Khronos's machine-readable grammar.

`grammar.json` holds the numbers, names and operand kinds of the core grammar, and of the extended
instructions that take a literal. To bring it up to date, run this module on the directory
`include/spirv/unified1` of SPIRV-Headers.
"""

import json
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

_TABLE = Path(__file__).with_name("grammar.json")
_SETS_WITH_LITERALS = {
    "OpenCL.std": "extinst.opencl.std.100.grammar.json",
    "OpenCL.DebugInfo.100": "extinst.opencl.debuginfo.100.grammar.json",
    "DebugInfo": "extinst.debuginfo.grammar.json",
}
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
class GrammarEntry:
    """An opcode or an enumerant. A kind that ends in `?` is optional, and in `*` repeats."""

    name: str
    number: int
    kinds: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Grammar:
    """The opcodes, and for each kind of operand, its enumerants or the bits of its mask."""

    by_number: dict[int, GrammarEntry]
    by_name: dict[str, GrammarEntry]
    values: dict[str, dict[int, GrammarEntry]]
    masks: dict[str, dict[int, GrammarEntry]]
    extended: dict[str, dict[int, GrammarEntry]]  # by set; one that is not listed takes only ids


@cache
def grammar() -> Grammar:
    def entries(rows: list[str]) -> list[GrammarEntry]:
        return [
            GrammarEntry(name, int(n), tuple(kinds)) for n, name, *kinds in map(str.split, rows)
        ]

    def by_number(rows: list[str]) -> dict[int, GrammarEntry]:
        return {entry.number: entry for entry in reversed(entries(rows))}  # aliases come second

    table = json.loads(_TABLE.read_bytes())
    return Grammar(
        by_number(table["opcodes"]),
        {entry.name: entry for entry in entries(table["opcodes"])},
        {kind: by_number(rows) for kind, rows in table["values"].items()},
        {kind: by_number(rows) for kind, rows in table["masks"].items()},
        {name: by_number(rows) for name, rows in table["extended"].items()},
    )


def _condense(core: dict[str, Any]) -> dict[str, Any]:
    """Keeps of the core grammar only what `grammar.json` holds, with a line for each entry."""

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


def _condense_sets(directory: Path) -> dict[str, list[str]]:
    """Lists the extended instructions that take a literal, each of which is one word."""

    def kind(operand: dict[str, str]) -> str:
        short = _SHORT_KINDS.get(operand["kind"])
        return (short if short in ("id", "id+id") else "word") + operand.get("quantifier", "")

    def rows(file: str) -> list[str]:
        every = (
            " ".join([str(entry["opcode"]), entry["opname"], *map(kind, entry.get("operands", []))])
            for entry in json.loads((directory / file).read_bytes())["instructions"]
        )
        return [row for row in every if " word" in row]

    return {name: rows(file) for name, file in _SETS_WITH_LITERALS.items()}


if __name__ == "__main__":
    headers = Path(sys.argv[1])
    condensed = _condense(json.loads((headers / "spirv.core.grammar.json").read_bytes()))
    condensed["extended"] = _condense_sets(headers)
    _TABLE.write_text(json.dumps(condensed, indent=0) + "\n")
