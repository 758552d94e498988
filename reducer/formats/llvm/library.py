"""LLVM's own parser, verifier and bitcode writer, through llvmlite.

They run in a child process, since LLVM aborts on some of what it is asked about. The child is this
file, run as a script. It starts at the first question, and again after it dies.
"""

import atexit
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Literal

Question = Literal["verify", "assemble", "disassemble"]


class _Child:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        atexit.register(self._stop)

    def ask(self, question: Question, data: bytes) -> bytes | str:
        """The answer, or LLVM's complaint."""
        with self._lock:
            process = self._process = self._process or subprocess.Popen(
                [sys.executable, "-P", __file__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            assert process.stdin and process.stdout
            try:
                pickle.dump((question, data), process.stdin)
                process.stdin.flush()
                answer: bytes | str = pickle.load(process.stdout)
            except (OSError, EOFError, pickle.UnpicklingError):
                self._stop()
                return "LLVM crashed on it"
            return answer

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()


ask = _Child().ask


def _answer(question: Question, data: bytes) -> bytes:
    import llvmlite.binding as llvm

    context = llvm.create_context()
    if question == "disassemble":
        return str(llvm.parse_bitcode(data, context)).encode()
    module = llvm.parse_assembly(data.decode(errors="replace"), context)
    module.verify()
    return bytes(module.as_bitcode()) if question == "assemble" else b""


def _serve() -> None:
    while True:
        answer: bytes | str
        try:
            answer = _answer(*pickle.load(sys.stdin.buffer))
        except EOFError:
            return
        except RuntimeError as error:
            answer = " ".join(str(error).split())
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
