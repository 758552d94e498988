"""Asks LLVM which of a module's declared functions it knows by name.

This serves those who say what any correct compiler must keep of a module, and who have no
compiler to make a control run with.
"""

import re

from ...base.forked import in_child
from ...base.text import encode
from ..formats.llvm import library
from ..formats.llvm.syntax import NAME, first_type, mask, unmask
from .module import LoadedModule


def known_to_llvm(module: LoadedModule, names: set[str]) -> set[str]:
    """Gives those of `names` to which LLVM adds attributes when it sees only their types."""
    import llvmlite.binding as llvm

    lines = []
    for number, name in enumerate(sorted(names)):
        before, parameters, _ = module.signature(name)
        types = ", ".join(first_type(each) or each for each in parameters)
        lines += [
            f"declare {first_type(before)} {name}({types})",
            f"@cfgcut.kept{number} = global ptr {name}",
        ]
    # A library function takes no named type but through a pointer.
    text = re.sub(r"%[-\w$.]+|%\"[^\"]*\"", "{}", unmask("\n".join(lines)))

    def optimised() -> str:
        llvm.initialize_native_target()
        machine = llvm.Target.from_default_triple().create_target_machine()
        builder = llvm.create_pass_builder(machine, llvm.PipelineTuningOptions(speed_level=1))
        try:
            parsed = library.parse(encode(text))
        except RuntimeError:
            return ""
        parsed.triple = machine.triple
        builder.getModulePassManager().run(parsed, builder)
        return str(parsed)

    printed = in_child(optimised, library.SECONDS) if names else ""
    heads = rf"(?m)^declare [^@\n]*(@{NAME})\(.* #\d+$"
    return set(re.findall(heads, mask(printed))) if isinstance(printed, str) else set()
