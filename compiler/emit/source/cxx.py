"""Writes C++20, with a module's events as `co_await`, destructors and exceptions.

Events reach the printer as calls to names that no function can have, so it keeps them in order.
Every function that suspends returns a `Task`, and tasks resume each other by symmetric transfer.
"""

from collections.abc import Container, Sequence
from dataclasses import replace
from itertools import count

from ... import ir
from ...analysis.recursion import Call
from ...ir import EventKind, Op, Role, Type
from ...ir.unwinding import (
    DESTROY_AFTER,
    LEDGER_FACTOR,
    entry_runs_once,
    having,
    ledger_of,
    resumes_of,
    unwinds,
)
from ...recipe import Idiom, idioms_of
from .expressions import ExpressionWriter
from .languages import LANGUAGES, Language
from .program import Program, Translated
from .syntax import Assign, Body, Invoke, Return, Routine, Statement
from .translation import ID, STRIDE
from .writer import StatementWriter

RUNTIME = f"""\
#include <coroutine>
#include <exception>
#include <stdint.h>
#include <utility>

#if __has_cpp_attribute(clang::coro_await_elidable)
#define ELIDABLE [[clang::coro_await_elidable]]
#else
#define ELIDABLE
#endif

static uint32_t unrecorded, *ledger;
static std::coroutine_handle<> innermost;

static void record(uint32_t value) {{ *ledger = *ledger * {LEDGER_FACTOR}u + value; }}

template <class T> struct Guard {{
    const T &value;
    explicit Guard(const T &value) : value(value) {{}}
    ~Guard() {{ record(value); }}
}};

struct Pause : std::suspend_always {{
    void await_suspend(std::coroutine_handle<> self) {{ innermost = self; }}
    uint8_t await_resume() {{ return 0; }}
}};

template <class T> struct Result {{
    T value;
    void return_value(T given) {{ value = given; }}
    T take() {{ return value; }}
}};
template <> struct Result<void> {{
    void return_void() {{}}
    void take() {{}}
}};

template <class T> struct ELIDABLE Task {{
    struct promise_type;
    using Handle = std::coroutine_handle<promise_type>;
    struct Leave : std::suspend_always {{
        std::coroutine_handle<> await_suspend(Handle self) noexcept {{
            return self.promise().parent;
        }}
    }};
    struct promise_type : Result<T> {{
        std::coroutine_handle<> parent = std::noop_coroutine();
        std::exception_ptr thrown;
        promise_type() {{}}
        Task get_return_object() {{ return Task(Handle::from_promise(*this)); }}
        std::suspend_always initial_suspend() {{ return {{}}; }}
        Leave final_suspend() noexcept {{ return {{}}; }}
        void unhandled_exception() {{ thrown = std::current_exception(); }}
    }};
    Handle handle;
    explicit Task(Handle handle) : handle(handle) {{}}
    Task(Task &&other) : handle(std::exchange(other.handle, nullptr)) {{}}
    ~Task() {{ if (handle) handle.destroy(); }}
    bool await_ready() {{ return false; }}
    Handle await_suspend(std::coroutine_handle<> parent) {{
        handle.promise().parent = parent;
        return handle;
    }}
    T await_resume() {{
        if (handle.promise().thrown) std::rethrow_exception(handle.promise().thrown);
        return handle.promise().take();
    }}
}};

static void drive(Task<void> task, uint32_t resumes) {{
    task.handle.resume();
    while (!task.handle.done() && resumes--) innermost.resume();
    try {{
        task.await_resume();
    }} catch (uint32_t thrown) {{
        record(thrown);
    }}
}}

"""

# The names of the calls that stand for events, and for the starts and ends of their scopes.
_OPEN, _CLOSE, _TRY = "{", "}", "@try"
_MARKERS = {kind: f"@{kind}" for kind in EventKind}

_MOVES_CODE = frozenset(
    {Idiom.NESTED, Idiom.SCOPED, Idiom.FOR, Idiom.TERNARY, Idiom.ONCE}
    | {Idiom.ONCE_ALWAYS, Idiom.ONCE_CONTINUE}
)
"""These could take a statement or a declaration past an event, or end a guard's scope early."""


def emit_cxx(module: ir.Module, entry: str | None = None) -> str:
    """Returns a module as C++.

    An `entry` renames the kernel, and leaves `RUNTIME` out, so that several texts can share it.
    """
    text = _CxxProgram(module, entry).text()
    return RUNTIME + text if entry is None else text


class _CxxProgram(Program):
    """Writes a module as C is written, but with a kernel that is a `Task`."""

    def __init__(self, module: ir.Module, entry: str | None) -> None:
        self._with_events = module
        idioms = idioms_of(module.settings)
        if unwinds(module) or module.is_coroutine:
            idioms -= _MOVES_CODE
        # With no event and no `destroy-after` left, `Program` has nothing to flatten.
        settings = tuple((key, value) for key, value in module.settings if key != DESTROY_AFTER)
        plain = replace(module.with_bodies(_events_as_calls), settings=settings)
        super().__init__(plain, replace(LANGUAGES[".c"], suffix=".cpp", heading=()), idioms, entry)
        self._function_names |= {name: name for name in (_OPEN, _CLOSE, _TRY, *_MARKERS.values())}
        coroutines = having(module, EventKind.SUSPEND)
        tasks = {self._function_names[f.name] for f in module.functions if f.name in coroutines}
        self._writer = self._cxx = _CxxWriter(
            self._language, self._expressions, self._idioms, tasks
        )

    def _translate(self, function: ir.Function) -> Translated:
        """Also starts every variable as zero, if a throw may skip its first write."""
        translated = super()._translate(function)
        if unwinds(self._with_events):
            routine = translated.routine
            routine.variables = [(variable, True) for variable, _ in routine.variables]
        return translated

    def _kernel(
        self, kernel: Routine, buffers: list[str], used: set[str], ending: Body
    ) -> list[str]:
        """Returns the kernel as a task, and an entry point that drives it by its schedule."""
        named = dict(zip(self._module.buffers, buffers, strict=True))
        arguments = [ID.text, *buffers]
        declared = [self._writer.parameter(ID)]
        declared += [
            self._pointer(name, buffer.role.is_read_only) for buffer, name in named.items()
        ]
        if any(buffer.role is Role.FRAME for buffer in named):
            arguments.append(STRIDE.text)
            declared.append(self._writer.parameter(STRIDE))
        parameters = ", ".join(declared)
        ledger, schedule = ledger_of(self._module), resumes_of(self._with_events)
        return [
            self._cxx.task(f"static Task<void> {kernel.name}({parameters})", kernel),
            f'extern "C" void {self._entry}({parameters}) {{\n'
            f"    static const uint32_t resumes[] = {{{', '.join(f'{n}u' for n in schedule)}}};\n"
            f"    ledger = {named[ledger] if ledger else '&unrecorded'};\n"
            f"    drive({kernel.name}({', '.join(arguments)}), resumes[id % {len(schedule)}]);\n}}",
        ]


class _CxxWriter(StatementWriter):
    """Writes the calls that stand for events as C++ has them."""

    def __init__(
        self,
        language: Language,
        expression: ExpressionWriter,
        idioms: Container[Idiom],
        tasks: set[str],
    ) -> None:
        """`tasks` are the identifiers of the functions that suspend."""
        super().__init__(language, expression, idioms)
        self._tasks = tasks
        self._in_task = False
        self._guards = count(1)

    def function(self, routine: Routine, extra_parameters: Sequence[str] = ()) -> str:
        self._guards = count(1)
        if routine.name not in self._tasks:
            return super().function(routine, extra_parameters)
        parameters = ", ".join(self._parameters(routine))
        result = self._expression.type(routine.result) if routine.result else "void"
        return self.task(f"static Task<{result}> {routine.name}({parameters})", routine)

    def task(self, head: str, routine: Routine) -> str:
        """Returns the definition of a coroutine."""
        self._in_task, self._guards = True, count(1)
        if routine.result is None:  # a `co_return` makes it a coroutine even if it awaits nothing
            routine.body.append(Return())
        text = self.definition(head, routine)
        self._in_task = False
        return text

    def _body(self, body: Body) -> Call[None]:
        out = self._out
        for each in body:
            match each:
                case Assign(_, Invoke("{")):
                    out.line("{")
                    out.indent(1)
                case Assign(_, Invoke("@try")):
                    out.open("try")
                case Assign(_, Invoke("}")):
                    out.close()
                case Assign(target, Invoke("@catch")) if target:
                    out.close(
                        f" catch (uint32_t thrown) {{ {self._expression(target)} = thrown; }}"
                    )
                case _:
                    yield super()._body([each])

    def _simple(self, statement: Statement) -> str:
        expression = self._expression
        match statement:
            case Return() if self._in_task:
                return "co_" + super()._simple(statement)
            case Assign(_, Invoke("@guard", (ir.Const(_, value),))):
                # A guard holds a reference, so a literal needs an object that outlives it.
                name = f"guard{next(self._guards)}"
                return f"static const uint32_t {name}_of = {value}u; Guard {name}({name}_of);"
            case Assign(_, Invoke("@guard", (value,))):
                return f"Guard guard{next(self._guards)}({expression(value)});"
            case Assign(_, Invoke("@throw", (condition, value))):
                return f"if ({expression(condition)}) throw {expression(value)};"
            case Assign(target, Invoke(callee) as call) if callee in (*self._tasks, "@suspend"):
                awaited = expression(call) if callee in self._tasks else "Pause()"
                if target is None:
                    return f"co_await {awaited};"
                return f"{expression(target)} = co_await {awaited};"
        return super()._simple(statement)


def _events_as_calls(body: ir.Module) -> ir.Module:
    """Replaces each event and each `Suspend` of a body with calls, which the printer keeps."""
    types = {variable.name: variable.type for variable in body.variables}
    entry, *others = body.blocks
    blocks = [_block(entry, types, guards_outlast_it=entry_runs_once(body))]
    blocks += [_block(block, types, guards_outlast_it=False) for block in others]
    return replace(body, blocks=tuple(blocks))


def _block(block: ir.Block, types: dict[str, Type], guards_outlast_it: bool) -> ir.Block:
    """Rewrites one block. Its scopes end with it, unless its outer guards last until the return."""
    code: list[ir.Instruction | None] = []
    opened: list[tuple[int, ir.Call]] = []  # where each open scope starts, and what closes it
    for step in block.instructions:
        if not isinstance(step, ir.Event):
            code.append(step)
            continue
        call = ir.Call(step.results, _MARKERS[step.kind], step.operands)
        match step.kind:
            case EventKind.GUARD:
                opened.append((len(code), ir.Call((), _CLOSE)))
                code += (ir.Call((), _OPEN), call)
            case EventKind.CATCH:
                opened.append((len(code), call))
                code.append(ir.Call((), _TRY))
            case EventKind.END if opened:
                _, closing = opened.pop()
                code.append(closing)
            case EventKind.SUSPEND:  # the result stays 1 if the coroutine is destroyed here
                (result,) = step.results
                code += (ir.Compute(result, Op.COPY, (ir.Const(types[result], 1),)), call)
            case EventKind.THROW:
                code.append(call)
    if guards_outlast_it:  # so those outside every catch get no braces
        while opened and opened[0][1].callee == _CLOSE:
            start, _ = opened.pop(0)
            code[start] = None
    code += (closing for _, closing in reversed(opened))
    end = block.terminator
    if isinstance(end, ir.Suspend):
        code.append(ir.Call((), _MARKERS[EventKind.SUSPEND]))
        end = ir.Jump(end.target)
    instructions = tuple(step for step in code if step is not None)
    return replace(block, instructions=instructions, terminator=end)
