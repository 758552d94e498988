"""Makes a document of SPIR-V, binary or assembly, ready to be run."""

from functools import cached_property

from ...base.programs import require
from ..document import Document
from ..errors import FormatError, ReducerError
from ..formats.spirv.assembly import assembly_version
from ..formats.spirv.binary import little_endian
from ..formats.spirv.layout import flatten
from ..formats.spirv.words import Instruction, instructions
from ..formats.ssa.document import SsaDocument
from ..meaning.runs import Block
from .blocks import Shader
from .dispatch import refusing_invalid
from .places import Places, result_of
from .values import Unsupported


def _assembled(text: bytes) -> bytes:
    assembler = require("spirv-as", "install SPIRV-Tools (on Debian: apt install spirv-tools)")
    flags = ["--preserve-numeric-ids", "--target-env", f"spv{assembly_version(text)}"]
    run = assembler.run([*flags, "-", "-o", "-"], text)
    if not run.ok:
        raise FormatError(f"spirv-as refuses it: {run.messages.strip()}")
    return run.output


class LoadedShader:
    """Raises `ReducerError` if the module lacks the entry point.

    With `takes_any_entry`, a module's only compute shader will do, since a compiler may rename it.
    """

    def __init__(
        self, document: Document, entry: str | None, takes_any_entry: bool = False
    ) -> None:
        assert isinstance(document, SsaDocument)
        self.document, self._program = document, document.program
        is_assembly = document.format == "spvasm"
        self.code = (
            _assembled(document.render()) if is_assembly else little_endian(document.render())
        )
        self._instructions: list[Instruction] = []
        self._spellings: dict[int, str] = {}
        self.shader: Shader | Unsupported
        """Or else why the interpreter does not take the module."""
        try:
            self._read(is_assembly)
            with refusing_invalid():
                self.shader = self._entered(entry, takes_any_entry)
                if not self.shader.reachable:  # which also finds a call of no function
                    raise Unsupported("an entry point that has no code")
        except Unsupported as error:
            self.shader = error.with_traceback(None)

    @cached_property
    def places(self) -> Places:
        return Places(self._instructions, self._spellings)

    def blocks(self, labels: set[int]) -> set[Block]:
        """Returns some blocks as the document's outline names them."""
        names = {self._spellings.get(label, str(label)) for label in labels}
        functions = self._program.functions
        return {(each.title, label) for each in functions for label in names & each.blocks.keys()}

    def _read(self, is_assembly: bool) -> None:
        try:
            self._instructions = instructions(self.code)
        except ValueError as error:
            raise Unsupported(f"a module that has {error}") from None
        if is_assembly:
            ids = filter(None, map(result_of, self._instructions))
            names = filter(None, (statement.result for statement in flatten(self._program)))
            pairs = zip(ids, names, strict=False)
            self._spellings = {id_: name for id_, name in pairs if name != str(id_)}

    def _entered(self, entry: str | None, takes_any_entry: bool) -> Shader:
        try:
            return Shader(self._instructions, entry, self._spellings)
        except ReducerError:
            if takes_any_entry and sum(op == "EntryPoint" for op, _ in self._instructions) == 1:
                return Shader(self._instructions, None, self._spellings)
            raise
