"""Puts a module's functions, its kernel and the entry point around it together as one file."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from ... import ir
from ...analysis.convergence import Uniformity
from ...errors import Unwritable
from ...ir import TRUE, Op, Role, Type, u32
from ...ir.groups import (
    CONVERGENT,
    WORKGROUP,
    convergent_in,
    is_cooperative,
    refuse_cooperation,
    size_of,
    uses_subgroups,
)
from ...recipe import Idiom
from ...unwinding.flatten import flattened
from ..masks import with_masks
from ..shader import WORK_COUNT, WORK_FIELD_STRIDE, WORK_INSTANCES, WORK_SLOT_STRIDE, WORKGROUP_SIZE
from ..widen import widen
from .behaviours import give_loops_an_exit
from .declarations import Uses, take_loop_starts
from .expressions import ExpressionWriter
from .flow import StatementGraph, with_single_entries
from .jumps import JumpResolver
from .languages import Language, Need
from .layout import Layout
from .reconvergence import require_defined_convergence, require_reconvergence
from .structured import structured_statements
from .syntax import (
    Assign,
    Body,
    Element,
    Expression,
    If,
    Invoke,
    Loop,
    Name,
    Return,
    Routine,
    Verbatim,
    all_statements,
    apply,
    falls_through,
    negated,
    written_by,
)
from .translation import FRAME, ID, STRIDE, Identifiers, Translator
from .uniformity import Divergent, NonUniform, require_uniform_barriers, without_dead_ends
from .writer import StatementWriter

_WORK = "work"


class Translated(NamedTuple):
    """One body as statements."""

    routine: Routine
    translator: Translator
    used: set[str]
    """The identifiers that occur in it."""


class Program:
    """Writes one module in one language. An instance's `text` can be called only once."""

    def __init__(
        self,
        module: ir.Module,
        language: Language,
        idioms: frozenset[Idiom] | None,
        entry: str | None = None,
        avoids_shared_cases: bool = False,
    ) -> None:
        """Prepares the module for the language.

        If `idioms` is None, the module must be structured, and each of its constructs becomes one
        statement. `layout` explains `avoids_shared_cases`.
        """
        module = flattened(module)
        self._group_size, self._cooperation = WORKGROUP_SIZE, None
        if is_cooperative(module):
            module, language = _for_cooperation(module, language)
            self._group_size, self._cooperation = size_of(module, WORKGROUP), language.cooperation
        cooperation = self._cooperation
        self._uniformity = cooperation.uniformity if cooperation else None
        # Where control flow decides which lanes run a subgroup operation, as in GLSL, a shared
        # case could change a result. So there even the first attempt avoids them.
        has_implicit_lanes = cooperation is not None and cooperation.thread is not None
        self._avoids_shared_cases = avoids_shared_cases or has_implicit_lanes
        self._uses_idioms = idioms is not None
        if self._uniformity and self._uses_idioms:
            module = without_dead_ends(module)
        self._module = module if Type.U8 in language.types else widen(module)
        self._language = language
        self._idioms = (frozenset({Idiom.HELPER}) if idioms is None else idioms) - language.lacks
        self._entry = entry or language.entry
        self._prefix = f"{entry}_" if entry else ""
        identifiers = Identifiers()
        self._function_names = {
            function.name: self._prefix + identifiers.claim(function.name, is_global=True)
            for function in module.functions
        }
        self._asks_for_reconvergence = False
        self._expressions = ExpressionWriter(language, self._prefix)
        self._writer = StatementWriter(language, self._expressions, self._idioms)

    def text(self, ending: Callable[[Translator], Body] = lambda _: []) -> str:
        """Returns the file.

        `ending` gives the entry point's last statements, which may use the kernel's buffers.
        """
        writer, has_globals = self._writer, self._language.binding is not None
        functions = [writer.function(self._function(each)) for each in self._module.functions]
        kernel, translator, used = self._translate(ir.Function(f"{self._prefix}run", self._module))
        buffers = [translator.identifiers[buffer.name] for buffer in self._module.buffers]
        uniform = self._uniform_buffers(buffers)
        self._check_convergence(kernel, frozenset({ID.text, FRAME.text, *buffers} - uniform))
        shared_arrays = self._take_shared_arrays(kernel)
        if not has_globals:
            kernel.body[:0] = map(Verbatim, shared_arrays)
        functions += self._kernel(kernel, buffers, used, ending(translator))
        helpers = [writer.function(helper) for helper in self._expressions.helpers.values()]
        top = self._heading()
        if has_globals:
            top += self._bindings(buffers, uniform) + shared_arrays
        parts = ["\n".join(top)] if top else []
        return "\n\n".join(parts + helpers + functions) + "\n"

    def _heading(self) -> list[str]:
        """Returns the file's first lines. They depend on what has been written so far."""
        needs = {
            Need.ALWAYS: True,
            Need.U64: Type.U64 in self._expressions.types,
            Need.LOOP_HINTS: self._writer.has_loop_hints,
            Need.SUBGROUPS: self._expressions.has_subgroup_operations,
            Need.RECONVERGENCE: self._asks_for_reconvergence,
        }
        lines = (line for line, need in self._language.heading if needs[need])
        return [line.format(size=self._group_size) for line in lines]

    def _bindings(self, buffers: list[str], uniform: set[str]) -> list[str]:
        """Declares the work list and the buffers as globals."""
        lines = []
        for number, name in enumerate([_WORK, *buffers]):
            template = self._language.binding
            if self._uniformity and name in uniform:
                template = self._uniformity.binding
            assert template
            lines.append(template.format(number=number, name=name))
        return lines

    def _check_convergence(self, kernel: Routine, inputs: Divergent) -> None:
        """Raises `NonUniform` if the language does not define one of the kernel's barriers.

        A kernel whose subgroup operations need maximal reconvergence asks for it, where it may.
        """
        module, cooperation, language = self._module, self._cooperation, self._language
        if self._uniformity:
            require_uniform_barriers(kernel, inputs)
        elif cooperation is None or self._group_size == 1:
            return
        elif cooperation.has_masks or not uses_subgroups(*module.blocks):
            after_continue = cooperation.reconverges_after_continue
            require_reconvergence(kernel, inputs, [Op.BARRIER], after_continue)
        elif language.reconvergence and not _is_uniform_by_default(module, kernel, inputs):
            self._language = replace(language, kernel=f"{language.kernel} {language.reconvergence}")
            self._asks_for_reconvergence = True

    def _uniform_buffers(self, buffers: list[str]) -> set[str]:
        """Returns the identifiers of the buffers that are only read, and that all threads share."""
        named = zip(self._module.buffers, buffers, strict=True)
        return {_WORK, *(name for buffer, name in named if buffer.role is Role.UNIFORM)}

    def _take_shared_arrays(self, kernel: Routine) -> list[str]:
        """Removes the shared arrays from the kernel's variables, and returns their declarations."""
        if self._cooperation is None:
            return []
        shared = [variable for variable, _ in kernel.variables if variable.is_shared]
        kernel.variables = [(v, is_zeroed) for v, is_zeroed in kernel.variables if not v.is_shared]
        template, size = self._cooperation.shared, self._group_size
        return [template.format(name=v.name, length=(v.length or 1) * size) for v in shared]

    def _function(self, function: ir.Function) -> Routine:
        routine, translator, _ = self._translate(function)
        routine.name = self._function_names[function.name]
        if self._language.dialect == "wgsl":
            _copy_assigned_parameters(routine, translator)
        return routine

    def _translate(self, function: ir.Function) -> Translated:
        """Turns the kernel or one of its functions into statements and declarations."""
        module, idioms, results = function.body, self._idioms, function.results
        if self._uses_idioms and Idiom.GOTO not in idioms:
            module = with_single_entries(module)
        translator = Translator(
            module,
            self._function_names,
            idioms,
            results,
            buffers_are_sliced=self._language.thread is None,
            precise=bool(self._language.precise),
        )
        body, unwritten = self._statements(module, translator)
        if results and falls_through(body):
            body += translator.returning(())
        elif self._uses_idioms and not results and body and isinstance(body[-1], Return):
            body.pop()
        uses, local_variables = Uses(body), translator.variables[function.arity :]
        at_top = uses.names
        if Idiom.SCOPED in idioms:
            at_top = at_top - uses.declare({variable.name for variable in local_variables})
        routine = Routine(
            function.name,
            [translator.variable(parameter.name) for parameter in function.parameters],
            body,
            results[0] if results else None,
            translator.outs,
            [(each, each.name in unwritten) for each in local_variables if each.name in at_top],
            function.inlining,
        )
        return Translated(routine, translator, uses.names)

    def _statements(self, module: ir.Module, translator: Translator) -> tuple[Body, set[str]]:
        """Returns a body's statements, and the variables that may be read before any write."""
        if self._uses_idioms:
            graph = StatementGraph(module, translator, self._idioms)
            layout = Layout(graph, self._idioms, self._avoids_shared_cases)
            body = JumpResolver(graph, translator, self._idioms).resolve(layout.body())
            take_loop_starts(body)
            self._add_true_conditions(body)
            unwritten = graph.unwritten
        else:
            body = structured_statements(module, translator)
            unwritten = set(translator.identifiers.values())
        if self._language.dialect == "wgsl":
            give_loops_an_exit(body)
        return body, unwritten

    def _add_true_conditions(self, body: Body) -> None:
        """Makes `while (true)` of each loop that a compiler might refuse without a condition."""
        for loop in all_statements(body):
            if not isinstance(loop, Loop) or loop.condition:
                continue
            if self._language.dialect == "wgsl":
                needs_condition = not loop.escapes  # only a `return` leaves it, if anything does
            else:
                needs_condition = loop.unroll is not None  # GCC refuses a hint on `for (;;)`
            if needs_condition:
                loop.condition = TRUE

    def _kernel(
        self, kernel: Routine, buffers: list[str], used: set[str], ending: Body
    ) -> list[str]:
        """Returns the text of the entry point, after that of the kernel if the two are apart."""
        language, writer = self._language, self._writer
        pointers = []
        if not language.binding:
            for buffer, name in zip(self._module.buffers, buffers, strict=True):
                pointers.append(self._pointer(name, buffer.role.is_read_only))
        if language.thread is None:  # the caller says which instance is to run
            parameters = [writer.parameter(ID), *pointers]
            if any(buffer.role is Role.FRAME for buffer in self._module.buffers):
                parameters.append(writer.parameter(STRIDE))
            head = language.kernel.format(name=self._entry, parameters=", ".join(parameters))
            return [writer.definition(head, kernel)]
        attribute = self._cooperation.attribute if self._cooperation else ""
        head = language.kernel.format(
            name=self._entry,
            parameters=", ".join([self._pointer(_WORK, is_read_only=True), *pointers]),
            attribute=attribute.format(size=self._group_size),
            size=self._group_size,
        )
        if ending:
            used = used | {ID.text}
        needed = [name for name in (ID, FRAME, STRIDE) if name.text in used]
        prologue = self._prologue(language.thread, needed)
        if Idiom.HELPER not in self._idioms:
            kernel.body = [*prologue, *kernel.body, *ending]
            return [writer.definition(head, kernel)]
        kernel.parameters = needed
        arguments = list(needed)
        if pointers:
            arguments += [Name(name, Type.U32) for name in buffers]
        call = Assign(None, Invoke(kernel.name, tuple(arguments)))
        main = Routine("", [], [*prologue, call, *ending])
        return [writer.function(kernel, pointers), writer.definition(head, main)]

    def _pointer(self, name: str, is_read_only: bool) -> str:
        """Declares a buffer as a parameter."""
        const, word = "const " if is_read_only else "", self._expressions.type(Type.U32)
        return self._language.pointer.format(const=const, type=word, name=name)

    def _prologue(self, position: str, needed: list[Name]) -> Body:
        """Returns the statements that read a thread's entry of the work list, or else return.

        `position` is the text of the thread's number. `needed` are those of `id`, `frame` and
        `stride` that the kernel uses.
        """

        def work(index: Expression) -> Element:
            return Element(_WORK, index, Type.U32)

        thread, body = Name(position, Type.U32), Body()
        if not self._language.thread_is_name:
            variable = Name("thread", Type.U32)
            body.append(Assign(variable, thread, declares=True))
            thread = variable
        count, entry = work(u32(WORK_COUNT)), apply(Op.ADD, thread, u32(WORK_INSTANCES))
        slot = work(apply(Op.ADD, entry, count))
        values = {
            ID: work(entry),
            FRAME: apply(Op.MUL, slot, work(u32(WORK_SLOT_STRIDE))),
            STRIDE: work(u32(WORK_FIELD_STRIDE)),
        }
        if self._uniformity:  # a list holds whole workgroups, so the test can be a uniform one
            thread = Name(self._uniformity.first_thread.format(size=self._group_size), Type.U32)
        body.append(If(negated(apply(Op.LT, thread, count)), [Return()]))
        return body + [Assign(name, values[name], declares=True) for name in needed]


def _for_cooperation(module: ir.Module, language: Language) -> tuple[ir.Module, Language]:
    """Adapts a cooperative module and the language to each other, or raises `Unwritable`."""
    cooperation, who = language.cooperation, f"cfgcut's {language.suffix} source"
    if cooperation is None:
        refuse_cooperation(module, who)
        return module, language
    if missing := set(convergent_in(*module.blocks)) - set(cooperation.spellings):
        raise Unwritable(f"{who} has no {min(missing)}")
    if cooperation.uniformity:  # whose rules also refuse all that the IR does not define
        language = replace(language, kernel=cooperation.uniformity.kernel)
    else:
        require_defined_convergence(module)
    if uses_subgroups(*module.blocks):
        if cooperation.has_masks:
            module = with_masks(module)
        if cooperation.thread:
            thread = cooperation.thread.format(size=size_of(module, WORKGROUP))
            language = replace(language, thread=thread, thread_is_name=False)
    # Shared arrays may be declared in the entry point, so the kernel cannot be a helper.
    return module, replace(language, lacks=language.lacks | cooperation.lacks | {Idiom.HELPER})


def _is_uniform_by_default(module: ir.Module, kernel: Routine, inputs: Divergent) -> bool:
    """Whether every convergent operation is in uniform control flow, with no extension's help."""
    uniform = Uniformity(module).whole
    if any(k not in uniform and any(convergent_in(b)) for k, b in enumerate(module.blocks)):
        return False
    try:
        require_reconvergence(kernel, inputs, CONVERGENT, after_continue=False)
    except NonUniform:
        return False
    return True


def _copy_assigned_parameters(routine: Routine, translator: Translator) -> None:
    """Copies each parameter that is assigned into a variable, since WGSL's are constant."""
    written = {target for each in all_statements(routine.body) for target in written_by(each)}
    for k, name in enumerate(routine.parameters):
        if name in written:
            routine.parameters[k] = translator.fresh(f"p{k}", name.type)
            routine.body.insert(0, Assign(name, routine.parameters[k], declares=True))
