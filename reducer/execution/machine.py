"""Runs a function of a module on one set of inputs."""

from collections.abc import Sequence
from enum import Enum

from ..formats.llvm.syntax import unmask
from ..formats.ssa.model import Function, Program
from ..outline import Ending
from . import calls
from .inputs import Inputs
from .module import LoadedModule
from .state import RunState
from .steps import MACHINE, BlockTranslator, Steps
from .values import (
    Exited,
    OutOfSteps,
    UndefinedBehaviour,
    Unsupported,
    Unsure,
    Value,
    number,
)

_DEEPEST = 120
"""The deepest nesting of calls. Each takes up to six of Python's frames, of which there are 1,000.
"""
# The reader checks neither types nor dominance, so invalid IR shows as one of these.
_INVALID_IR = (TypeError, ValueError, LookupError, AttributeError, ArithmeticError, RecursionError)


class End(Enum):
    """How a run ended."""

    RETURNED = "returns"
    EXITED = "exits"
    UNDEFINED = "has undefined behaviour"
    RUNNING = "does not end"
    UNSURE = "cannot be judged"
    UNSUPPORTED = "cannot be executed"


class Executable:
    """A module, with the blocks that runs have reached so far."""

    def __init__(self, program: Program, layout: str) -> None:
        self.module = LoadedModule(program, layout)
        self.translator = BlockTranslator(self.module)
        self.blocks: dict[str, dict[str, Steps]] = {name: {} for name in self.module.functions}

    def run(self, entry: str, inputs: Inputs, limit: int, trips: int = 0) -> "Machine":
        """Runs a function for at most `limit` steps, and returns the machine as it ended.

        With `trips`, only a run that enters one block so often is taken not to end.
        """
        machine = Machine(self, inputs, limit, trips or limit)
        try:
            for constructor in self.module.constructors():
                machine.execute(self.module.functions[constructor.region.name], ())
            machine.value = calls.enter(machine, entry)
        except Exited as error:
            machine.end, machine.cause = End.EXITED, f"calls {error}"
        except UndefinedBehaviour as error:
            machine.end, machine.cause = End.UNDEFINED, unmask(str(error))
        except OutOfSteps:
            machine.end = End.UNSURE if trips and machine.steps > limit else End.RUNNING
            machine.cause = f"is still running after {min(limit, machine.steps):,} steps"
        except Unsure as error:
            machine.end = End.UNSUPPORTED if isinstance(error, Unsupported) else End.UNSURE
            machine.cause = unmask(str(error))
        except _INVALID_IR as error:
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

    def __init__(self, executable: Executable, inputs: Inputs, limit: int, trips: int) -> None:
        super().__init__(executable.module, inputs, limit)
        self.end, self.cause = End.RETURNED, ""
        self.place = ""
        """The function and block in which the run stopped early."""
        self._executable, self._trips, self._depth = executable, trips, 0

    def execute(self, function: Function, arguments: Sequence[Value]) -> Value:
        if self._depth >= _DEEPEST:
            raise Unsure(f"nests calls more than {_DEEPEST} deep")
        translator, blocks = self._executable.translator, self._executable.blocks[function.name]
        frame = _Frame(zip((s.result or "" for s in function.parameters), arguments, strict=False))
        frame.constants, frame[MACHINE] = translator.constants, self
        source, label, visits = "", function.entry, dict[str, int]()
        self._depth += 1
        try:
            while True:
                visits[label] = count = visits.get(label, 0) + 1
                if (block := blocks.get(label)) is None:
                    block = blocks[label] = translator.block(function, label)
                self.steps += len(block.body) + len(block.phis) // 8 + 1  # phis are quick
                if self.steps > self._limit or count > self._trips:
                    raise OutOfSteps
                if block.phis:
                    fetch = block.arrivals.get(source) or translator.arrival(block, source)
                    frame.update(zip(block.results, fetch(frame), strict=True))
                for result, run, fetch in block.body:
                    frame[result] = run(*fetch(frame))
                source, ending = label, block.ending
                if ending is Ending.BRANCH:
                    is_true = number(frame[block.operand], "branches on")
                    label = block.targets[0] if is_true else block.targets[1]
                elif ending is Ending.SWITCH:
                    selector = number(frame[block.operand], "switches on")
                    label = block.cases.get(selector, block.targets[0])
                elif ending is Ending.RETURN:
                    return frame[block.operand] if block.operand else None
                elif ending is Ending.UNREACHABLE:
                    raise UndefinedBehaviour("reaches `unreachable`")
                else:  # a jump, or an invoke, since nothing throws
                    label = block.targets[0]
        except Exception:
            self.place = self.place or f"%{label} of {unmask(function.name)}"
            raise
        finally:
            self._depth -= 1
            self.entered.update((function.title, each) for each in visits)
