"""A body with every edge that LLVM will see, and a `Site` wherever a plain block would not do."""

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
    Function,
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


class Does(Enum):
    # These end their block, whose terminator only lists their ways.
    SUSPEND = auto()  # resumed, destroyed
    AWAIT = auto()  # done, destroyed
    INVOKE = auto()  # returned, thrown
    RAISE = auto()  # returned, thrown
    CATCH = auto()  # caught, and with funclets also not caught
    CLEAN_PAD = auto()  # onward
    ESCAPE = auto()
    DIE = auto()
    # These do not.
    TAKE = auto()  # gives what the site at the end of the one block before it left
    DROP_CHILD = auto()
    LAND = auto()
    CLEAN_UP = auto()


@dataclass(frozen=True, slots=True, kw_only=True)
class Site(Event):
    kind: EventKind = EventKind.END
    does: Does
    callee: str = ""
    ways: tuple[str, ...] = ()
    key: str = ""
    """Pairs a site that ends a block with those that take from it."""

    @property
    def ends_block(self) -> bool:
        return self.does.value <= Does.DIE.value


def reporting(function: Function) -> Function:
    """An awaited function's first results say whether it threw, and what."""
    return replace(function, results=(Type.BOOL, Type.U32, *function.results))


class Sites(Paths):
    def __init__(
        self,
        body: Module,
        results: Sequence[Type] | None,
        awaited: Container[str],
        throwing: Container[str],
        funclets: bool,
        contains: bool,
    ) -> None:
        """`results` are an awaited function's. With `contains`, no exception leaves the body."""
        super().__init__(body)
        self._awaited, self._throwing, self._funclets = awaited, throwing, funclets
        self._types = {each.name: each.type for each in body.variables}
        self._landings: dict[Scope, str] = {}
        prefix = () if results is None else (FALSE, u32(0))
        root = Scope(None)
        if contains:
            thrown = self.variable("thrown", Type.U32)
            root = Scope(Event(EventKind.CATCH, (thrown,)), root, self.labels.fresh("uncaught"))
        self.write(body, root, lambda end: self.end(Return((*prefix, *end.values))))
        if contains and Cause.THROW in root.paths:
            if results is None:
                self.aside(root.after, self.clean_up(thrown), Return())
            else:
                self.aside(root.after, (), Return((TRUE, thrown, *map(Undef, results))))
        self.module = replace(body, blocks=self.blocks(), variables=tuple(self.variables))

    def suspend(self, results: Sequence[str], hint: Operand | None, scope: Scope) -> None:
        resumed, dying = self.labels.fresh("resumed"), self.path(scope, Cause.DESTROY)
        take = [Site(does=Does.TAKE, results=tuple(results), key=resumed)] * len(results)
        if take:
            dying = self.aside(self.labels.fresh("destroyed"), take, Jump(dying))
        self._fork(Site(does=Does.SUSPEND, ways=(resumed, dying), key=resumed))
        self.code += take

    def throw(self, condition: Operand, value: Operand, scope: Scope) -> None:
        thrower, rest, never = map(self.labels.fresh, ("throw", "on", "never"))
        self.end(Branch(condition, thrower, rest), thrower)
        self._fork(Site(does=Does.RAISE, operands=(value,), ways=(never, self._pad(scope))))
        self.end(Unreachable(), rest)

    def call(self, call: Call, scope: Scope) -> None:
        name = call.callee
        if name not in self._awaited and name not in self._throwing:
            self.code.append(call)
            return
        rest = self.labels.fresh("returned")
        site = Site(does=Does.INVOKE, callee=name, operands=call.operands, key=rest)
        if name not in self._awaited:
            self._fork(replace(site, ways=(rest, self._pad(scope))))
            self.code.append(Site(does=Does.TAKE, results=call.results, key=rest))
            return
        drop = Site(does=Does.DROP_CHILD, callee=name, key=rest)
        dying = self.aside(
            self.labels.fresh("destroyed"), [drop], Jump(self.path(scope, Cause.DESTROY))
        )
        self._fork(replace(site, does=Does.AWAIT, ways=(rest, dying)))
        types = (Type.BOOL, Type.U32, *(self._types[each] for each in call.results))
        threw, thrown, *given = taken = [self.variable("given", type_) for type_ in types]
        self.code += (Site(does=Does.TAKE, results=tuple(taken), key=rest), drop)
        if name in self._throwing:
            self.throw(threw, thrown, scope)
        self.code += (Compute(a, Op.COPY, (b,)) for a, b in zip(call.results, given, strict=True))

    def clean_up(self, value: Operand) -> list[Site]:
        return [Site(does=Does.CLEAN_UP, operands=(value,))]

    def unwind(self, label: str, scope: Scope, cause: Cause, onward: str) -> None:
        if scope.event is None:
            does = Does.ESCAPE if cause is Cause.THROW else Does.DIE
            self.aside(label, [Site(does=does)], Unreachable())
        elif scope.catches:
            caught = self.labels.fresh("caught")
            ways = (caught, *[onward] * self._funclets)
            self.aside(label, [Site(does=Does.CATCH, ways=ways, key=caught)], _listing(ways))
            take = Site(does=Does.TAKE, results=scope.event.results, key=caught)
            self.aside(caught, [take], Jump(scope.after))
        elif cause is Cause.THROW and self._funclets:
            pad = Site(does=Does.CLEAN_PAD, operands=scope.event.operands, ways=(onward,))
            self.aside(label, [pad], Jump(onward))
        else:
            self.aside(label, self.clean_up(*scope.event.operands), Jump(onward))

    def _pad(self, scope: Scope) -> str:
        way = self.path(scope, Cause.THROW)
        if not self._funclets and scope not in self._landings:
            around: Scope | None = scope
            while around and not around.catches:
                around = around.outer
            land = Site(does=Does.LAND, key="catch" if around else "cleanup")
            self._landings[scope] = self.aside(self.labels.fresh("landing"), [land], Jump(way))
        return self._landings.get(scope, way)

    def _fork(self, site: Site) -> None:
        self.code.append(site)
        self.end(_listing(site.ways), site.ways[0])


def _listing(ways: Sequence[str]) -> Switch:
    return Switch(u32(0), ways[0], tuple(enumerate(ways[1:], 1)))
