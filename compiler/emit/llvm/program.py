"""Writes a `main` for a host kernel, so that `lli` or `clang` can run the file with no help."""

from collections.abc import Sequence

from ...ir import Buffer, Role
from ...oracle.memory import initial_word
from .syntax import LATEST, LlvmVersion, identifier


def emit_main(
    name: str,
    buffers: Sequence[Buffer],
    instances: Sequence[int],
    seed: int = 0,
    dialect: LlvmVersion = LATEST,
) -> str:
    """Returns a `main` that runs each instance of the kernel `name`, and prints a line for it.

    The line has the instance's number, a colon, and its output words. `seed` fills the inputs. The
    function is one block, so passes on control flow leave it alone.
    """
    byte, word = dialect.pointer("i8"), dialect.pointer("i32")
    outputs = [
        (k, i) for k, b in enumerate(buffers) if b.role is Role.OUTPUT for i in range(b.length)
    ]
    pattern = "%u:" + " %u" * len(outputs)
    text = f"[{len(pattern) + 2} x i8]"  # with a newline and a null
    head = [f"declare i32 @printf({byte}, ...)", f'@line = constant {text} c"{pattern}\\0A\\00"']
    body = [f"%line = getelementptr {text}, {dialect.pointer(text)} @line, i32 0, i32 0"]

    def address(result: str, run: int, k: int, index: int) -> str:
        """Defines `result` as the address of a word in one run's copy of buffer `k`."""
        array = f"[{buffers[k].length} x i32]"
        base = f"{dialect.pointer(array)} @buffer{k}.{run}"
        body.append(f"{result} = getelementptr {array}, {base}, i32 0, i32 {index}")
        return f"{word} {result}"

    for run, instance in enumerate(instances):
        arguments = [f"i32 {instance}"]
        for k, buffer in enumerate(buffers):
            words = ", ".join(
                f"i32 {initial_word(buffer.role, seed, instance, i)}" for i in range(buffer.length)
            )
            head.append(f"@buffer{k}.{run} = global [{buffer.length} x i32] [{words}]")
            arguments.append(address(f"%buffer{k}.{run}", run, k, 0))
        if any(buffer.role is Role.FRAME for buffer in buffers):
            arguments.append("i32 1")
        body.append(f"call void @{identifier(name)}({', '.join(arguments)})")
        values = [f"{byte} %line", f"i32 {instance}"]
        for k, i in outputs:
            pointer = address(f"%at{k}.{run}.{i}", run, k, i)
            body.append(f"%word{k}.{run}.{i} = load i32, {pointer}")
            values.append(f"i32 %word{k}.{run}.{i}")
        body.append(f"%printed{run} = call i32 ({byte}, ...) @printf({', '.join(values)})")
    lines = [*head, "", "define i32 @main() {", "entry:", *(f"  {line}" for line in body)]
    return "\n".join([*lines, "  ret i32 0", "}", ""])
