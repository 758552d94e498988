"""Finds a program that crashed, or could not start, inside a script whose exit status hides that.

`cc "$1" | grep -q X` exits as `grep` does, whatever became of `cc`. There are two ways to find out:

- dash says so on standard error, unless that is redirected. bash says only that `cc` is missing.
- On Linux, `ptrace` shows how each process ends, in a script of any language.

Exported tests hold a copy of this file, and `replay` runs it as a program, so it imports only the
standard library.
"""

import os
import re
import shlex
import signal
import sys
from contextlib import suppress
from pathlib import Path

_MISSING, _NOT_EXECUTABLE, _TIMED_OUT = 127, 126, 124  # The last is the status of `timeout`.
_SIGNALLED = 128  # A shell exits with this plus the number of the signal that ended its program.
_CRASHES = (signal.SIGSEGV, signal.SIGABRT, signal.SIGILL, signal.SIGBUS, signal.SIGFPE)
_FATAL = (*_CRASHES, signal.SIGTRAP, signal.SIGSYS, signal.SIGXCPU, signal.SIGXFSZ, signal.SIGALRM)

_SHELL_WORDS = {_MISSING: r"^(/bin/)?sh: .*: (command )?not found$"} | {
    _SIGNALLED + number: rf"^{signal.strsignal(number)}( \(core dumped\))?$" for number in _CRASHES
}
"""What `sh` says of such a program, for Python and for `grep -E`, by the status that it means."""

_STRICT = f"""\
# Runs a command, and fails even if the program that crashed was not the last of a pipeline.
"$@" 2>stderr.txt
status=$?
cat stderr.txt >&2
grep -Eq {shlex.quote("|".join(_SHELL_WORDS.values()))} stderr.txt && exit 1
exit $status
"""
STRICT_FILES = (("strict.sh", _STRICT.encode()),)
"""The script with which a reproducer looks for those words."""

# The requests and the options of ptrace(2). The options follow each fork, vfork and clone, report
# each exec, and kill what is left when the tracer ends.
_TRACE_ME, _CONTINUE, _SET_OPTIONS = 0, 7, 0x4200
_OPTIONS = 0x2 | 0x4 | 0x8 | 0x10 | 0x100000
_EXEC_EVENT = 4
_ALL_CHILDREN = 0x40000000  # `__WALL` of waitpid(2), which takes in threads
_SHELLS = ("sh", "bash", "dash", "ksh", "zsh", "busybox")
_ASKS_FOR_PROGRAM = re.compile(r"\b(?:command +-[vV]|type) ")
_LONGEST_SCRIPT = 1 << 20  # So many bytes of a shell's argument are read, as it may be any file.


def hidden_status(log: str) -> int:
    """Returns the exit status that a shell's words on standard error stand for, or else 0."""
    found = (status for status, words in _SHELL_WORDS.items() if re.search(words, log, re.M))
    return next(found, 0)


class _Process:
    """What is known of one traced process."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.has_own_program = False
        """False while it is a copy of its parent, as a subshell is."""
        self.handled = 0
        """The last signal of a crash that it got. Compilers catch those, and then exit."""
        self.read_names()

    def read_names(self) -> None:
        self.words, self.name, self.parent = [], "a program", ""
        with suppress(OSError):
            folder = Path("/proc", str(self.pid))
            self.words = (folder / "cmdline").read_text(errors="replace").split("\0")
            self.name = (folder / "comm").read_text(errors="replace").strip()
            parent = (folder / "stat").read_bytes().rpartition(b")")[2].split()[1]
            self.parent = Path("/proc", parent.decode(), "exe").resolve().name

    def failure(self, status: int) -> str:
        """Says how its end, with this status of waitpid, is a hidden failure. Or returns ""."""
        code = os.waitstatus_to_exitcode(status)
        if code == 0:
            return ""
        number = self.handled or (-code if code < 0 else code - _SIGNALLED)
        # Tools and watchdogs kill their helpers. A script's own program is killed for its memory.
        is_scripts_own = self.has_own_program and self.parent in _SHELLS and self.name != "sleep"
        if number in _FATAL or (number == signal.SIGKILL and is_scripts_own):
            return f"{self.name} was ended by {signal.Signals(number).name}"
        if code == _TIMED_OUT and self.name in ("timeout", "gtimeout"):
            return "a program in it ran out of the time that `timeout` gave it"
        if code in (_MISSING, _NOT_EXECUTABLE) and not self._may_only_have_asked():
            return f"a program could not start: {self.name} exits with {code}"
        return ""

    def _may_only_have_asked(self) -> bool:
        """Whether it may be a subshell such as `$(command -v ccache)`, where dash gives 127."""
        if self.has_own_program:
            return False
        texts = list(self.words)
        for word in self.words[1:3]:  # the script, which may follow the shell's options
            with suppress(OSError, ValueError):
                if Path(word).is_file():
                    with Path(word).open(errors="replace") as script:
                        texts.append(script.read(_LONGEST_SCRIPT))
        return any(map(_ASKS_FOR_PROGRAM.search, texts))


def watch(command: list[str]) -> str:
    """Runs a command, and describes the first of its processes that crashes or cannot start.

    Returns "" if there is none, or if this system lets no process be traced. Tracing upsets
    debuggers and LeakSanitizer, so the command's own answer must come from another run. The caller
    must have no other children, and exit soon, which kills whatever the command has left running.
    """
    if sys.platform != "linux":
        return ""
    import ctypes

    ptrace = ctypes.CDLL(None).ptrace
    ptrace.argtypes = [ctypes.c_long] * 4
    root = os.fork()
    if root == 0:
        try:
            if ptrace(_TRACE_ME, 0, 0, 0) == 0:
                _become(command)
        finally:
            os._exit(0)
    processes: dict[int, _Process] = {}
    while True:
        pid, status = os.waitpid(-1, _ALL_CHILDREN)
        if not os.WIFSTOPPED(status):
            ended = processes.pop(pid, None)
            failure = ended.failure(status) if ended else ""
            if failure or pid == root:
                return failure
            continue
        number, event = os.WSTOPSIG(status), status >> 16
        if pid not in processes:  # Each process starts with a stop, which is no signal for it.
            processes[pid], number = _Process(pid), 0
            ptrace(_SET_OPTIONS, pid, 0, _OPTIONS)
        elif event:
            number = 0
            if event == _EXEC_EVENT:
                processes[pid].has_own_program = True
                processes[pid].read_names()
        elif number in _CRASHES:
            processes[pid].handled = number
        ptrace(_CONTINUE, pid, 0, number)


def _become(command: list[str]) -> None:
    """Replaces this process by the command, whose output goes nowhere."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    os.dup2(nowhere, 2)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and an exec keeps that.
        signal.signal(number, signal.SIG_DFL)
    os.environ["LSAN_OPTIONS"] = os.environ.get("LSAN_OPTIONS", "") + ":detect_leaks=0"
    os.execvp(command[0], command)


if __name__ == "__main__":
    print(watch(sys.argv[1:]))
