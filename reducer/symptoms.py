"""Turns a failed tool's output into a description that stays the same while its input shrinks.

The *symptom* is the tool's own message (an assertion, a verifier's rule, a fatal error), or else
the signal and the innermost frame that says something. Labels, ids, line numbers, addresses and
paths are taken out. For example, `LLVM ERROR: no way to %bb.7` becomes `no way to %_`.
"""

import re
import signal
from typing import NamedTuple

from ..base.text import printable

# A symptom is shown on one line of a report, so it is cut to this many characters.
_LONGEST_SYMPTOM = 200
# A tool may print a whole module, but its message is near the start or the end. So only this many
# characters are read at each end of the output, and of each line. That bounds the time of a search.
_OUTPUT_ENDS = 100_000
_LINE_ENDS = 4_000
# Removing template arguments takes time in the square of a declaration's length.
_LONGEST_DECLARATION = 2000
# A shell reports that a signal ended its child by adding this to the signal's number.
_SHELL_SIGNAL_BASE = 128
# The real-time signals start here, where there are any: macOS has no SIGRTMIN. No crash raises one.
_FIRST_REAL_TIME_SIGNAL = 32

_SUFFIXES = "ll|bc|spv|spvasm|cfg|xir|dot|comp|glsl|wgsl|wasm"

# What changes between inputs, runs and machines, and what takes its place. They apply in order.
_NOISE = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?:<ID> )?'?\b\d+\[%[^\]]*\]'?", "%_"),  # spirv-val: <ID> '12[%merge]'
        (r"<ID> \d+", "%_"),
        (r"(?<![\w.])\.{0,2}(?:/[^\s/:'\"`]+){2,}/?(?::\d+)*", "PATH"),
        (rf"(?<![\w.-])(?!llvm\.)[\w.-]+\.(?:{_SUFFIXES})\b(?!\.\w)(?::\d+)*", "PATH"),
        (r"(unable to translate instruction: \w+): '.*", r"\1"),
        (r"(unable to legalize instruction:|cannot select:) .*?\b(G_\w+).*", r"\1 \2"),
        (r" \(in function: .*\)", ""),
        (r"\bin function \S+ [^:]*: ", ""),  # a back end's diagnostic: the name and the type
        (r"(Cannot select:) \w+: \S+ = ([\w:]+).*", r"\1 \2"),  # the node, not its operands
        (r"([%@!$])(?:\"[^\"]*\"|[\w.$-]*\w)", r"\1_"),
        (r"\b(block|label|function|variable|value) (['\"`])[^'\"`]*['\"`]", r"\1 _"),
        (r"\b0x[0-9a-fA-F]+\b|\b(?=[a-fA-F]*\d)[0-9a-fA-F]{8,}\b", "N"),
        (r"(?<![A-Za-z\d])\d+(?:\.\d+)*", "N"),
        (r"\b(bb|b|block|label|L|t|v)\d+\b", r"\1N"),
        (r"\s+", " "),
    )
)

_ASSERTION = re.compile(r"^(?>.*?:\d+: )(?>(?P<where>.*?): Assertion [`'])(?P<what>.*)' fail", re.M)
_BSD_ASSERTION = re.compile(r"^Assertion failed: \((?P<what>.*)\), function (?P<where>\w+)", re.M)
_UNREACHABLE = re.compile(r"^(?:(.+)\n)?UNREACHABLE executed at (?:\S*/)?([\w.]+)", re.M)
_MACHINE_RULE = re.compile(r"^\*\*\* Bad machine code: (.*?) \*\*\*", re.M)
_BROKEN_IR = re.compile(
    r"Broken (?:function|module) found|input module (?:is broken|cannot be ver)"
    r"|LLVM ERROR: Broken (?:function|module)"
)
# The fatal messages of LLVM, Rust, C++, the sanitizers, SPIRV-Cross and Python.
_COMPLAINTS = tuple(
    re.compile(pattern, re.M)
    for pattern in (
        r"^LLVM ERROR: (.+)",
        r"panicked at [^\n]*:\n(.+)",
        r"panicked at '(.+)',",
        r"^terminate called after throwing .*\n +what\(\): +(.+)",
        r"^SUMMARY: (\w+Sanitizer: .+)",
        r"^SPIRV-Cross threw an exception: (.+)",
        r"^Traceback \(most recent call last\):\n(?: .*\n)+(\S.+)",
    )
)
_ERROR = re.compile(r"\b(?:error|fatal)(?:\[\w+\])?: *(?:(?:line \d+|\S*:\d+): *)*(\S.*)", re.I)
_HEAP_DAMAGE = re.compile(r"^(?:free|malloc|realloc|munmap_chunk)\(\)|^double free|^corrupt", re.M)

_PASS = re.compile(
    r"""^\d+\.\s+Running pass ['"](.+?)['"] on|Executing Pass '(.+?)' on"""
    r"""|found after pass "?([^",]+)|^# After (.+)""",
    re.M,
)
# A verifier only finds what another pass broke, and a list of passes is no pass.
_NOT_GUILTY = re.compile(r"verify|Module Verifier|Verify generated machine code|\S*[(,]\S*")
_FRAME = re.compile(r"^ *#?\d+ +(?:\S+ +)?0x[0-9a-f]+ +([^\s(/].*|\(anonymous.*)", re.M)
_MANGLED_FRAME = re.compile(r"^\S+\(_ZN?K?(\d\w+)\+0x", re.M)  # as glibc prints them, for LLVM 14
# Frames that report a crash, and so lie above its cause.
_HANDLER = re.compile(r"llvm::sys::|Signal|^(?:__|raise|gsignal|abort|pthread_|c?free|malloc)")
# Frames that run passes. Those from here on are the same for every crash.
_DRIVER = re.compile(r"PassManager|PassModel|PassAdaptor|runPassPipeline|::runOnFunction|^main$")
# Lines that are no message: logs, addresses, indented lines, warnings and banners.
_CHATTER = re.compile(r"\[\d{4}-|Pass Arguments|0x[0-9a-f]+ |\s|$|warning|; \*\*\*|BISECT: ")


class Complaint(NamedTuple):
    """What a failed tool has said."""

    symptom: str
    running: str | None
    """The pass that was running."""
    is_verifiers: bool
    """LLVM stopped because its IR or machine verifier refused what a pass had made."""


def complaint(status: int, output: str) -> Complaint:
    """Reads the output of a failed tool.

    `status` is its exit status, or the negated number of the signal that killed it.
    """
    output = _ends(output, _OUTPUT_ENDS, "\n")
    output = "\n".join(_ends(line, _LINE_ENDS, " ") for line in printable(output).split("\n"))
    cause = _fatal_message(output) or _crash(status, output) or _error_message(status, output)
    return Complaint(cause[:_LONGEST_SYMPTOM], running_pass(output), is_verifier_failure(output))


def signal_of(status: int) -> int | None:
    """Returns the number of the signal that an exit status reports, directly or through a shell."""
    if status < 0:
        return -status
    number = status - _SHELL_SIGNAL_BASE
    return number if 0 < number < _FIRST_REAL_TIME_SIGNAL else None


def _ends(text: str, length: int, gap: str) -> str:
    """Cuts the middle out of a long text, and puts `gap` there."""
    return text if len(text) <= 2 * length else text[:length] + gap + text[-length:]


def symptom(status: int, output: str) -> str:
    """Returns the symptom and the running pass on one line, as in `no way to %_ [gvn]`."""
    cause, running, _ = complaint(status, output)
    return cause + (f" [{running}]" if running else "")


def normalise(message: str) -> str:
    """Returns the message without what changes from one input, run or machine to the next."""
    message = printable(message)
    for pattern, replacement in _NOISE:
        message = pattern.sub(replacement, message)
    return message.strip(" .!")


def running_pass(output: str) -> str | None:
    """Returns the innermost LLVM pass that a stack dump, a pass log or a verifier names."""
    matches = list(_PASS.finditer(output))
    if not matches:
        return None
    chosen = next((match for match in matches if match[3] or match[4]), matches[-1])
    name: str = next(filter(None, chosen.groups())).strip()
    return None if _NOT_GUILTY.fullmatch(name) else name


def is_verifier_failure(output: str) -> bool:
    return bool(_BROKEN_IR.search(output) or _MACHINE_RULE.search(output))


def _fatal_message(output: str) -> str | None:
    """Returns the assertion, verifier rule or fatal error that the tool printed, if any."""
    if "Assertion " in output and (
        match := _ASSERTION.search(output) or _BSD_ASSERTION.search(output)
    ):
        message = re.search(r'&&\s*"(.+)"\)?$', match["what"])
        what = message[1].replace('" "', "").strip(" .!") if message else match["what"]
        return f"assertion in {_function_name(match['where'])}: {what}"
    if "UNREACHABLE" in output and (match := _UNREACHABLE.search(output)):
        if _CHATTER.match(match[1] or ""):
            return f"unreachable in {match[2]}"
        return f"unreachable in {match[2]}: {normalise(match[1])}"
    if match := _MACHINE_RULE.search(output):
        return f"bad machine code: {normalise(match[1])}"
    if _BROKEN_IR.search(output):
        return f"broken IR: {normalise(_first_line(output))}"
    for pattern in _COMPLAINTS:
        if match := pattern.search(output):
            return normalise(match[1])
    return None


def _crash(status: int, output: str) -> str | None:
    """Describes a death by a signal: its name, and the innermost frame of the tool's own."""
    number = signal_of(status)
    if number is None or number >= _FIRST_REAL_TIME_SIGNAL or number not in signal.valid_signals():
        return None
    name = signal.Signals(number).name
    if name in ("SIGSEGV", "SIGBUS") or _HEAP_DAMAGE.search(output):
        name = "memory fault"  # one wild pointer shows in any of these ways, from run to run
    frames = _FRAME.findall(output) or map(_demangled, _MANGLED_FRAME.findall(output))
    for function in map(_function_name, frames):
        if _DRIVER.search(function):
            break
        if not _HANDLER.search(function):
            return f"{name} in {function}"
    error = _ERROR.search(output)
    return f"{name}: {normalise(error[1])}" if error else name


def _error_message(status: int, output: str) -> str:
    """Returns the tool's error message, or else its first line, or else its exit status."""
    error = _ERROR.search(output)
    return normalise(error[1] if error else _first_line(output)) or f"exit status {status}"


def _first_line(output: str) -> str:
    return next((line for line in output.splitlines() if not _CHATTER.match(line)), "")


def _demangled(symbol: str) -> str:
    """Decodes the leading names of a C++ symbol: `4llvm5Value5printE` is `llvm::Value::print`."""
    names = []
    while length := re.match(r"\d{1,4}", symbol):
        end = length.end() + int(length[0])
        names.append(symbol[length.end() : end])
        symbol = symbol[end:]
    return "::".join(names) or "?"


def _function_name(declaration: str) -> str:
    """Returns a function's short name: `void llvm::A<T>::f(int) const [with T = B]` is `A::f`."""
    text = re.sub(
        r"(?:\(anonymous namespace\)|\{anonymous\})::", "", declaration[:_LONGEST_DECLARATION]
    )
    text = re.sub(r"operator\s*(?:\(\)|[^\w\s(]+)", "operator", text)
    count = 1
    while count:
        text, count = re.subn(r"<[^<>]*>", "", text)
    text = text.replace("decltype(auto)", "")
    words = (text.partition("(")[0].split() or ["?"]) if "(" in text else text.split()[:1]
    if "(/" in text and not re.search(r"\w\(", text):
        words = text.split()[:1]
    name = words[-1].lstrip("*&")
    return name if _HANDLER.search(name) else name.removeprefix("llvm::")
