"""Runs the functions that a compiler gave back, and writes the same check as a `main` in IR."""

import signal
from collections.abc import Mapping

from ....compiler.devices import native
from ....compiler.devices.base import Kernel
from ....compiler.devices.cpu import CpuDevice
from ....compiler.devices.dispatch import dispatch
from ....compiler.emit.llvm import Dialect
from ....compiler.ir import Role
from ..expectation import Expectation
from ..tools.forked import each_in_child
from ..tools.run import Run


def host_preamble(dialect: Dialect) -> str:
    """Without this `opt` would lay structs out for no machine, and the JIT for this one."""
    machine = native.binding().Target.from_default_triple().create_target_machine()
    layout = str(machine.target_data)
    if dialect.version < 18 and machine.triple.startswith("x86"):
        layout = layout.replace("-i128:128", "")  # an older lli would refuse it
    return f'target datalayout = "{layout}"\ntarget triple = "{machine.triple}"\n\n'


def differences(source: str | bytes, expected: Mapping[str, Expectation]) -> dict[str, str]:
    """For each named function that does not compute what is expected, what it does instead.

    The functions are compiled together, unoptimised, and run in a child: one that never ends
    costs some hundredths of a second. Raises `Rejected` if llvmlite cannot load the source.
    """
    device = CpuDevice(optimise=False)
    kernels = device.load(source, {name: each.buffers for name, each in expected.items()})

    def difference(job: tuple[Kernel, Expectation]) -> str | None:
        kernel, expectation = job
        return expectation.difference(dispatch(device, kernel, expectation.instances)[0])

    jobs = list(zip(kernels, expected.values(), strict=True))
    results = each_in_child(difference, jobs, lambda job: 0.04 + job[1].steps * 2e-6)
    return {
        name: _death(result) if isinstance(result, Run) else result
        for name, result in zip(expected, results, strict=True)
        if result is not None
    }


def _death(run: Run) -> str:
    if run.timed_out:
        return "the compiled function does not end"
    how = signal.Signals(-run.status).name if run.status < 0 else f"exit status {run.status}"
    return f"the compiled function dies with {how}"


def driver(function: str, expectation: Expectation, dialect: Dialect) -> bytes:
    """A module whose `main` calls the function for each instance, and gives 0 if all is well."""
    word, byte = dialect.pointer("i32"), dialect.pointer("i8")
    data, calls, checks, arguments = [], [], ["  %wrong = add i32 0, 0"], ["i32 %id"]
    wrong = "%wrong"
    for k, buffer in enumerate(expectation.buffers):
        size = expectation.instances * buffer.length
        array = f"[{size} x i32]"
        whole = dialect.pointer(array)
        contents = {f"buffer{k}": expectation.before(buffer)}
        calls += [
            f"  %first{k} = mul i32 %id, {buffer.length}",
            f"  %own{k} = getelementptr {array}, {whole} @buffer{k}, i32 0, i32 %first{k}",
        ]
        arguments.append(f"{word} %own{k}")
        if buffer.role is Role.OUTPUT:
            contents[f"expected{k}"] = expectation.after(buffer)
            pair = ", ".join(f"{byte} %{name}" for name in contents)
            checks += [f"  %{name} = bitcast {whole} @{name} to {byte}" for name in contents]
            checks.append(f"  %differs{k} = call i32 @memcmp({pair}, i64 {4 * size})")
            checks.append(f"  %wrong{k} = or i32 {wrong}, %differs{k}")
            wrong = f"%wrong{k}"
        for name, words in contents.items():
            data.append(f"@{name} = global {array} [{', '.join(f'i32 {w}' for w in words)}]")
    lines = [
        f"; Calls @{function} for each instance. Exits with 0 if the outputs are as expected.",
        *data,
        "",
        f"declare void @{function}({', '.join(['i32', *[word] * len(expectation.buffers)])})",
        f"declare i32 @memcmp({byte}, {byte}, i64)",
        "",
        "define i32 @main() {",
        "entry:",
        "  br label %run",
        "run:",
        "  %id = phi i32 [ 0, %entry ], [ %next, %run ]",
        *calls,
        f"  call void @{function}({', '.join(arguments)})",
        "  %next = add i32 %id, 1",
        f"  %more = icmp ult i32 %next, {expectation.instances}",
        "  br i1 %more, label %run, label %check",
        "check:",
        *checks,
        f"  %failed = icmp ne i32 {wrong}, 0",
        "  %status = zext i1 %failed to i32",
        "  ret i32 %status",
        "}",
    ]
    return "\n".join(lines).encode() + b"\n"
