"""A `main` in LLVM IR that runs a kernel and prints its outputs, for FileCheck to compare."""

from ...base.reproducer_steps import RunStep
from ...compiler.emit.llvm import LATEST, LlvmVersion


def expected_lines(run: RunStep) -> list[str]:
    """Returns what the `main` must print: for each instance, its number and its output words."""
    lines = []
    for instance in range(run.instances):
        words = [f"{instance}:"]
        for buffer in run.buffers:
            length = len(buffer.after) // run.instances
            words += map(str, buffer.after[instance * length : (instance + 1) * length])
        lines.append(" ".join(words))
    return lines


def printing_main(run: RunStep) -> str:
    """Returns the `main` and its globals, to be appended to the module that has the kernel.

    It is `optnone`, so that the passes under test leave it alone and inline nothing into it.
    """
    pointer = (LlvmVersion(14) if run.typed_pointers else LATEST).pointer
    byte, word = pointer("i8"), pointer("i32")
    globals_, addresses, loads = [], [], []
    arguments, printed = ["i32 %id"], ["i32 %id"]
    for k, buffer in enumerate(run.buffers):
        array = f"[{len(buffer.before)} x i32]"
        initial = ", ".join(f"i32 {value}" for value in buffer.before)
        globals_.append(f"@buffer{k} = global {array} [{initial}]")
        addresses += [
            f"%first{k} = mul i32 %id, {len(buffer.before) // run.instances}",
            f"%own{k} = getelementptr {array}, {pointer(array)} @buffer{k}, i32 0, i32 %first{k}",
        ]
        arguments.append(f"{word} %own{k}")
        for i in range(len(buffer.after) // run.instances):
            loads += [
                f"%at{k}.{i} = getelementptr i32, {word} %own{k}, i32 {i}",
                f"%word{k}.{i} = load i32, {word} %at{k}.{i}",
            ]
            printed.append(f"i32 %word{k}.{i}")
    pattern = "%u:" + " %u" * (len(printed) - 1)
    text = f"[{len(pattern) + 2} x i8]"  # with a newline and a null
    loop = [
        "%id = phi i32 [ 0, %entry ], [ %next, %run ]",
        *addresses,
        f"call void @{run.function}({', '.join(arguments)})",
        f"%format = getelementptr {text}, {pointer(text)} @format, i32 0, i32 0",
        *loads,
        f"%printed = call i32 ({byte}, ...) @printf({byte} %format, {', '.join(printed)})",
        "%next = add i32 %id, 1",
        f"%more = icmp ult i32 %next, {run.instances}",
        "br i1 %more, label %run, label %done",
    ]
    lines = [
        *globals_,
        f'@format = constant {text} c"{pattern}\\0A\\00"',
        "",
        f"declare i32 @printf({byte}, ...)",
        "",
        "define i32 @main() noinline optnone {",
        "entry:",
        "  br label %run",
        "run:",
        *(f"  {line}" for line in loop),
        "done:",
        "  ret i32 0",
        "}",
    ]
    return "\n".join(lines)
