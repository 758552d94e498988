"""What a coroutine computes when each suspend is a plain jump."""

from array import array
from dataclasses import dataclass, field

from ....compiler.devices import Words
from ....compiler.ir import Module, Role, Suspend
from ....compiler.oracle.interpreter import Interpreter, Status
from ....compiler.oracle.machine import Effect
from ....compiler.oracle.memory import MARKER
from ....compiler.settings import Schedule
from ....compiler.unwinding.flatten import flattened
from ..expectation import edge_counters, edges_taken, without_freeze


class UndefinedProgram(Exception):
    """The program observes poison by itself, so no lowering can be blamed for its results."""


@dataclass(frozen=True, slots=True)
class Expected:
    """What one dispatch of the unsplit program gives."""

    ending: list[int]
    """The instances that end. Only they are scheduled."""
    outputs: dict[str, Words]
    stopped: dict[int, Status]
    endless: dict[int, list[Effect]]
    """What each of the others does before its fuel runs out."""
    suspensions: dict[int, int] = field(default_factory=dict)
    """How many suspends each instance that was interpreted passes."""


def replay_seeds(replays: int) -> list[int]:
    """Each replay has other inputs than the one before, and the last repeats the first."""
    return [*range(replays - 1), 0]


class Unsplit:
    def __init__(self, module: Module) -> None:
        self.module = module = flattened(module)
        self.fuel = 500 + 20 * module.size
        self.longest_path = 0
        self._interpreter = Interpreter(without_freeze(module))
        self._expected: dict[tuple[int, int], Expected] = {}
        self._suspending = {b.label for b in module.blocks if isinstance(b.terminator, Suspend)}
        self._taken: set[tuple[str, str]] = set()

    def expected(self, instances: int, seed: int) -> Expected:
        if (instances, seed) not in self._expected:
            self._expected[instances, seed] = self._run(instances, seed)
        return self._expected[instances, seed]

    def expected_in(self, schedule: Schedule) -> list[Expected]:
        """Returns what each of a schedule's dispatches gives."""
        return [self.expected(schedule.instances, seed) for seed in replay_seeds(schedule.replays)]

    @property
    def has_suspended(self) -> bool:
        """Whether an instance has passed a suspend, in any run so far."""
        return any(any(each.suspensions.values()) for each in self._expected.values())

    def counters(self) -> dict[str, int]:
        return edge_counters(self.module, self._taken)

    def _run(self, instances: int, seed: int) -> Expected:
        names = [buffer.name for buffer in self.module.buffers if buffer.role is Role.OUTPUT]
        expected = Expected([], {name: array("I") for name in names}, {}, {})
        for instance in range(instances):
            # Reductions meet many programs in which no instance ends, and two tell enough.
            fuel = self.fuel if len(expected.endless) < 2 else self.fuel // 8
            trace = self._interpreter.run(instance, seed, max(fuel, self.longest_path))
            if trace.status is Status.UNDEFINED:
                raise UndefinedProgram(
                    f"instance {instance} uses an undefined value as {trace.poison}, "
                    f"at {trace.path[-1]}"
                )
            self._taken.update(edges_taken(trace.path, self.module))
            expected.suspensions[instance] = sum(label in self._suspending for label in trace.path)
            ends = trace.status is not Status.OUT_OF_FUEL
            if ends:
                expected.ending.append(instance)
                self.longest_path = max(self.longest_path, len(trace.path))
            else:
                expected.endless[instance] = trace.effects
            if trace.status is Status.UNREACHABLE:
                expected.stopped[instance] = trace.status
            for name, words in expected.outputs.items():
                words.extend([word or 0 if ends else MARKER for word in trace.memory[name]])
        return expected
