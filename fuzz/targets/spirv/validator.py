"""`spirv-val`, the outside judge of SPIR-V."""

from ....reducer.symptoms import symptom
from ..tools.programs import Program, locate, require
from ..tools.shell import Shell
from ..verdict import PASSED, Kind, Verdict, failure

INSTALL = "install SPIRV-Tools (on Debian: apt install spirv-tools)"


class Validator:
    def __init__(self, program: Program, environment: str) -> None:
        self._program, self._flags = program, ("--target-env", environment)

    def version(self) -> str:
        return f"spirv-val {self._program.release()}"

    def judge(self, code: bytes) -> Verdict:
        run = self._program.run([*self._flags, "-"], code)
        if run.ok:
            return PASSED
        return failure(Kind.INVALID_OUTPUT, symptom(run.status, run.messages), run.messages[:4000])

    def sibling(self, name: str) -> Program | None:
        """Another of SPIRV-Tools, from the same installation."""
        return self._program.beside("spirv-val", name)

    def shell(self, file: str) -> Shell:
        return Shell(self._program.command(*self._flags, file))


def required_validator(
    choice: str | None, environment: str, tool: Program | None = None
) -> Validator:
    """With no choice, the one beside the `spirv-opt` under test, or else the one on the PATH."""
    beside = tool.beside("spirv-opt", "spirv-val") if tool and not choice else None
    return Validator(beside or require(choice or "spirv-val", INSTALL), environment)


def optional_validator(choice: str | None, environment: str) -> Validator | None:
    """With no choice, the one on the PATH if there is one."""
    if choice == "none" or (choice is None and locate("spirv-val") is None):
        return None
    return required_validator(choice, environment)
