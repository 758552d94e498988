"""Writes the bodies of a module that has events, and the driver that follows its schedule."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ....ir import Block, EventKind, Instruction, Module, Type
from ....ir import Function as Callee
from ....ir.unwinding import LEDGER_FACTOR, having, ledger_of, resumes_of, unwinds
from ....recipe import PREFIX, Recipe
from ..coroutine import SwitchedResume, presplit
from ..emitter import Writer
from ..function import Function, Unit
from ..platform import HOST
from ..syntax import TYPES, identifier, returned
from .abis import Retcon, Switched, Transfer
from .exceptions import Itanium, Msvc
from .locals import EscapingPayload
from .sites import Does, Site, Sites, reporting


class Coroutines(SwitchedResume):
    """A module with nothing but plain suspends is written as its stored seeds expect."""

    def bodies(self, name: str, module: Module, unit: Unit, recipe: Recipe) -> list[str] | None:
        named = (key.startswith((f"{PREFIX}escape.", f"{PREFIX}abi")) for key, _ in module.settings)
        if not unwinds(module) and not any(named):
            return None
        is_retcon, transfers = recipe.given("abi") == "retcon", recipe.given("await") == "transfer"
        throwing = having(module, EventKind.THROW)
        whole = _Whole(
            module,
            {each.name: each for each in module.functions},
            having(module, EventKind.SUSPEND) | {""},
            throwing,
            Retcon if is_retcon else Transfer if transfers else Switched,
            Msvc if throwing and recipe.given("eh") == "msvc" else Itanium,
        )
        _declare_ledger(unit)
        texts = [_Body.of(name, whole, f, unit, recipe).text() for f in (None, *module.functions)]
        return [
            *texts,
            _driver(Function(name, Module((), (), module.buffers), unit, recipe), whole),
        ]


@dataclass(frozen=True, slots=True)
class _Whole:
    module: Module
    functions: dict[str, Callee]
    coroutines: set[str]
    throwing: set[str]
    abi: type[Switched]
    exceptions: type[Itanium]


class _Body(Writer):
    _payload: EscapingPayload

    @classmethod
    def of(
        cls, name: str, whole: _Whole, callee: Callee | None, unit: Unit, recipe: Recipe
    ) -> "_Body":
        body, own = (callee.body, callee.name) if callee else (whole.module, "")
        is_awaited = bool(callee) and own in whole.coroutines
        sites = Sites(
            body,
            callee.results if callee and is_awaited else None,
            whole.coroutines,
            whole.throwing,
            whole.exceptions.funclets,
            contains=is_awaited or not (callee or whole.abi.lets_exceptions_out),
        )
        return cls(Function(name, sites.module, unit, recipe), whole, callee)

    def __init__(self, function: Function, whole: _Whole, callee: Callee | None) -> None:
        self._whole, self._name = whole, callee.name if callee else ""
        super().__init__(function, HOST, callee, EscapingPayload(function, HOST, self._name))
        self._abi = whole.abi(function) if self._name in whole.coroutines else None
        self._exceptions = whole.exceptions(function)
        self._types = {each.name: each.type for each in function.module.variables}
        self._reports: dict[str, str] = {}
        """By awaited function, and by its own name: where the results go."""
        self._left: dict[str, Callable[[], Sequence[str]]] = {}
        self._children: dict[str, str] = {}

    def _head(self) -> str:
        function, callee, abi = self._function, self._callee, self._abi
        parameters = abi.parameters(is_kernel=not callee) if abi else []
        given = (
            {each.name: function.fresh(each.name) for each in callee.parameters} if callee else {}
        )
        parameters += (f"{TYPES[self._types[name]]} {value}" for name, value in given.items())
        if not callee:
            parameters.append(HOST.parameters(function))
        elif abi:
            self._reports[callee.name] = self._report(callee.name, function.fresh("report"))
            parameters.append(self._reports[callee.name])
        steps = (step for block in function.module.blocks for step in block.instructions)
        for name in dict.fromkeys(
            s.callee for s in steps if _does(s, Does.AWAIT) and isinstance(s, Site)
        ):
            slot = function.define("report", f"alloca {self._report_type(name)}")
            self._reports[name] = self._report(name, slot)
            self._coroutine.prepare(function.symbol(name))
        personality = ""
        if self._name in self._whole.throwing:
            personality = self._exceptions.personality()
            self._exceptions.begin()
        if abi:
            abi.begin()
        self._payload.begin()
        for name, value in given.items():
            self._payload.assign(name, value)
        symbol = function.symbol(callee.name) if callee else _kernel(function)
        gives = returned(callee.results) if callee and not abi else self._coroutine.byte
        hint = self._inlining()
        if abi:
            is_apart = "noinline" in hint or (callee is not None and not abi.may_be_inlined)
            hint = f"{' noinline' * is_apart} {presplit(function.dialect)}"
        return f"define internal {gives} {symbol}({', '.join(parameters)}){hint}{personality}"

    def _tail(self) -> None:
        if self._abi:
            self._abi.end()

    def _leave(self) -> None:
        function = self._function
        if not self._abi:
            HOST.leave(function)
            return
        if self._callee:
            function.emit(f"store {function.returned}, {self._reports[self._name]}")
        function.emit(f"br label {self._abi.final}")

    @property
    def _coroutine(self) -> Switched:
        assert self._abi
        return self._abi

    def _report_type(self, name: str) -> str:
        return returned(reporting(self._whole.functions[name]).results)

    def _report(self, name: str, value: str) -> str:
        return f"{self._function.dialect.pointer(self._report_type(name))} {value}"

    def _block(self, at: int, block: Block) -> None:
        pads = (Does.LAND, Does.CATCH, Does.CLEAN_PAD, Does.ESCAPE)
        if not (block.instructions and _does(block.instructions[0], *pads)):
            self._payload.enter(at)
        for step in block.instructions:
            if isinstance(step, Site):
                self._site(step)
            else:
                self._payload.write([step])
        if not (block.instructions and getattr(block.instructions[-1], "ends_block", False)):
            self._terminate(at, block)

    def _site(self, site: Site) -> None:
        function, exceptions, key = self._function, self._exceptions, site.key
        ways = [function.block(label) for label in site.ways]
        match site.does:
            case Does.SUSPEND:
                way = self._coroutine.suspend(*ways)
                self._left[key] = lambda: [way]
            case Does.AWAIT:
                self._await(site, ways)
            case Does.DROP_CHILD:
                self._coroutine.destroy(self._children.get(key, "null"))
            case Does.INVOKE:
                self._invoke(site, ways)
            case Does.RAISE:
                call = exceptions.throwing(self._payload.read(*site.operands))
                function.emit(f"invoke {call} to label {ways[0]} unwind label {ways[1]}")
            case Does.LAND:
                exceptions.land(catches=key == "catch")
            case Does.CATCH:
                thrown = exceptions.catch(ways)
                self._left[key] = lambda: [thrown()]
            case Does.CLEAN_UP:
                self._clean_up(site, "")
            case Does.CLEAN_PAD:
                exceptions.cleaning(lambda bundle: self._clean_up(site, bundle), *ways)
            case Does.ESCAPE:
                exceptions.cleaning(self._abi.unwind if self._abi else lambda _: None, None)
            case Does.DIE:
                function.emit(f"br label {self._coroutine.dying}")
            case Does.TAKE:
                self._take(site)

    def _take(self, site: Site) -> None:
        """Dead blocks are written in no order, so in those nothing may have been left yet."""
        values = (
            self._left[site.key]() if site.key in self._left else ["poison"] * len(site.results)
        )
        for name, value in zip(site.results, values, strict=True):
            if site.key.startswith("resumed") and self._types[name] is Type.U32:
                value = self._function.define(name, f"zext i8 {value} to i32")
            self._payload.assign(name, value)

    def _invoke(self, site: Site, ways: list[str]) -> None:
        function, results = self._function, self._whole.functions[site.callee].results
        arguments = ", ".join(map(self._payload.typed, site.operands))
        call = f"invoke {returned(results)} {function.symbol(site.callee)}({arguments})"
        value = function.fresh("results")
        function.emit(
            f"{f'{value} = ' * bool(results)}{call} to label {ways[0]} unwind label {ways[1]}"
        )
        self._left[site.key] = lambda: self._parts(results, value)

    def _await(self, site: Site, ways: list[str]) -> None:
        function, name = self._function, site.callee
        arguments = [*map(self._payload.typed, site.operands), self._reports[name]]
        child = self._children[site.key] = self._coroutine.start(function.symbol(name), arguments)
        self._coroutine.wait(child, *ways)
        results = reporting(self._whole.functions[name]).results
        load = f"load {returned(results)}, {self._reports[name]}"
        self._left[site.key] = lambda: self._parts(results, function.define("report", load))

    def _parts(self, types: Sequence[Type], whole: str) -> list[str]:
        parts = (f"extractvalue {returned(types)} {whole}, {k}" for k in range(len(types)))
        return [self._function.define("part", each) if types[1:] else whole for each in parts]

    def _clean_up(self, site: Site, bundle: str) -> None:
        value = self._payload.typed(*site.operands)
        if value.startswith("i8"):
            value = "i32 " + self._function.define("guarded", f"zext {value} to i32")
        self._function.emit(f"call void @clean_up({value}){bundle}")


def _does(step: Instruction, *some: Does) -> bool:
    return isinstance(step, Site) and step.does in some


def _kernel(function: Function) -> str:
    return f"@{identifier(function.name + '.body')}"


def _declare_ledger(unit: Unit) -> None:
    word = unit.dialect.pointer("i32")
    unit.declare(f"@unrecorded = global i32 0\n@ledger = global {word} null")
    unit.declare(f"""\
define void @clean_up(i32 %value) nounwind {{
  %ledger = load {word}, {unit.dialect.pointer(word)} @ledger
  %old = load i32, {word} %ledger
  %scaled = mul i32 %old, {LEDGER_FACTOR}
  %new = add i32 %scaled, %value
  store i32 %new, {word} %ledger
  ret void
}}""")


def _driver(function: Function, whole: _Whole) -> str:
    """It has the host's signature, and overwrites the stack before each resume and destroy."""
    define, emit, dialect = function.define, function.emit, function.dialect
    abi, exceptions, word = whole.abi(function), whole.exceptions(function), dialect.pointer("i32")
    parameters, ledger = HOST.parameters(function), ledger_of(whole.module)
    ask, more, resume, destroy, pad, caught = map(
        function.fresh, ("ask", "more", "resume", "destroy", "pad", "caught")
    )
    throws = "" in whole.throwing and abi.lets_exceptions_out
    function.start(function.fresh("entry"))
    if throws:
        exceptions.begin()
    abi.prepare(_kernel(function))
    left = f"{word} {define('left', 'alloca i32')}"
    recorded = function.buffers[ledger.name] if ledger else "@unrecorded"
    emit(f"store {word} {recorded}, {dialect.pointer(word)} @ledger")
    schedule, table = resumes_of(whole.module), f"@{identifier('schedule.' + function.name)}"
    array = f"[{len(schedule)} x i32]"
    function.unit.declare(f"{table} = global {array} [{', '.join(f'i32 {n}' for n in schedule)}]")
    item = define("item", f"urem i32 {function.instance}, {len(schedule)}")
    at = define("at", f"getelementptr {array}, {dialect.pointer(array)} {table}, i32 0, i32 {item}")
    emit(f"store i32 {define('resumes', f'load i32, {word} {at}')}, {left}")
    child = abi.start(_kernel(function), parameters.split(", "), is_kernel=True)
    abi.step(child, pad if throws else None, first=True)
    emit(f"br label {ask}")
    function.start(ask)
    emit("call void @dirty_stack()")
    emit(f"br i1 {abi.is_done(child)}, label {destroy}, label {more}")
    function.start(more)
    count = define("resumes", f"load i32, {left}")
    emit(f"store i32 {define('resumes', f'sub i32 {count}, 1')}, {left}")
    emit(f"br i1 {define('spent', f'icmp eq i32 {count}, 0')}, label {destroy}, label {resume}")
    function.start(resume)
    abi.step(child, pad if throws else None)
    emit(f"br label {ask}")
    if throws:
        function.start(pad)
        exceptions.land(catches=True)
        thrown = exceptions.catch([caught])
        function.start(caught)
        emit(f"call void @clean_up(i32 {thrown()})")
        emit(f"br label {destroy}")
    function.start(destroy)
    abi.destroy(child)
    emit("ret void")
    personality = exceptions.personality() if throws else ""
    head = f"define void @{identifier(function.name)}({parameters}){personality} {{"
    return head + "\n".join([*function.lines, "}"])
