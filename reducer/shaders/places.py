"""Puts the place of an instruction into words."""

from collections.abc import Sequence

from ..formats.spirv.grammar import grammar
from ..formats.spirv.words import Instruction, text


def result_of(instruction: Instruction) -> int | None:
    op, words = instruction
    kinds = grammar().by_name[f"Op{op}"].kinds
    return words[kinds.index("result")] if "result" in kinds else None


class Places:
    """`spellings` has the name that assembly gives an id, where that is not its number."""

    def __init__(self, code: Sequence[Instruction], spellings: dict[int, str]) -> None:
        self._code, self._spellings = code, spellings
        self._names = {words[0]: text(words[1:]) for op, words in code if op in ("Name", "String")}

    def id(self, id_: int) -> str:
        return f"%{self._spellings.get(id_, id_)}"

    def of(self, at: int) -> str:
        """Names an instruction, with its block, its function and its source line if it has them."""
        op, words = self._code[at]
        said = f"Op{op}"
        if result := result_of((op, words)):
            said = f"{self.id(result)} = {said}"
        elif op == "Store":
            said = f"{said} {self.id(words[0])} {self.id(words[1])}"
        latest: dict[str, tuple[int, ...]] = {}
        for op, words in reversed(self._code[: at + 1]):
            if op != "Line" or not {"Label", "NoLine"} & latest.keys():
                latest.setdefault(op, words)
            if op == "Function":
                break
        if "Label" not in latest:
            return f"`{said}`"
        function = latest["Function"][1]
        name = self._names.get(function, "").partition("(")[0] or self.id(function)
        said = f"`{said}` in block {self.id(latest['Label'][0])} of {name}"
        if "Line" in latest:
            file, line, _ = latest["Line"]
            said += f", {self._names.get(file, '?')}:{line}"
        return said
