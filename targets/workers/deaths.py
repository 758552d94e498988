"""The verdict on a case that killed its runner, or made the target raise."""

import re
import traceback
from pathlib import Path

from ...reducer.symptoms import normalise, symptom
from ..verdict import Kind, Verdict, failure

_PYTHON_STACK = re.compile(r"^(?:Fatal Python error: |Stack \(most recent call first\))", re.M)
_FRAME = re.compile(r'^  File "(.*)", line \d+ in (.+)$', re.M)
_FRAMES_SHOWN = 6
"""The innermost frames say where a target was. The outer ones are only the worker's own."""

OVER_MEMORY = "over the memory limit"
"""The signature of a case that was stopped for its use of memory."""


def crashed(status: int, output: str) -> Verdict:
    """Returns the verdict on a runner that died.

    Its signature is the native code's last message, or else the signal and the call that got it.
    """
    native, frames = _split(output)
    signature = symptom(status, native)
    if frames and signature == symptom(status, ""):
        signature += f" in {frames[0]}"
    return failure(Kind.CRASH, signature, _detail(native or signature, frames))


def hung(seconds: float, output: str) -> Verdict:
    """Returns the verdict on a runner that was stopped at its time limit."""
    native, frames = _split(output)
    detail = _detail(f"stopped after {seconds:.3g} s\n{native}", frames)
    return failure(Kind.HANG, "no answer within the time limit", detail)


def out_of_memory(limit: int, output: str) -> Verdict:
    """Returns the verdict on a runner that was stopped at its memory limit, in bytes."""
    native, frames = _split(output)
    detail = _detail(f"stopped at {limit >> 20:,} MiB\n{native}", frames)
    return failure(Kind.CRASH, OVER_MEMORY, detail)


def raised(error: Exception) -> Verdict:
    """Returns the verdict on an exception that a target raised.

    Its signature is the place of the raise, and the message too if a library may have relayed
    native text in it.
    """
    signature = f"{type(error).__name__} in {traceback.extract_tb(error.__traceback__)[-1].name}"
    if not isinstance(error, LookupError) and str(error).strip():
        signature += ": " + normalise(str(error).strip().splitlines()[0])
    return failure(Kind.CRASH, signature, "".join(traceback.format_exception(error)))


def _split(output: str) -> tuple[str, list[str]]:
    """Splits a runner's output into what native code printed, and the Python functions on the
    stack, innermost first."""
    native, *dump = _PYTHON_STACK.split(output, maxsplit=1)
    current = "".join(dump).split("Current thread")[-1].split("\nThread ")[0]
    frames = [(Path(file).stem, function) for file, function in _FRAME.findall(current)]
    return native.strip(), [f"{stem}.{function}" for stem, function in frames if stem != "ffi"]


def _detail(text: str, frames: list[str]) -> str:
    stack = "\nin " + ", called from ".join(frames[:_FRAMES_SHOWN]) if frames else ""
    return text.strip() + stack
