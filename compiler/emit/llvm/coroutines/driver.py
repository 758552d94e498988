"""The function that runs one instance of a coroutine, and the ledger that its guards write to."""

from ....ir import Module
from ....ir.unwinding import LEDGER_FACTOR, ledger_of, resumes_of
from ..function import Function, Unit
from ..platform import HOST
from ..syntax import identifier
from .abis import Switched
from .exceptions import Itanium


def body_symbol(function: Function) -> str:
    """Returns the name of the kernel's coroutine. The kernel's own name goes to its driver."""
    return f"@{identifier(function.name + '.body')}"


def declare_ledger(unit: Unit) -> None:
    """Defines `@clean_up`, which records a value in the word that `@ledger` points at."""
    word = unit.dialect.pointer("i32")
    unit.declare(f"@unrecorded = global i32 0\n@ledger = global {word} null")
    unit.declare(f"""\
define void @clean_up(i32 %value) nounwind {{
  %ledger = load {word}, {unit.dialect.pointer(word)} @ledger
  %old = load i32, {word} %ledger
  %scaled = mul i32 %old, {LEDGER_FACTOR}
  %new = add i32 %scaled, %value
  store i32 %new, {word} %ledger
  ret void
}}""")


def write_driver(
    function: Function, module: Module, abi: Switched, exceptions: Itanium, catches: bool
) -> str:
    """Writes the driver, which has the signature of a kernel on the host.

    It starts the coroutine, resumes it until it is done or has used up the resumes that the module
    allows this instance, and destroys it. It overwrites the stack before each resume and destroy.
    With `catches`, it also records an exception that leaves the coroutine.
    """
    define, emit = function.define, function.emit
    parameters = HOST.parameters(function)
    ask, more, resume, destroy, pad, caught = map(
        function.fresh, ("ask", "more", "resume", "destroy", "pad", "caught")
    )
    unwind = pad if catches else None

    function.start(function.fresh("entry"))
    if catches:
        exceptions.begin()
    abi.prepare(body_symbol(function))
    resumes_left = f"{function.dialect.pointer('i32')} {define('left', 'alloca i32')}"
    _select_ledger(function, module)
    emit(f"store i32 {_allowed_resumes(function, module)}, {resumes_left}")
    child = abi.start(body_symbol(function), parameters, is_kernel=True)
    abi.step(child, unwind, first=True)
    emit(f"br label {ask}")

    function.start(ask)
    emit("call void @dirty_stack()")
    emit(f"br i1 {abi.is_done(child)}, label {destroy}, label {more}")

    function.start(more)
    count = define("resumes", f"load i32, {resumes_left}")
    fewer = define("resumes", f"sub i32 {count}, 1")
    emit(f"store i32 {fewer}, {resumes_left}")
    is_spent = define("spent", f"icmp eq i32 {count}, 0")
    emit(f"br i1 {is_spent}, label {destroy}, label {resume}")

    function.start(resume)
    abi.step(child, unwind)
    emit(f"br label {ask}")

    if catches:
        function.start(pad)
        exceptions.land(catches=True)
        read_thrown = exceptions.catch([caught])
        function.start(caught)
        emit(f"call void @clean_up(i32 {read_thrown()})")
        emit(f"br label {destroy}")

    function.start(destroy)
    abi.destroy(child)
    emit("ret void")
    personality = exceptions.personality() if catches else ""
    head = f"define void @{identifier(function.name)}({', '.join(parameters)}){personality} {{"
    return head + "\n".join([*function.lines, "}"])


def _select_ledger(function: Function, module: Module) -> None:
    """Points `@ledger` at the instance's word of the module's ledger, or else at a spare word."""
    word, ledger = function.dialect.pointer("i32"), ledger_of(module)
    address = function.buffers[ledger.name] if ledger else "@unrecorded"
    function.emit(f"store {word} {address}, {function.dialect.pointer(word)} @ledger")


def _allowed_resumes(function: Function, module: Module) -> str:
    """Looks up how often this instance is resumed before it is destroyed."""
    pointer, schedule = function.dialect.pointer, resumes_of(module)
    table, array = f"@{identifier('schedule.' + function.name)}", f"[{len(schedule)} x i32]"
    function.unit.declare(f"{table} = global {array} [{', '.join(f'i32 {n}' for n in schedule)}]")
    item = function.define("item", f"urem i32 {function.instance}, {len(schedule)}")
    at = function.define(
        "at", f"getelementptr {array}, {pointer(array)} {table}, i32 0, i32 {item}"
    )
    return function.define("resumes", f"load i32, {pointer('i32')} {at}")
