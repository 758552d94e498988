"""Executes a tree by its nesting alone, never by labels, so that translation is checked too."""

from collections.abc import Container, Iterator

from ..interpreter import DEFAULT_FUEL, Status, Trace
from ..ir import Module, Return, Unreachable
from ..machine import Code, Machine, PoisonObserved, State
from ..memory import initial_memory
from .tree import Body, Break, Continue, If, Loop, Run, Statement, Switch, walk


class AstInterpreter:
    def __init__(self, module: Module, body: Body, counted: Container[str] | None = None) -> None:
        """Fuel and `counted` mean what they do to the graph interpreter."""
        self._module, self._body = module, body
        self._machine = machine = Machine(module)
        self._code: dict[Run, tuple[Code, bool]] = {}
        self._registers: dict[If | Switch, int] = {}
        self._arms: dict[Switch, tuple[dict[int, Body], Body]] = {}
        for event in walk(body):
            match event:
                case Run(label, instructions):
                    burns = counted is None or label in counted
                    self._code[event] = (machine.decode(instructions), burns)
                case If(condition):
                    self._registers[event] = machine.register(condition)
                case Switch(selector, arms):
                    self._registers[event] = machine.register(selector)
                    cases = {value: arm.body for arm in arms for value in arm.values}
                    self._arms[event] = (cases, next(arm.body for arm in arms if arm.is_default))

    def run(self, instance: int, seed: int = 0, fuel: int = DEFAULT_FUEL) -> Trace:
        memory = initial_memory(self._module, instance, seed)
        state = self._machine.start(instance, memory)
        path: list[str] = []
        try:
            return Trace(self._execute(state, path, fuel), state.effects, path, memory)
        except PoisonObserved as use:
            return Trace(Status.UNDEFINED, state.effects, path, memory, str(use))

    def _execute(self, state: State, path: list[str], fuel: int) -> Status:
        # The open bodies, each with the statement that it belongs to.
        stack: list[tuple[Iterator[Statement], Statement | None]] = [(iter(self._body), None)]
        idle = 0
        while stack:
            match statement := next(stack[-1][0], None):
                case Run():
                    code, burns = self._code[statement]
                    if burns and len(path) < fuel:
                        path.append(statement.label)
                        idle = 0
                    elif burns or (idle := idle + 1) > 2 * len(self._code):
                        return Status.OUT_OF_FUEL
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
                    while not isinstance(loop := stack.pop()[1], Loop):
                        pass
                    stack.append((iter(loop.body), loop))
                case Return():
                    return Status.RETURNED
                case Unreachable():
                    break
        return Status.UNREACHABLE
