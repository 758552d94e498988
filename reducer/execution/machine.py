"""Runs a function of a module on one set of inputs."""

from collections.abc import Callable, Sequence, Set
from functools import cached_property

from ..formats.llvm.syntax import unmask
from ..formats.ssa.model import Function, Program
from ..meaning.given import GivenInput
from ..meaning.runs import End as End
from ..outline import Ending
from . import calls, coroutines, lanes
from .inputs import Inputs
from .launch import draw_launch, is_for_a_gpu
from .module import LoadedModule
from .races import ReadId, SharedMemory
from .state import Activation, Paused, RunState
from .steps import MACHINE, BlockTranslator, Steps
from .values import (
    OPEN,
    Exited,
    OutOfSteps,
    Redrawn,
    UndefinedBehaviour,
    Unsupported,
    Unsure,
    Value,
    number,
)
from .workgroup import Workgroup

_DEEPEST = 100
"""The deepest nesting of calls. Each takes up to eight of Python's 1,000 frames."""
_MOST_RESTARTS, _MOST_WASTED_STEPS = 24, 40_000
"""A run's inputs are adapted only so often, and until so many steps have been thrown away."""
_STEPS_FOR_A_CALL = 12
"""A call, with its checks and its locals, takes about as long as so many other instructions."""
_MOST_WAYS = 8
"""The most ways through branches on open values that are followed: all those of three."""
# The reader checks neither types nor dominance, so invalid IR shows as one of these.
INVALID_IR = (TypeError, ValueError, LookupError, AttributeError, ArithmeticError, RecursionError)


class Executable:
    """A module, with the blocks that runs have reached so far."""

    def __init__(self, program: Program, layout: str) -> None:
        self.module = LoadedModule(program, layout)
        self.translator = BlockTranslator(self.module)
        self.blocks: dict[str, dict[str, Steps]] = {name: {} for name in self.module.functions}

    @cached_property
    def needs_a_workgroup(self) -> bool:
        """Whether the module has an operation at which the threads of a GPU meet."""
        return is_for_a_gpu(self.module) and any(map(lanes.MEETS.match, self.module.callees))

    def run(self, entry: str, inputs: Inputs, limit: int, trips: int = 0) -> "Machine":
        """Runs a function for at most `limit` steps, and returns the machine as it ended.

        With `trips`, only a run that enters one block so often is taken not to end. The first run
        on some inputs is that of the source, and adapts them.
        """
        if inputs.is_settled:
            machine = self._attempt(entry, Machine(self, inputs, limit, trips))
            if not machine.racing_reads:
                return machine
            return self._attempt(entry, Machine(self, inputs, limit, trips, machine.racing_reads))
        inputs.begin(self.module.promises_about_inputs(entry))
        restarts = wasted = 0
        while True:
            if self.needs_a_workgroup:
                inputs.launch = draw_launch(self.module, entry, inputs.seed)
            machine = Machine(self, inputs, limit, trips)
            try:
                self._attempt(entry, machine)
                break
            except Redrawn:
                inputs.restart()
            restarts, wasted = restarts + 1, wasted + machine.steps
            if restarts >= _MOST_RESTARTS or wasted > _MOST_WASTED_STEPS:
                inputs.stop_adapting()
        inputs.settle()
        machine.steps += wasted
        if machine.race:
            machine.end, machine.cause = End.UNDEFINED, machine.race
        elif machine.open_branch and self._freezes:
            return self._each_way(entry, inputs, limit) or machine
        return machine

    @cached_property
    def _freezes(self) -> bool:
        return any(s.op == "freeze" for f in self.module.functions.values() for s in f.steps())

    def _each_way(self, entry: str, inputs: Inputs, limit: int) -> "Machine | None":
        """Follows each way that the branches on open values may take. Returns one of the runs if
        all of them return, which shows that the module is defined."""
        pending: list[list[int]] = [[]]
        steps = 0
        for _ in range(_MOST_WAYS):
            machine = Machine(self, inputs, limit, 0)
            machine.choices = pending.pop()
            made = len(machine.choices)
            if self._attempt(entry, machine).end is not End.RETURNED or machine.race:
                return None
            steps += machine.steps
            for place, count in enumerate(machine.ways[made:], made):
                pending += ([*machine.choices[:place], way] for way in range(1, count))
            if not pending:
                machine.steps = steps
                return machine
        return None

    def _attempt(self, entry: str, machine: "Machine") -> "Machine":
        try:
            for constructor in self.module.constructors():
                machine.execute(self.module.functions[constructor.region.name], ())
            machine.start(calls.entry_call(machine, entry))
        except Paused:
            machine.end, machine.cause = End.UNSURE, "suspends in what is no coroutine"
        except Exited as error:
            machine.end, machine.cause = End.EXITED, f"calls {error}"
        except UndefinedBehaviour as error:
            machine.end, machine.cause = End.UNDEFINED, unmask(str(error))
        except OutOfSteps:
            machine.end, machine.cause = machine.out_of_steps()
        except Unsure as error:
            machine.end = End.UNSUPPORTED if isinstance(error, Unsupported) else End.UNSURE
            machine.cause = unmask(str(error))
        except INVALID_IR as error:
            machine.end = End.UNSURE
            machine.cause = f"seems to be invalid IR ({type(error).__name__}: {unmask(str(error))})"
        return machine


class _Frame(dict[str, Value]):
    """The values of one call. A constant is copied in when it is first used."""

    constants: dict[str, Value]

    def __missing__(self, key: str) -> Value:
        self[key] = value = self.constants[key]
        return value


class Machine(RunState):
    """Executes blocks and, once the run has ended, holds its outcome."""

    def __init__(
        self,
        executable: Executable,
        inputs: Inputs,
        limit: int,
        trips: int,
        poisoned: Set[ReadId] = frozenset(),
    ) -> None:
        super().__init__(executable.module, inputs, limit)
        self.end, self.cause = End.RETURNED, ""
        self.racing_reads: Set[ReadId] = frozenset()
        self._executable, self._trips, self._poisoned = executable, trips, poisoned
        self._loops_on = False
        self.stopped_at: tuple[Function, str] | None = None
        """The function in which the run stopped early, and the value that it was computing."""
        self.open_branch = ""
        """Where the run first branched on an open value."""
        self.choices: list[int] | None = None
        self.ways: list[int] = []
        """Which way each such branch is to take, if they are followed, and how many ways it had."""

    @property
    def given(self) -> GivenInput:
        return self.inputs.given

    def start(self, call: Callable[[], Value]) -> None:
        """Makes the call of the entry, in one thread or in each of a workgroup."""
        launch = self.inputs.launch
        if launch is None:
            self.value = call()
            coroutines.drive(self, self.value)
            return
        self.inputs.are_none = False
        self.inputs.read["the workgroup's size"] = self.module.types["i32"], launch.threads
        self.memory = memory = SharedMemory(self.inputs, launch.threads, self._poisoned)
        try:
            self.value, *self.other_values = Workgroup(self, memory, launch, call).run()
        finally:
            self.race, self.racing_reads = memory.race, memory.racing_reads

    def out_of_steps(self) -> tuple[End, str]:
        """Says how a run has ended that was stopped for its length."""
        if self._loops_on:
            return End.RUNNING, f"is still running after {self.steps:,} steps"
        end = End.UNSURE if self._trips else End.RUNNING
        return end, f"is still running after {self._limit:,} steps"

    def execute(self, function: Function, arguments: Sequence[Value]) -> Value:
        if len(self.active) >= _DEEPEST:
            raise Unsure(f"nests calls more than {_DEEPEST} deep")
        translator, blocks = self._executable.translator, self._executable.blocks[function.name]
        if self.resuming:
            call = self.resuming.pop()
            block = blocks[call.label]
            label, body = call.label, block.body[call.position :]
        else:
            call, label, body = self._activation(function, arguments), function.entry, None
        frame, visits, source, trips = call.values, call.visits, "", self._trips or self._limit
        self.active.append(call)
        result = ""
        try:
            while True:
                if body is None:
                    visits[label] = count = visits.get(label, 0) + 1
                    block = blocks.get(label) or translator.block(function, label)
                    blocks[label], body = block, block.body
                    self.steps += len(body) + len(block.phis) // 8 + 1  # phis are quick
                    if self.steps > self._limit or count > trips:
                        self._loops_on = count > trips
                        raise OutOfSteps
                    if block.phis:
                        fetch = block.arrivals.get(source) or translator.arrival(block, source)
                        frame.update(zip(block.results, fetch(frame), strict=True))
                for result, run, fetch in body:
                    frame[result] = run(*fetch(frame))
                source, ending, body = label, block.ending, None
                if ending is Ending.JUMP:
                    label = block.targets[0]
                elif ending is Ending.BRANCH:
                    if type(condition := frame[block.operand]) is int:
                        label = block.targets[0] if condition else block.targets[1]
                    else:
                        label = self._open_way(condition, block, f"%{label} of {function.name}")
                elif ending is Ending.SWITCH:
                    if type(selector := frame[block.operand]) is int:
                        if selector not in block.cases:
                            self.inputs.steer(selector, block.cases)
                        label = block.cases.get(selector, block.targets[0])
                    else:
                        label = self._open_way(selector, block, f"%{label} of {function.name}")
                elif ending is Ending.RETURN:
                    self.unwind(call.height)
                    return frame[block.operand] if block.operand else None
                elif ending is Ending.UNREACHABLE:
                    raise UndefinedBehaviour("reaches `unreachable`")
                else:  # an invoke, since nothing throws
                    label = block.targets[0]
        except Paused as pause:
            # Each step has a `fetch` of its own, so the loop above need not count its steps.
            call.label, call.position = label, [step[2] for step in block.body].index(fetch)
            pause.calls.append(call)
            raise
        except coroutines.Ended:
            raise
        except Exception:
            if not self.place:
                self.place = f"%{label} of {unmask(function.name)}"
                self.stopped_at = function, "" if body is None else result
            raise
        finally:
            self.active.pop()
            self.entered.update([(function.title, each) for each in visits])

    def _open_way(self, value: Value, block: Steps, place: str) -> str:
        """Returns where a branch or a switch on what is no plain number goes, or raises."""
        if value is OPEN:
            self.open_branch = self.open_branch or unmask(place)
        if value is not OPEN or self.choices is None:
            number(value, "branches on" if block.ending is Ending.BRANCH else "switches on")
        assert self.choices is not None, "`number` has raised"
        self.ways.append(len(block.targets))
        if len(self.ways) > len(self.choices):
            self.choices.append(0)
        return block.targets[self.choices[len(self.ways) - 1]]

    def _activation(self, function: Function, arguments: Sequence[Value]) -> Activation:
        self.invocations += 1
        self.steps += _STEPS_FOR_A_CALL
        frame = _Frame(zip([s.result or "" for s in function.parameters], arguments, strict=False))
        frame.constants, frame[MACHINE] = self._executable.translator.constants, self
        return Activation(function, frame, len(self.stack))
