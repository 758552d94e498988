"""LLVM's own parser, verifier and bitcode writer, through llvmlite.

They run in a forked child, since LLVM aborts on some of what it is asked about.
"""

from functools import cached_property
from typing import Any, Literal

from ....base.forked import in_child
from ....base.process import Run

MAGIC = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
# A large module takes LLVM seconds. This limit only keeps a hang from lasting for ever.
SECONDS = 600.0

Question = Literal["verify", "assemble", "disassemble", "combine"]


def parse(data: bytes) -> Any:
    """Parses and verifies text or bitcode. Raises `RuntimeError` with LLVM's error, or aborts."""
    import llvmlite.binding as llvm

    if data.startswith(MAGIC):
        module = llvm.parse_bitcode(data, llvm.create_context())
    else:
        module = llvm.parse_assembly(data.decode(errors="replace"), llvm.create_context())
    module.verify()
    return module


def ask(question: Question, data: bytes) -> bytes | str:
    """Has LLVM work on a module in a child process.

    Returns its output, or its error as a string.
    """
    import llvmlite.binding as llvm

    def answer() -> bytes | str:
        try:
            if question == "disassemble":
                return str(llvm.parse_bitcode(data, llvm.create_context())).encode()
            module = parse(data)
        except RuntimeError as error:
            return str(error).strip()
        if question == "combine":
            return _combined(module)
        return bytes(module.as_bitcode()) if question == "assemble" else b""

    result = in_child(answer, SECONDS)
    if isinstance(result, Run):
        return result.log.strip() or "LLVM crashed on it"
    return result


def _combined(module: Any) -> bytes:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    machine = llvm.Target.from_default_triple().create_target_machine()
    passes = llvm.create_new_module_pass_manager()
    passes.add_instruction_combine_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.PipelineTuningOptions()))
    return str(module).encode()


def objection(data: bytes) -> str | None:
    """Returns LLVM's error for text or bitcode that is not valid IR, and otherwise None."""
    answer = ask("verify", data)
    return answer if isinstance(answer, str) else None


class Verifier:
    """LLVM's verifier, which is ignored if it refuses the original module too."""

    def __init__(self, original: str) -> None:
        self._original = original

    @cached_property
    def accepts_original(self) -> bool:
        """Whether it accepts the original module, which may be of another version of LLVM."""
        return objection(self._original.encode(errors="surrogateescape")) is None

    def refuses(self, text: bytes) -> bool:
        return self.accepts_original and objection(text) is not None
