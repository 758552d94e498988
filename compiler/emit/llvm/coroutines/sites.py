"""Expands a body's events into the blocks and edges that LLVM will see.

A `Site` stands wherever a plain instruction would not do: a suspend, an `invoke`, a pad. A site
that ends its block is followed by a switch that only lists the site's targets. That switch is never
written; it is there so that the SSA construction sees the edges.
"""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from ....ir import (
    FALSE,
    TRUE,
    Branch,
    Call,
    Compute,
    Event,
    EventKind,
    Jump,
    Module,
    Op,
    Operand,
    Return,
    Switch,
    Type,
    Undef,
    Unreachable,
    u32,
)
from ....unwinding.paths import Cause, Paths, Scope


class Action(Enum):
    """What a site does. For one that ends its block, the comment lists its targets."""

    SUSPEND = auto()  # resumed, destroyed
    AWAIT = auto()  # done, destroyed
    INVOKE = auto()  # returned, thrown
    THROW = auto()  # never reached, thrown
    CATCH = auto()  # caught, and with funclets also not caught
    CLEANUP_PAD = auto()  # the next pad
    UNWIND_TO_CALLER = auto()  # none
    FREE_FRAME = auto()  # none

    TAKE_STATUS = auto()
    """Assigns the result of the suspend that led here: 0 for a resume, and 1 for a destroy."""
    TAKE_RESULTS = auto()
    """Assigns the results of the invoke, await or catch that led here."""
    DESTROY_CHILD = auto()
    LANDING_PAD = auto()
    CLEAN_UP = auto()


_TERMINATORS = frozenset(
    {Action.SUSPEND, Action.AWAIT, Action.INVOKE, Action.THROW, Action.CATCH}
    | {Action.CLEANUP_PAD, Action.UNWIND_TO_CALLER, Action.FREE_FRAME}
)
_PADS = frozenset({Action.LANDING_PAD, Action.CATCH, Action.CLEANUP_PAD, Action.UNWIND_TO_CALLER})


@dataclass(frozen=True, slots=True, kw_only=True)
class Site(Event):
    """An instruction that the ABI or the exception model writes.

    It is an `Event` only so that the analyses see its operands and results. Its `kind` is unused.
    """

    kind: EventKind = EventKind.END
    action: Action
    callee: str = ""
    targets: tuple[str, ...] = ()
    key: str = ""
    """Pairs a site that ends a block with the sites that take its results."""
    catches: bool = False
    """Whether a landing pad leads to a catch, and not only to clean-ups."""

    @property
    def ends_block(self) -> bool:
        return self.action in _TERMINATORS

    @property
    def is_pad(self) -> bool:
        """Whether it may be written as an exception pad, which must start its block."""
        return self.action in _PADS


def report_types(results: Sequence[Type]) -> tuple[Type, ...]:
    """Returns what an awaited function reports: whether it threw, what, and then its results."""
    return (Type.BOOL, Type.U32, *results)


class SiteBuilder(Paths):
    """Expands one body. The result is in `module`."""

    def __init__(
        self,
        body: Module,
        awaited_results: Sequence[Type] | None,
        awaited: Container[str],
        throwing: Container[str],
        funclets: bool,
        catches_all: bool,
    ) -> None:
        """Takes the body, and if it is that of an awaited function, the types of its results.

        `awaited` and `throwing` name the functions that suspend and that throw. With `catches_all`,
        no exception leaves the body: an awaited function reports it, and the kernel records it.
        """
        super().__init__(body)
        self._awaited, self._throwing, self._funclets = awaited, throwing, funclets
        self._types = {variable.name: variable.type for variable in body.variables}
        self._landing_pads: dict[Scope, str] = {}
        nothing_thrown = () if awaited_results is None else (FALSE, u32(0))
        root = Scope(None)
        if catches_all:
            thrown = self.variable("thrown", Type.U32)
            root = Scope(Event(EventKind.CATCH, (thrown,)), root, self.labels.fresh("uncaught"))
        self.write(body, root, lambda end: self.end(Return((*nothing_thrown, *end.values))))
        if catches_all and Cause.THROW in root.paths:
            if awaited_results is None:
                self.aside(root.after, self.clean_up(thrown), Return())
            else:
                self.aside(root.after, (), Return((TRUE, thrown, *map(Undef, awaited_results))))
        self.module = replace(body, blocks=self.blocks(), variables=tuple(self.variables))

    def suspend(self, results: Sequence[str], hint: Operand | None, scope: Scope) -> None:
        resumed, destroyed = self.labels.fresh("resumed"), self.path(scope, Cause.DESTROY)
        take = Site(action=Action.TAKE_STATUS, results=tuple(results), key=resumed)
        if results:
            destroyed = self.aside(self.labels.fresh("destroyed"), [take], Jump(destroyed))
        self._end_with(Site(action=Action.SUSPEND, targets=(resumed, destroyed), key=resumed))
        if results:
            self.code.append(take)

    def throw(self, condition: Operand, value: Operand, scope: Scope) -> None:
        thrower, rest, never = map(self.labels.fresh, ("throw", "on", "never"))
        self.end(Branch(condition, thrower, rest), thrower)
        targets = (never, self._unwind_target(scope))
        self._end_with(Site(action=Action.THROW, operands=(value,), targets=targets))
        self.end(Unreachable(), rest)

    def call(self, call: Call, scope: Scope) -> None:
        if call.callee in self._awaited:
            self._await(call, scope)
        elif call.callee in self._throwing:
            self._invoke(call, scope)
        else:
            self.code.append(call)

    def clean_up(self, value: Operand) -> list[Site]:
        return [Site(action=Action.CLEAN_UP, operands=(value,))]

    def unwind(self, label: str, scope: Scope, cause: Cause, onward: str) -> None:
        if scope.event is None:
            action = Action.UNWIND_TO_CALLER if cause is Cause.THROW else Action.FREE_FRAME
            self.aside(label, [Site(action=action)], Unreachable())
        elif scope.catches:
            caught = self.labels.fresh("caught")
            targets = (caught, onward) if self._funclets else (caught,)
            catch = Site(action=Action.CATCH, targets=targets, key=caught)
            self.aside(label, [catch], _edges_to(targets))
            take = Site(action=Action.TAKE_RESULTS, results=scope.event.results, key=caught)
            self.aside(caught, [take], Jump(scope.after))
        elif cause is Cause.THROW and self._funclets:
            pad = Site(action=Action.CLEANUP_PAD, operands=scope.event.operands, targets=(onward,))
            self.aside(label, [pad], Jump(onward))
        else:
            self.aside(label, self.clean_up(*scope.event.operands), Jump(onward))

    def _invoke(self, call: Call, scope: Scope) -> None:
        rest = self.labels.fresh("returned")
        self._end_with(_call_site(Action.INVOKE, call, rest, self._unwind_target(scope)))
        self.code.append(Site(action=Action.TAKE_RESULTS, results=call.results, key=rest))

    def _await(self, call: Call, scope: Scope) -> None:
        """Waits for the callee, destroys it, and then throws again whatever it reports it threw."""
        rest = self.labels.fresh("returned")
        destroy = Site(action=Action.DESTROY_CHILD, callee=call.callee, key=rest)
        destroyed = self.labels.fresh("destroyed")
        self.aside(destroyed, [destroy], Jump(self.path(scope, Cause.DESTROY)))
        self._end_with(_call_site(Action.AWAIT, call, rest, destroyed))
        types = report_types([self._types[name] for name in call.results])
        report = tuple(self.variable("given", type_) for type_ in types)
        self.code += (Site(action=Action.TAKE_RESULTS, results=report, key=rest), destroy)
        threw, thrown, *values = report
        if call.callee in self._throwing:
            self.throw(threw, thrown, scope)
        for result, value in zip(call.results, values, strict=True):
            self.code.append(Compute(result, Op.COPY, (value,)))

    def _unwind_target(self, scope: Scope) -> str:
        """Returns the block to which an `invoke` in this scope unwinds.

        With funclets, each step of the unwinding path is a pad already. Otherwise the steps are
        plain blocks, and each scope gets one landing pad ahead of them.
        """
        path = self.path(scope, Cause.THROW)
        if self._funclets:
            return path
        if scope not in self._landing_pads:
            catcher: Scope | None = scope
            while catcher and not catcher.catches:
                catcher = catcher.outer
            pad = Site(action=Action.LANDING_PAD, catches=catcher is not None)
            self._landing_pads[scope] = self.aside(self.labels.fresh("landing"), [pad], Jump(path))
        return self._landing_pads[scope]

    def _end_with(self, site: Site) -> None:
        """Ends the current block with the site, and goes on in the site's first target."""
        self.code.append(site)
        self.end(_edges_to(site.targets), site.targets[0])


def _call_site(action: Action, call: Call, returned: str, otherwise: str) -> Site:
    targets = (returned, otherwise)
    return Site(
        action=action, callee=call.callee, operands=call.operands, targets=targets, key=returned
    )


def _edges_to(targets: Sequence[str]) -> Switch:
    """Returns a terminator that has one edge to each target."""
    return Switch(u32(0), targets[0], tuple(enumerate(targets[1:], 1)))
