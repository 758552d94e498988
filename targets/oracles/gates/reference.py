"""What cfgcut's own restructuring must get right on any valid module, checked in order of cost.

It keeps every label and variable, so it is held to more than the four gates ask of others: each
block's own instructions, and each instance's whole path.
"""

from dataclasses import replace

from ....compiler.ast import translate
from ....compiler.errors import InvalidModule
from ....compiler.ir import Module, successors
from ....compiler.ir.groups import is_cooperative, whole_groups
from ....compiler.ir.validate import validate
from ....compiler.oracle.interpreter import Interpreter, Status, Trace
from ....compiler.oracle.lockstep import Lockstep, Member, Undefined
from ....compiler.oracle.tree import AstInterpreter
from ....compiler.oracle.tree_lockstep import TreeLockstep
from ....compiler.passes import STANDARD, PassError, Passes
from ....compiler.structure import Mode, restructure
from ....compiler.structure.erase import keeps_reconvergence
from ....compiler.unwinding.flatten import flattened
from ...verdict import PASSED, Kind, Verdict, Wording, failure, invalid
from ..expectation import edge_counters, edges_taken, without_freeze
from ..traces import bounded_traces, first_undefined
from .promises import RAW_BRANCH, SECOND_PASS, growth_breach, structure_breach

INSTANCES = 24

STAGE = "restructuring"


class Gates:
    """One module's way through the gates. After a pass, `output` and `traces` are there to use."""

    def __init__(
        self,
        module: Module,
        passes: Passes = STANDARD,
        instances: int = INSTANCES,
        fuel: int | None = None,
    ) -> None:
        self.module, self.passes = flattened(module, passes), passes
        self.output, fuel = self.module, fuel or 500 + 50 * self.module.size
        self.traces = self._given = bounded_traces(self.module, instances, fuel)
        if self.module is not module:
            self._given = bounded_traces(module, instances, fuel)
        self._fuel = fuel
        self.members: list[Member] = []
        """The instances again, in lockstep, if they meet."""
        self._counters: dict[str, int] = {}

    def verdict(self) -> Verdict:
        if is_cooperative(self.module):
            try:
                self.members = self._together(Lockstep(without_freeze(self.module)))
            except Undefined as error:
                return invalid(str(error))
        if undefined := first_undefined([each.trace for each in self.members] or self._given):
            return undefined
        gates = (
            self._unwinds_alike,
            self._verifies,
            self._is_well_formed,
            self._keeps_payload,
            self._grows_within_bounds,
            self._has_the_same_effects,
            self._translates,
            self._is_repeatable,
            self._is_a_fixed_point,
            self._keeps_reconvergence,
        )
        try:
            verdict = next(filter(None, (gate() for gate in gates)), PASSED)
        except PassError as error:
            verdict = failure(Kind.CRASH, f"{error.name}: {error.cause.split(':')[0]}", str(error))
        verdict = verdict.shown_by(STAGE, wording=Wording.AFTER_STAGE)
        taken = {edge for trace in self.traces for edge in edges_taken(trace.path, self.module)}
        counters = self._counters | edge_counters(self.module, taken)
        return replace(verdict, counters=tuple(counters.items()))

    def _unwinds_alike(self) -> Verdict | None:
        """Flattening adds blocks, so an instance that runs out of fuel is compared that far."""
        for instance, (wanted, found) in enumerate(zip(self._given, self.traces, strict=True)):
            if Status.OUT_OF_FUEL in (wanted.status, found.status):
                same = all(a == b for a, b in zip(wanted.effects, found.effects, strict=False))
            else:
                same = (wanted.status, wanted.effects) == (found.status, found.effects)
            if not same:
                detail = f"instance {instance} has other effects once its events are branches"
                return failure(
                    Kind.WRONG_RESULT, "the flattened module behaves differently", detail
                )
        return None

    def _verifies(self) -> Verdict | None:
        result = restructure(self.module, self.passes, Mode.IN_PLACE)
        self.output, report = result.module, result.report
        self._counters = report.counters | {
            "boundary_conditionals": report.boundary_conditionals,
            "blocks_out": self.output.size,
        }
        breach = structure_breach(report)
        if breach is None:
            return None
        kind = Kind.UNSTRUCTURED if breach.symptom == RAW_BRANCH else Kind.INVALID_OUTPUT
        return breach.verdict(kind, _origin(breach.label or "", self.module))

    def _is_well_formed(self) -> Verdict | None:
        try:
            validate(self.output)
        except InvalidModule as error:
            return failure(Kind.INVALID_OUTPUT, "the output is not a valid module", error.cause)
        return None

    def _keeps_payload(self) -> Verdict | None:
        """Each block starts with its own instructions, and all else only steers."""
        before, after = self.module.by_place(), self.output.by_place()
        storages = {name: body.storage() for name, body in self.module.bodies().items()}
        for label in {**before, **after}:
            storage = storages[label.rpartition(":")[0]]
            own = before[label].instructions if label in before else ()
            now = after[label].instructions if label in after else None
            written = [getattr(added, "result", None) for added in (now or ())[len(own) :]]
            if (
                now is None
                or now[: len(own)] != own
                or any(w is None or w in storage for w in written)
            ):
                detail = f"block {label} has lost or gained payload"
                place = _origin(label, self.module)
                return failure(Kind.INVALID_OUTPUT, "payload has moved", detail, place)
        return None

    def _grows_within_bounds(self) -> Verdict | None:
        edges = sum(len(successors(b.terminator)) for b in self.module.by_place().values())
        breach = growth_breach(self.module.size, edges, self.output.size)
        return breach.verdict(Kind.INVALID_OUTPUT) if breach else None

    def _has_the_same_effects(self) -> Verdict | None:
        return self._compare(Interpreter(self.output, self.module.by_place()), "output")

    def _translates(self) -> Verdict | None:
        return self._compare(
            AstInterpreter(self.output, self.module.by_place(), self.passes), "AST"
        )

    def _is_repeatable(self) -> Verdict | None:
        """The modes differ only after a failure, so this catches state kept between runs."""
        if restructure(self.module, self.passes, Mode.TRANSACTIONAL).module == self.output:
            return None
        return failure(Kind.INVALID_OUTPUT, "a second run gives another module")

    def _is_a_fixed_point(self) -> Verdict | None:
        if not keeps_reconvergence(self.output):  # a second pass should move that merge
            return None
        if not restructure(self.output, self.passes, Mode.IN_PLACE).report.changed:
            return None
        return failure(Kind.INVALID_OUTPUT, SECOND_PASS)

    def _keeps_reconvergence(self) -> Verdict | None:
        """At the output's merges, just those instances meet that do in the input's graph."""
        if not self.members:
            return None
        output, symptom = without_freeze(self.output), "other instances meet in the output"
        tree = translate(output, True, self.passes)
        try:
            members = self._together(TreeLockstep(output, tree, self.module.by_place()))
        except Undefined as error:
            return failure(Kind.WRONG_RESULT, symptom, f"in the output, {error}")
        for instance, (wanted, found) in enumerate(zip(self.members, members, strict=True)):
            for (label, should), (where, met) in zip(
                wanted.convergent, found.convergent, strict=False
            ):
                if label == where and met != should:
                    detail = f"at {label}, instance {instance} meets {met:#x} and not {should:#x}"
                    return failure(Kind.WRONG_RESULT, symptom, detail, label)
        for instance, (wanted, found) in enumerate(zip(self.members, members, strict=True)):
            if found.trace != wanted.trace:
                return _difference("output", instance, wanted.trace, found.trace)
        return None

    def _together(self, lockstep: Lockstep) -> list[Member]:
        return lockstep.run(range(whole_groups(self.module, len(self.traces))), fuel=self._fuel)

    def _compare(self, interpreter: Interpreter, what: str) -> Verdict | None:
        """An instance that never ends is compared for as many of the input's blocks as it ran."""
        for instance, wanted in enumerate(self.traces):
            found = interpreter.run(instance, fuel=len(wanted.path))
            if found != wanted:
                return _difference(what, instance, wanted, found)
        return None


def _difference(what: str, instance: int, wanted: Trace, found: Trace) -> Verdict:
    pairs = zip([*wanted.path, wanted.status], [*found.path, found.status], strict=False)
    step = next((k for k, (one, other) in enumerate(pairs) if one != other), None)
    if step is None:
        place, detail = None, f"instance {instance} takes the same path, with other effects"
    else:
        place = wanted.path[max(step - 1, 0)]
        is_, should = (t.path[step] if step < len(t.path) else t.status for t in (found, wanted))
        detail = f"after {place}, instance {instance} goes to '{is_}' instead of '{should}'"
    if found.status is Status.UNDEFINED:
        return failure(Kind.UNDEFINED_VALUE, f"the {what} observes poison", detail, place)
    return failure(Kind.WRONG_RESULT, f"the {what} behaves differently", detail, place)


def _origin(label: str, module: Module) -> str | None:
    """A generated block is named after one of the input's, with suffixes."""
    labels = module.by_place()
    while label and label not in labels:
        label = label.rpartition(".")[0]
    return label or None
