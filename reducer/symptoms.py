"""From a failed tool's output to a complaint that stays the same while its input shrinks.

Its symptom is the tool's own complaint (an assertion, a verifier's rule, a fatal error), or else
the signal and the innermost telling frame. Labels, ids, line numbers, addresses and paths are taken
out. One pass over the text, of which only the ends count.
"""

import re
import signal
from typing import NamedTuple

from ..base.text import printable

_LONGEST = 200
_ENDS, _LINE_ENDS = (
    100_000,
    4_000,
)  # characters read at each end of the text, and of a line

_SUFFIXES = "ll|bc|spv|spvasm|cfg|xir|dot|comp|glsl|wgsl|wasm"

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
_HANDLER = re.compile(r"llvm::sys::|Signal|^(?:__|raise|gsignal|abort|pthread_|c?free|malloc)")
_DRIVER = re.compile(r"PassManager|PassModel|PassAdaptor|runPassPipeline|::runOnFunction|^main$")
_CHATTER = re.compile(r"\[\d{4}-|Pass Arguments|0x[0-9a-f]+ |\s|$|warning|; \*\*\*|BISECT: ")


class Complaint(NamedTuple):
    symptom: str
    running: str | None
    """The pass that was running."""
    is_verifiers: bool
    """LLVM stopped because its IR or machine verifier refused what a pass had made."""


def complaint(status: int, output: str) -> Complaint:
    """`status` is a process's exit status, or the negated number of the signal that killed it."""
    output = _ends(output, _ENDS, "\n")
    output = "\n".join(_ends(line, _LINE_ENDS, " ") for line in printable(output).split("\n"))
    cause = _stated(output) or _fault(status, output) or _message(status, output)
    return Complaint(cause[:_LONGEST], running_pass(output), is_verifier_failure(output))


def _ends(text: str, length: int, gap: str) -> str:
    return text if len(text) <= 2 * length else text[:length] + gap + text[-length:]


def symptom(status: int, output: str) -> str:
    """The complaint on one line."""
    cause, running, _ = complaint(status, output)
    return cause + (f" [{running}]" if running else "")


def normalise(message: str) -> str:
    """The message without what changes from one input, run or machine to the next."""
    message = printable(message)
    for pattern, replacement in _NOISE:
        message = pattern.sub(replacement, message)
    return message.strip(" .!")


def running_pass(output: str) -> str | None:
    """The innermost LLVM pass that a stack dump, a pass log or a verifier names."""
    matches = list(_PASS.finditer(output))
    if not matches:
        return None
    chosen = next((match for match in matches if match[3] or match[4]), matches[-1])
    name: str = next(filter(None, chosen.groups())).strip()
    return None if _NOT_GUILTY.fullmatch(name) else name


def is_verifier_failure(output: str) -> bool:
    return bool(_BROKEN_IR.search(output) or _MACHINE_RULE.search(output))


def _stated(output: str) -> str | None:
    if "Assertion " in output and (
        match := _ASSERTION.search(output) or _BSD_ASSERTION.search(output)
    ):
        message = re.search(r'&&\s*"(.+)"\)?$', match["what"])
        what = message[1].replace('" "', "").strip(" .!") if message else match["what"]
        return f"assertion in {_function(match['where'])}: {what}"
    if "UNREACHABLE" in output and (match := _UNREACHABLE.search(output)):
        said = "" if _CHATTER.match(match[1] or "") else f": {normalise(match[1])}"
        return f"unreachable in {match[2]}{said}"
    if match := _MACHINE_RULE.search(output):
        return f"bad machine code: {normalise(match[1])}"
    if _BROKEN_IR.search(output):
        return f"broken IR: {normalise(_first_line(output))}"
    for pattern in _COMPLAINTS:
        if match := pattern.search(output):
            return normalise(match[1])
    return None


def _fault(status: int, output: str) -> str | None:
    number = -status if status < 0 else status - 128  # a shell adds 128
    if number not in signal.valid_signals() or number >= 32:
        return None
    name = signal.Signals(number).name
    if name in ("SIGSEGV", "SIGBUS") or _HEAP_DAMAGE.search(output):
        name = "memory fault"  # one wild pointer shows in any of these ways, from run to run
    frames = _FRAME.findall(output) or map(_demangled, _MANGLED_FRAME.findall(output))
    for function in map(_function, frames):
        if _DRIVER.search(function):
            break
        if not _HANDLER.search(function):
            return f"{name} in {function}"
    said = _ERROR.search(output)
    return f"{name}: {normalise(said[1])}" if said else name


def _message(status: int, output: str) -> str:
    said = _ERROR.search(output)
    return normalise(said[1] if said else _first_line(output)) or f"exit status {status}"


def _first_line(output: str) -> str:
    return next((line for line in output.splitlines() if not _CHATTER.match(line)), "")


def _demangled(symbol: str) -> str:
    """Only the leading names: `4llvm5Value5printE...` is `llvm::Value::print`."""
    names = []
    while length := re.match(r"\d{1,4}", symbol):
        end = length.end() + int(length[0])
        names.append(symbol[length.end() : end])
        symbol = symbol[end:]
    return "::".join(names) or "?"


def _function(declaration: str) -> str:
    """`void llvm::A<T>::f(int) const [with T = B]` is `A::f`."""
    text = re.sub(r"(?:\(anonymous namespace\)|\{anonymous\})::", "", declaration[:2000])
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
