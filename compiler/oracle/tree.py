"""Executes a tree by its nesting alone, never by labels, so that translation is checked too."""

from collections.abc import Container, Iterator, Mapping, Sequence

from ..ast.translation import translate
from ..ast.tree import Body, Break, Continue, If, Loop, Statement, StraightLine, Switch, walk
from ..ir import Module, Return, Unreachable, place
from ..passes import STANDARD, Passes
from .interpreter import Executor, Interpreter
from .machine import Callee, Code, State, Status, Stopped


class AstInterpreter(Interpreter):
    """Interprets the tree of a module, which must be structured."""

    def __init__(
        self, module: Module, counted: Container[str] | None = None, passes: Passes = STANDARD
    ) -> None:
        self._passes = passes
        super().__init__(module, counted)

    def _executor(
        self, name: str, body: Module, callees: Mapping[str, Callee], counted: Container[str] | None
    ) -> Executor:
        return _Tree(name, body, translate(body, True, self._passes), callees, counted)


class _Tree(Executor):
    def __init__(
        self,
        name: str,
        body: Module,
        tree: Body,
        callees: Mapping[str, Callee],
        counted: Container[str] | None,
    ) -> None:
        super().__init__(body, callees)
        machine, self._body = self.machine, tree
        self._code: dict[StraightLine, tuple[str, Code, bool]] = {}
        self._registers: dict[If | Switch, int] = {}
        self._arms: dict[Switch, tuple[dict[int, Body], Body]] = {}
        self._results: dict[Return, list[int]] = {}
        for event in walk(self._body):
            match event:
                case StraightLine(label, instructions):
                    where = place(name, label)
                    burns = counted is None or where in counted
                    self._code[event] = (where, machine.decode(instructions), burns)
                case Return(values):
                    self._results[event] = [machine.register(value) for value in values]
                case If(condition):
                    self._registers[event] = machine.register(condition)
                case Switch(selector, arms):
                    self._registers[event] = machine.register(selector)
                    cases = {value: arm.body for arm in arms for value in arm.values}
                    self._arms[event] = (cases, next(arm.body for arm in arms if arm.is_default))

    def execute(self, state: State) -> Sequence[int]:
        path, fuel = state.trail.path, state.trail.fuel
        # The open bodies, each with the loop or switch that it belongs to, if it is not an if's.
        stack: list[tuple[Iterator[Statement], Statement | None]] = [(iter(self._body), None)]
        idle = 0  # blocks since the last that burnt fuel; see `Walk.execute`
        while stack:
            statement = next(stack[-1][0], None)
            match statement:
                case StraightLine():
                    where, code, burns = self._code[statement]
                    if burns and len(path) < fuel:
                        path.append(where)
                        idle = 0
                    else:
                        idle += 1
                        if burns or idle > 2 * len(self._code):
                            raise Stopped(Status.OUT_OF_FUEL)
                    state.execute(code)
                case If():
                    holds = state.observe(self._registers[statement], "a condition")
                    stack.append((iter(statement.then if holds else statement.otherwise), None))
                case None:
                    _, owner = stack.pop()
                    if isinstance(owner, Loop):
                        stack.append((iter(owner.body), owner))
                case Loop():
                    stack.append((iter(statement.body), statement))
                case Switch():
                    cases, default = self._arms[statement]
                    value = state.observe(self._registers[statement], "a condition")
                    stack.append((iter(cases.get(value, default)), statement))
                case Break():
                    while stack.pop()[1] is None:
                        pass
                case Continue():
                    _, loop = stack.pop()
                    while not isinstance(loop, Loop):
                        _, loop = stack.pop()
                    stack.append((iter(loop.body), loop))
                case Return():
                    return self._results[statement]
                case Unreachable():
                    break
        raise Stopped(Status.UNREACHABLE)
