"""How one run of a tool ended, and the verdict on a run that went wrong."""

from dataclasses import dataclass

from ....reducer.symptoms import is_verifier_failure, running_pass, symptom
from ..verdict import Kind, Verdict, failure

_SHOWN_LINES = 60


@dataclass(frozen=True, slots=True)
class Run:
    status: int
    """The exit status, or the negated number of the signal that ended it."""
    output: bytes = b""
    log: str = ""
    """Standard error."""
    timed_out: bool = False

    @property
    def ok(self) -> bool:
        return self.status == 0 and not self.timed_out

    @property
    def text(self) -> str:
        return self.output.decode(errors="replace")

    @property
    def messages(self) -> str:
        """Some tools complain on standard output."""
        return self.log if self.log.strip() or b"\0" in self.output else self.text


def tool_failure(run: Run, kind: Kind = Kind.CRASH) -> Verdict:
    """`kind` is for a tool that gave up for a reason of its own."""
    shown = _excerpt(run.messages)
    if run.timed_out:
        running = running_pass(run.log)
        return failure(Kind.HANG, "does not end" + (f" [{running}]" if running else ""), shown)
    if is_verifier_failure(run.log):
        kind = Kind.INVALID_OUTPUT
    return failure(kind, symptom(run.status, run.messages), shown)


def _excerpt(log: str) -> str:
    lines = [line[:500] for line in log.splitlines()]
    if len(lines) > _SHOWN_LINES:
        half = _SHOWN_LINES // 2
        lines = [*lines[:half], f"... {len(lines) - 2 * half} more lines ...", *lines[-half:]]
    return "\n".join(lines)
