"""Makes a plain module of one with events: only branches, and suspends in the kernel.

Each function with an event is inlined, so an awaited coroutine's frame is part of the kernel's.
The instance counts its own resumes, and takes the path of its clean-ups when they are spent.
"""

from collections.abc import Sequence

from ..ir import (
    Branch,
    Call,
    Compute,
    EventKind,
    Instruction,
    Jump,
    Load,
    Module,
    Op,
    Operand,
    Return,
    Store,
    Suspend,
    Type,
    u32,
)
from ..ir.calls import without_uncalled
from ..ir.inlining import Inliner
from ..ir.unwinding import (
    DESTROY_AFTER,
    LEDGER_FACTOR,
    NEVER_DESTROYED,
    having,
    ledger_of,
    resumes_of,
    unwinds,
)
from ..ir.values import copies
from ..passes import STANDARD, Passes
from .paths import Cause, Paths, Scope


def flattened(module: Module, passes: Passes = STANDARD) -> Module:
    """Returns a module with the same effects and no events. One that has none is returned
    as it is."""
    return passes[Flattener](module).run() if unwinds(module) else module


class Flattener(Paths):
    """The pass that writes each event as plain instructions and branches."""

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._module, self._ledger, self._resumes = module, ledger_of(module), resumes_of(module)
        names = having(module, *EventKind)
        self._inlined = {each.name: each for each in module.functions if each.name in names}
        self._inliners: dict[str, Inliner] = {}
        self._is_destroyed = set(self._resumes) != {NEVER_DESTROYED}
        self._left, self.thrown, self._word, self._value = (
            self.variable(stem, Type.U32) for stem in ("resumes", "thrown", "word", "value")
        )
        self._flag = self.variable("flag", Type.BOOL)

    def run(self) -> Module:
        module = self._module
        if self._is_destroyed:
            self.start(self.labels.fresh("schedule"))
            self._read_schedule()
            self.end(Jump(module.entry))
        self.write(module, Scope(None), self.end)
        settings = tuple(each for each in module.settings if each[0] != DESTROY_AFTER)
        functions = tuple(each for each in module.functions if each.name not in self._inlined)
        flat = Module(self.blocks(), tuple(self.variables), module.buffers, settings, functions)
        return without_uncalled(flat)

    def cleans_up(self, scope: Scope, cause: Cause) -> bool:
        """Returns whether unwinding for this cause runs this guard, as it always does."""
        return True

    def caught(self, scope: Scope) -> list[Instruction]:
        """Returns the code on the way from a throw to the end of its `catch`."""
        assert scope.event
        return copies(scope.event.results, [self.thrown])

    def suspend(self, results: Sequence[str], hint: Operand | None, scope: Scope) -> None:
        flag, left, resumed = self._flag, self._left, self.labels.fresh("resumed")
        self.end(Suspend(resumed, hint), resumed)
        is_spent = (left, u32(0)) if self._is_destroyed else (u32(1), u32(0))
        self.code.append(Compute(flag, Op.EQ, is_spent))
        self.code += [Compute(name, Op.CAST, (flag,)) for name in results]
        if self._is_destroyed:
            self.code.append(Compute(left, Op.SUB, (left, u32(1))))
            self._leave_if(flag, self.path(scope, Cause.DESTROY))

    def throw(self, condition: Operand, value: Operand, scope: Scope) -> None:
        copy = Compute(self.thrown, Op.COPY, (value,))
        target = self.aside(self.labels.fresh("throw"), [copy], Jump(self.path(scope, Cause.THROW)))
        self._leave_if(condition, target)

    def call(self, call: Call, scope: Scope) -> None:
        function = self._inlined.get(call.callee)
        if function is None:
            self.code.append(call)
            return
        if function.name not in self._inliners:
            self._inliners[function.name] = Inliner(function, self.names, self.labels)
            self.variables += self._inliners[function.name].variables
        inliner, rest = self._inliners[function.name], self.labels.fresh("returned")
        copy = inliner.copy_body()

        def leave(end: Return) -> None:
            self.code += inliner.pass_results(call, end)
            self.end(Jump(rest))

        self.code += inliner.pass_arguments(call)
        self.end(Jump(copy.entry))
        self.write(copy, scope, leave)
        self.start(rest)

    def clean_up(self, value: Operand) -> list[Instruction]:
        if self._ledger is None:
            return []
        word, ledger = self._word, self._ledger.name
        return [
            Compute(self._value, Op.CAST, (value,)),
            Load(word, ledger, u32(0)),
            Compute(word, Op.MUL, (word, u32(LEDGER_FACTOR))),
            Compute(word, Op.ADD, (word, self._value)),
            Store(ledger, u32(0), word),
        ]

    def unwind(self, label: str, scope: Scope, cause: Cause, onward: str) -> None:
        if scope.event is None:
            self.aside(label, self.clean_up(self.thrown) if cause is Cause.THROW else [], Return())
        elif scope.catches:
            self.aside(label, self.caught(scope), Jump(scope.after))
        else:
            code = self.clean_up(*scope.event.operands) if self.cleans_up(scope, cause) else []
            self.aside(label, code, Jump(onward))

    def _leave_if(self, condition: Operand, target: str) -> None:
        """Ends the block with a branch to `target`, and goes on in a new block for the
        other edge."""
        rest = self.labels.fresh("on")
        self.end(Branch(condition, target, rest), rest)

    def _read_schedule(self) -> None:
        """Writes code that looks up how often this instance is resumed."""
        word, flag, left, (first, *others) = self._word, self._flag, self._left, self._resumes
        self.code += [
            Compute(left, Op.COPY, (u32(first),)),
            Compute(word, Op.ID),
            Compute(word, Op.REM, (word, u32(len(self._resumes)))),
        ]
        for k, count in enumerate(others, 1):
            self.code.append(Compute(flag, Op.EQ, (word, u32(k))))
            self.code.append(Compute(left, Op.SELECT, (flag, u32(count), left)))
