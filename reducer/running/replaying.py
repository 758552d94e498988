"""The reproducer of a wrong result, which needs only LLVM's own `opt` and `lli`."""

import shlex
from typing import Any

from ...base.programs import limited
from ...base.text import encode
from ..document import Document
from ..execution.driver import Inexpressible, driver
from ..execution.machine import Machine
from ..meaning.runs import Witness
from .command import Command
from .tools import Invocation

_SECONDS = 10
"""A reduced module ends in milliseconds, or else has been made endless."""


def reproducer(
    command: Command, timeout: float | None, document: Document, witness: Witness[Machine]
) -> dict[str, Any]:
    """Returns a fixture's fields for it, but only once it has been seen to pass on the source and
    to fail on what is compiled."""
    opt = Invocation.of(command)
    lli = opt.sibling("lli") if opt and opt.tool == "opt" else None
    if not (opt and lli):
        return {}
    try:
        main = encode(driver(witness))
    except Inexpressible:
        return {}

    def passes(module: bytes) -> bool:
        return command.run(module, _SECONDS, [lli, "-O0", "-extra-module={}", "-"], given=main).ok

    compiled = command.run(document.render(), timeout, merged=False).output
    if not passes(document.render()) or passes(compiled):
        return {}
    name = f"input.{document.format}"
    compile_ = shlex.join(
        opt.for_any_folder().without("o").adding("-S", "-o", "output.ll").naming(name)
    )
    run = limited(shlex.join([lli, "-O0", "-extra-module=output.ll", "main.ll"]), _SECONDS)
    return {
        "target_version": opt.version(),
        "reproducer_files": ((name, document.render()), ("main.ll", main)),
        "reproducer_command": f"{compile_} && {run}",
    }
