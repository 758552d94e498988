"""Writes the kernel and the functions of a module as LLVM coroutines.

The kernel is always a coroutine, and so is each function that suspends. A call to such a function
is an await. Its results come back through memory that the caller provides, the *report*.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ....ir import Block, EventKind, Inlining, Module, Type
from ....ir import Function as Callee
from ....ir.unwinding import having, unwinds
from ....recipe import PREFIX, Recipe
from ..emitter import FunctionWriter
from ..function import Function, Unit
from ..platform import HOST, Platform
from ..syntax import TYPES, result_type
from .abis import Retcon, Switched, Transfer
from .driver import body_symbol, declare_ledger, write_driver
from .exceptions import Itanium, Msvc
from .locals import EscapingPayload
from .pooled import Pooled, write_stage_kernel
from .runtime import presplit_attribute
from .sites import Action, Site, SiteBuilder, report_types

_KERNEL = ""
"""The kernel's name in a set of functions."""


class Coroutines(Platform):
    """The host, with each suspend and each other event left for LLVM to lower."""

    def bodies(self, name: str, module: Module, unit: Unit, recipe: Recipe) -> list[str]:
        context = _context_of(module, recipe)
        declare_ledger(unit)
        texts = [
            _BodyWriter.of(name, context, callee, unit, recipe).text()
            for callee in (None, *module.functions)
        ]
        driver = Function(name, Module((), (), module.buffers), unit, recipe)
        abi, exceptions = context.abi(driver), context.exceptions(driver)
        catches = _KERNEL in context.throwing and abi.lets_exceptions_out
        return [*texts, write_driver(driver, module, abi, exceptions, catches)]


class PooledCoroutine(Platform):
    """The host, with a kernel that runs one stage of a coroutine on a frame that it is given.

    The module may have no events, and no variable that escapes: a global holds the address of such
    a variable, and here instances take turns.
    """

    def bodies(self, name: str, module: Module, unit: Unit, recipe: Recipe) -> list[str]:
        context = replace(_context_of(module, recipe), abi=Pooled, extra_local="plain")
        texts = [
            _BodyWriter.of(name, context, callee, unit, recipe).text()
            for callee in (None, *module.functions)
        ]
        kernel = Function(name, Module((), (), module.buffers), unit, recipe)
        return [*texts, write_stage_kernel(kernel)]


@dataclass(frozen=True, slots=True)
class _Context:
    """What the writers of all the bodies of one module share."""

    module: Module
    functions: dict[str, Callee]
    coroutines: set[str]
    throwing: set[str]
    abi: type[Switched]
    exceptions: type[Itanium]
    extra_local: str
    """The recipe's `escape` choice: how the kernel's extra local escapes, or `plain` for none."""


def _context_of(module: Module, recipe: Recipe) -> _Context:
    # A `style` seed means an extra local only in a module that has nothing but plain suspends.
    # Any other module names the variables that escape.
    names_more = recipe.names("escape") or f"{PREFIX}abi" in dict(module.settings)
    extra_local = "plain" if unwinds(module) or names_more else recipe.escape()
    abi: type[Switched] = Switched
    is_retcon, transfers = recipe.given("abi") == "retcon", recipe.given("await") == "transfer"
    if is_retcon:
        abi = Retcon
    elif transfers:
        abi = Transfer
    throwing = having(module, EventKind.THROW)
    return _Context(
        module=module,
        functions={function.name: function for function in module.functions},
        coroutines=having(module, EventKind.SUSPEND) | {_KERNEL},
        throwing=throwing,
        abi=abi,
        exceptions=Msvc if throwing and recipe.given("eh") == "msvc" else Itanium,
        extra_local=extra_local,
    )


class _BodyWriter(FunctionWriter):
    """Writes one body whose events have been expanded into sites."""

    _payload: EscapingPayload

    @classmethod
    def of(
        cls, name: str, context: _Context, callee: Callee | None, unit: Unit, recipe: Recipe
    ) -> "_BodyWriter":
        """Makes the writer for a function of the kernel `name`, or with None, for the kernel."""
        if callee is None:
            body, awaited_results = context.module, None
            catches_all = not context.abi.lets_exceptions_out
        else:
            is_awaited = callee.name in context.coroutines
            body, awaited_results = callee.body, callee.results if is_awaited else None
            catches_all = is_awaited
        sites = SiteBuilder(
            body,
            awaited_results,
            context.coroutines,
            context.throwing,
            context.exceptions.funclets,
            catches_all,
        )
        return cls(Function(name, sites.module, unit, recipe), context, callee)

    def __init__(self, function: Function, context: _Context, callee: Callee | None) -> None:
        self._context = context
        self._name = callee.name if callee else _KERNEL
        extra_local = "plain" if callee else context.extra_local
        super().__init__(function, HOST, callee, EscapingPayload(function, self._name, extra_local))
        self._abi = context.abi(function) if self._name in context.coroutines else None
        self._exceptions = context.exceptions(function)
        self._reports: dict[str, str] = {}
        """A typed pointer to the report of each function that it awaits, and to its own."""
        self._outcomes: dict[str, Callable[[], Sequence[str]]] = {}
        """By a site's key, a function that emits the reads of the values that the site produced."""
        self._children: dict[str, str] = {}
        """By an await's key, the coroutine that it started."""

    @property
    def _coroutine(self) -> Switched:
        """The ABI, for code that only a coroutine can reach."""
        assert self._abi
        return self._abi

    def _begin(self) -> str:
        function, callee = self._function, self._callee
        parameters, arguments = self._parameters()
        self._allocate_reports()
        personality = ""
        if self._name in self._context.throwing:
            personality = self._exceptions.personality()
            self._exceptions.begin()
        if self._abi:
            self._abi.begin()
        self._payload.begin()
        for name, value in arguments.items():
            self._payload.assign(name, value)
        symbol = function.symbol(callee.name) if callee else body_symbol(function)
        result = result_type(callee.results) if callee and not self._abi else self._coroutine.byte
        signature = f"{result} {symbol}({', '.join(parameters)})"
        return f"define internal {signature}{self._attributes()}{personality}"

    def _parameters(self) -> tuple[list[str], dict[str, str]]:
        """Returns the LLVM parameters, and the value that each IR parameter arrives in."""
        function, callee = self._function, self._callee
        parameters = self._abi.parameters(is_kernel=callee is None) if self._abi else []
        if callee is None:
            return [*parameters, *HOST.parameters(function)], {}
        arguments = {}
        for parameter in callee.parameters:
            arguments[parameter.name] = function.fresh(parameter.name)
            parameters.append(f"{TYPES[parameter.type]} {arguments[parameter.name]}")
        if self._abi:
            self._keep_report(callee.name, function.fresh("report"))
            parameters.append(self._reports[callee.name])
        return parameters, arguments

    def _allocate_reports(self) -> None:
        """Gives each function that this body awaits one report, which all its awaits share."""
        function = self._function
        steps = (step for block in function.module.blocks for step in block.instructions)
        awaits = (step for step in steps if isinstance(step, Site) and step.action is Action.AWAIT)
        for name in dict.fromkeys(site.callee for site in awaits):
            self._keep_report(name, function.define("report", f"alloca {self._report_type(name)}"))
            self._coroutine.prepare(function.symbol(name))

    def _report_type(self, name: str) -> str:
        return result_type(report_types(self._context.functions[name].results))

    def _keep_report(self, name: str, address: str) -> None:
        self._reports[name] = f"{self._function.dialect.pointer(self._report_type(name))} {address}"

    def _attributes(self) -> str:
        """Returns the attributes. A coroutine gets `noinline` where it must, and no other hint."""
        callee = self._callee
        if not self._abi:
            return self._inlining()
        presplit = presplit_attribute(self._function.dialect)
        if callee and (callee.inlining is Inlining.NEVER or not self._abi.may_be_inlined):
            return f" noinline {presplit}"
        return f" {presplit}"

    def _end(self) -> None:
        if self._abi:
            self._abi.end()

    def _return(self) -> None:
        function = self._function
        if not self._abi:
            HOST.leave(function)
            return
        if self._callee:
            function.emit(f"store {function.returned}, {self._reports[self._name]}")
        function.emit(f"br label {self._abi.final}")

    def _block(self, at: int, block: Block) -> None:
        first = block.instructions[0] if block.instructions else None
        last = block.instructions[-1] if block.instructions else None
        if not (isinstance(first, Site) and first.is_pad):  # nothing may come before a pad
            self._payload.end_lifetimes(at)
        for step in block.instructions:
            if isinstance(step, Site):
                self._site(step)
            else:
                self._payload.write([step])
        if not (isinstance(last, Site) and last.ends_block):
            self._terminate(at, block)

    def _site(self, site: Site) -> None:
        function, exceptions, key = self._function, self._exceptions, site.key
        targets = [function.block(label) for label in site.targets]
        match site.action:
            case Action.SUSPEND:
                status = self._coroutine.suspend(*targets)
                self._outcomes[key] = lambda: [status]
            case Action.AWAIT:
                self._await(site, targets)
            case Action.DESTROY_CHILD:
                self._coroutine.destroy(self._children.get(key, "null"))
            case Action.INVOKE:
                self._invoke(site, targets)
            case Action.THROW:
                call = exceptions.throwing(self._payload.read(*site.operands))
                function.emit(f"invoke {call} to label {targets[0]} unwind label {targets[1]}")
            case Action.LANDING_PAD:
                exceptions.land(site.catches)
            case Action.CATCH:
                read_thrown = exceptions.catch(targets)
                self._outcomes[key] = lambda: [read_thrown()]
            case Action.CLEAN_UP:
                self._clean_up(site, "")
            case Action.CLEANUP_PAD:
                exceptions.clean_up(lambda bundle: self._clean_up(site, bundle), *targets)
            case Action.UNWIND_TO_CALLER:
                exceptions.clean_up(self._abi.unwind if self._abi else lambda _: None, None)
            case Action.FREE_FRAME:
                function.emit(f"br label {self._coroutine.cleanup}")
            case Action.TAKE_STATUS | Action.TAKE_RESULTS:
                self._take(site)

    def _take(self, site: Site) -> None:
        """Assigns the values that the site with the same key produced.

        Dead blocks are written in no useful order, so there that site may not have been seen yet.
        """
        if site.key in self._outcomes:
            values = self._outcomes[site.key]()
        else:
            values = ["poison"] * len(site.results)
        for name, value in zip(site.results, values, strict=True):
            if site.action is Action.TAKE_STATUS and self._payload.type_of(name) is Type.U32:
                value = self._function.define(name, f"zext i8 {value} to i32")
            self._payload.assign(name, value)

    def _invoke(self, site: Site, targets: list[str]) -> None:
        function, results = self._function, self._context.functions[site.callee].results
        arguments = ", ".join(map(self._payload.typed, site.operands))
        call = f"{result_type(results)} {function.symbol(site.callee)}({arguments})"
        invoke = f"invoke {call} to label {targets[0]} unwind label {targets[1]}"
        value = function.fresh("results")
        function.emit(f"{value} = {invoke}" if results else invoke)
        self._outcomes[site.key] = lambda: self._unpack(results, value)

    def _await(self, site: Site, targets: list[str]) -> None:
        function, name = self._function, site.callee
        arguments = [*map(self._payload.typed, site.operands), self._reports[name]]
        child = self._children[site.key] = self._coroutine.start(function.symbol(name), arguments)
        self._coroutine.wait(child, *targets)
        types = report_types(self._context.functions[name].results)
        load = f"load {result_type(types)}, {self._reports[name]}"
        self._outcomes[site.key] = lambda: self._unpack(types, function.define("report", load))

    def _unpack(self, types: Sequence[Type], packed: str) -> list[str]:
        """Returns the separate values in what a function with these results returned."""
        if len(types) == 1:
            return [packed]
        return [
            self._function.define("part", f"extractvalue {result_type(types)} {packed}, {k}")
            for k in range(len(types))
        ]

    def _clean_up(self, site: Site, bundle: str) -> None:
        """Records a guard's value in the ledger."""
        (operand,) = site.operands
        value = self._payload.typed(operand)
        if self._payload.type_of(operand) is Type.U8:
            value = "i32 " + self._function.define("guarded", f"zext {value} to i32")
        self._function.emit(f"call void @clean_up({value}){bundle}")
