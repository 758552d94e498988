"""C++20, in which a module's events are the language's own: `co_await`, destructors, exceptions.

Events reach the printer as calls to names that no function can have, so it keeps them in order.
Every function that suspends returns a `Task`, and tasks resume each other by symmetric transfer.
"""

from collections.abc import Sequence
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
from .languages import LANGUAGES
from .program import Program
from .scope import ID, STRIDE, Scope
from .syntax import Assign, Body, Invoke, Return, Routine, Statement
from .writer import Writer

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

_OPEN, _CLOSE = "{", "}"
_MOVES_CODE = frozenset(
    {Idiom.NESTED, Idiom.SCOPED, Idiom.FOR, Idiom.TERNARY, Idiom.ONCE}
    | {Idiom.ONCE_ALWAYS, Idiom.ONCE_CONTINUE}
)
"""These could take a statement or a declaration past an event, or end a guard's scope early."""


def emit_cxx(module: ir.Module, entry: str | None = None) -> str:
    """With an `entry`, only what follows `RUNTIME`, so that several can share it."""
    return RUNTIME * (entry is None) + _Program(module, entry).text()


class _Program(Program):
    def __init__(self, module: ir.Module, entry: str | None) -> None:
        self._source, self._coroutines = module, having(module, EventKind.SUSPEND)
        idioms = idioms_of(module.settings) - (
            _MOVES_CODE if unwinds(module) or module.is_coroutine else frozenset()
        )
        settings = tuple(each for each in module.settings if each[0] != DESTROY_AFTER)
        plain = replace(module.with_bodies(_as_calls), settings=settings)
        super().__init__(plain, replace(LANGUAGES[".c"], suffix=".cpp", heading=()), idioms, entry)
        self._functions |= {
            name: name for name in (_OPEN, _CLOSE, *map(_marker, EventKind), "@try")
        }
        tasks = {self._functions[name] for name in self._coroutines - {""}}
        self._writer = self._cxx = _Writer(self._language, self._spell, self._idioms)
        self._cxx.tasks = tasks

    def _routine(self, function: ir.Function) -> tuple[Scope, Routine, set[str]]:
        """A throw may skip the first write of any variable."""
        scope, routine, used = super()._routine(function)
        if unwinds(self._source):
            routine.variables = [(each, True) for each, _ in routine.variables]
        return scope, routine, used

    def _kernel(
        self, kernel: Routine, buffers: list[str], used: set[str], ending: Body
    ) -> list[str]:
        named = dict(zip(self._module.buffers, buffers, strict=True))
        stride = [STRIDE.text] * any(each.role is Role.FRAME for each in named)
        pointers = (
            f"{'const ' * b.role.is_read_only}uint32_t *{name}" for b, name in named.items()
        )
        parameters = ", ".join(["uint32_t id", *pointers, *(f"uint32_t {s}" for s in stride)])
        ledger, schedule = ledger_of(self._module), resumes_of(self._source)
        call = f"{kernel.name}({', '.join([ID.text, *buffers, *stride])})"
        return [
            self._cxx.task(f"static Task<void> {kernel.name}({parameters})", kernel),
            f'extern "C" void {self._entry}({parameters}) {{\n'
            f"    static const uint32_t resumes[] = {{{', '.join(f'{n}u' for n in schedule)}}};\n"
            f"    ledger = {named[ledger] if ledger else '&unrecorded'};\n"
            f"    drive({call}, resumes[id % {len(schedule)}]);\n}}",
        ]


class _Writer(Writer):
    tasks: set[str]
    _in_task = False
    _guards = count(1)

    def function(self, routine: Routine, more: Sequence[str] = ()) -> str:
        self._guards = count(1)
        if routine.name not in self.tasks:
            return super().function(routine, more)
        outs = (self.parameter(each, self._language.out[0]) for each in routine.outs)
        parameters = ", ".join([*map(self.parameter, routine.parameters), *outs])
        gives = self._spell.type(routine.gives) if routine.gives else "void"
        return self.task(f"static Task<{gives}> {routine.name}({parameters})", routine)

    def task(self, head: str, routine: Routine) -> str:
        self._in_task, self._guards = True, count(1)
        routine.body += [Return()] * (routine.gives is None)
        text, self._in_task = self.definition(head, routine), False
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
                    out.close(f" catch (uint32_t thrown) {{ {self._spell(target)} = thrown; }}")
                case _:
                    yield super()._body([each])

    def _simple(self, statement: Statement) -> str:
        spell = self._spell
        match statement:
            case Return():
                return "co_" * self._in_task + super()._simple(statement)
            case Assign(_, Invoke("@guard", (ir.Const(_, value),))):
                name = f"guard{next(self._guards)}"
                return f"static const uint32_t {name}_of = {value}u; Guard {name}({name}_of);"
            case Assign(_, Invoke("@guard", (value,))):
                return f"Guard guard{next(self._guards)}({spell(value)});"
            case Assign(_, Invoke("@throw", (condition, value))):
                return f"if ({spell(condition)}) throw {spell(value)};"
            case Assign(target, Invoke(callee) as call) if callee in (*self.tasks, "@suspend"):
                awaited = spell(call) if callee in self.tasks else "Pause()"
                return f"{f'{spell(target)} = ' if target else ''}co_await {awaited};"
        return super()._simple(statement)


def _marker(kind: EventKind) -> str:
    return f"@{kind}"


def _as_calls(body: ir.Module) -> ir.Module:
    types = {each.name: each.type for each in body.variables}
    lasts = entry_runs_once(body)
    blocks = (_block(block, types, lasts and block is body.blocks[0]) for block in body.blocks)
    return replace(body, blocks=tuple(blocks))


def _block(block: ir.Block, types: dict[str, Type], guards_last: bool) -> ir.Block:
    code: list[ir.Instruction | None] = []
    opened: list[tuple[int, ir.Call]] = []  # where each scope starts, and what closes it
    for step in block.instructions:
        if not isinstance(step, ir.Event):
            code.append(step)
            continue
        call = ir.Call(step.results, _marker(step.kind), step.operands)
        match step.kind:
            case EventKind.GUARD:
                opened.append((len(code), ir.Call((), _CLOSE)))
                code += (ir.Call((), _OPEN), call)
            case EventKind.CATCH:
                opened.append((len(code), call))
                code.append(ir.Call((), "@try"))
            case EventKind.END:
                code += [opened.pop()[1]] if opened else []
            case EventKind.SUSPEND:  # the 1 stays if it is destroyed
                (result,) = step.results
                code += (ir.Compute(result, Op.COPY, (ir.Const(types[result], 1),)), call)
            case EventKind.THROW:
                code.append(call)
    while guards_last and opened and opened[0][1].callee == _CLOSE:
        code[opened.pop(0)[0]] = None
    code += (closing for _, closing in reversed(opened))
    if isinstance(end := block.terminator, ir.Suspend):
        code.append(ir.Call((), _marker(EventKind.SUSPEND)))
        end = ir.Jump(end.target)
    return replace(block, instructions=tuple(filter(None, code)), terminator=end)
