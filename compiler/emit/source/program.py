"""Puts a module's functions, its kernel and the entry point around it together as one file."""

from collections.abc import Callable
from dataclasses import replace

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
from ..shader import WORKGROUP_SIZE
from ..widen import widen
from .behaviours import give_loops_an_exit
from .declarations import Mentions, take_starts
from .declared import as_declared
from .expressions import Speller
from .flow import Flow, with_single_entries
from .jumps import Jumps
from .languages import Language
from .layout import Layout
from .reconvergence import require_defined_meetings, require_reconvergence
from .scope import FRAME, ID, STRIDE, Identifiers, Scope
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
    apply,
    bodies,
    falls,
    negated,
    written_by,
)
from .uniformity import NonUniform, require_uniform_barriers, without_dead_ends
from .writer import Writer

_WORK = "work"


def _for_groups(module: ir.Module, language: Language) -> tuple[ir.Module, Language]:
    """Shared arrays are declared in the entry point, so the kernel is no helper."""
    groups, who = language.groups, f"cfgcut's {language.suffix} source"
    if groups is None:
        refuse_cooperation(module, who)
        return module, language
    for op in sorted(set(convergent_in(*module.blocks)) - set(groups.spellings)):
        raise Unwritable(f"{who} has no {op}")
    lacks = language.lacks | groups.lacks | {Idiom.HELPER}
    if groups.uniform:
        language = replace(language, kernel=groups.uniform.kernel)
    else:  # the rules of a language that proves uniformity cover this too
        require_defined_meetings(module)
    if uses_subgroups(*module.blocks):
        module = with_masks(module) if groups.has_masks else module
        if groups.thread:
            thread = groups.thread.format(size=size_of(module, WORKGROUP))
            language = replace(language, thread=thread)
    return module, replace(language, lacks=lacks)


def _meets_uniformly(module: ir.Module, kernel: Routine, divergent: frozenset[str]) -> bool:
    """Whether every convergent operation is in control flow that is uniform without being asked."""
    whole = Uniformity(module).whole
    if any(k not in whole and any(convergent_in(b)) for k, b in enumerate(module.blocks)):
        return False
    try:
        require_reconvergence(kernel, divergent, CONVERGENT, after_continue=False)
    except NonUniform:
        return False
    return True


class Program:
    def __init__(
        self,
        module: ir.Module,
        language: Language,
        idioms: frozenset[Idiom] | None,
        entry: str | None = None,
        splits_cases: bool = False,
    ) -> None:
        """With no idioms at all, the module is structured, and is written as it declares itself.

        With `splits_cases`, a shared case that leads to a meeting is written after its switch.
        """
        module = flattened(module)
        self._size, self._groups = WORKGROUP_SIZE, None
        if is_cooperative(module):
            module, language = _for_groups(module, language)
            self._size, self._groups = size_of(module, WORKGROUP), language.groups
        self._uniform = self._groups.uniform if self._groups else None
        self._splits_cases = splits_cases or bool(self._groups and self._groups.thread)
        if self._uniform and idioms is not None:
            module = without_dead_ends(module)
        self._module = module if Type.U8 in language.types else widen(module)
        self._language, self._is_raised = language, idioms is not None
        self._idioms = (frozenset({Idiom.HELPER}) if idioms is None else idioms) - language.lacks
        self._entry, self._prefix = entry or language.entry, f"{entry}_" if entry else ""
        identifiers = Identifiers()
        self._functions = {
            each.name: self._prefix + identifiers.claim(each.name, is_global=True)
            for each in module.functions
        }
        self._spell = Speller(language, self._prefix)
        self._writer = Writer(language, self._spell, self._idioms)

    def text(self, ending: Callable[[Scope], Body] = lambda _: []) -> str:
        """`ending` gives the entry point's last statements, which may use the kernel's buffers."""
        language, writer, spell = self._language, self._writer, self._spell
        functions = [writer.function(self._function(each)) for each in self._module.functions]
        scope, kernel, used = self._routine(ir.Function(f"{self._prefix}run", self._module))
        buffers = [scope.names[each.name] for each in self._module.buffers]
        read_only = self._read_only(buffers)
        self._settle_reconvergence(kernel, frozenset({ID.text, FRAME.text, *buffers} - read_only))
        shared = self._shared_arrays(kernel)
        if not language.binding:
            kernel.body[:0] = map(Verbatim, shared)
        functions += self._kernel(kernel, buffers, used, ending(scope))
        text = "\n\n".join([*map(writer.function, spell.helpers.values()), *functions])
        named = " ".join(language.types[each].name for each in spell.types) + text
        top = [line.format(size=self._size) for line, need in language.heading if need in named]
        for number, name in enumerate([_WORK, *buffers] if language.binding else ()):
            binding = self._uniform.binding if self._uniform and name in read_only else None
            top.append((binding or language.binding or "").format(number=number, name=name))
        top += shared if language.binding else ()
        return "\n".join([*top, *[""] * bool(top), text, ""])

    def _settle_reconvergence(self, kernel: Routine, divergent: frozenset[str]) -> None:
        """Asks for maximal reconvergence if the kernel needs it and may. Raises `NonUniform` if the
        language does not define one of its barriers."""
        module, groups, language = self._module, self._groups, self._language
        if self._uniform:
            require_uniform_barriers(kernel, divergent)
        elif groups is None or self._size == 1:
            return
        elif groups.has_masks or not uses_subgroups(*module.blocks):
            require_reconvergence(
                kernel, divergent, [Op.BARRIER], groups.reconverges_after_continue
            )
        elif language.reconvergence and not _meets_uniformly(module, kernel, divergent):
            self._language = replace(language, kernel=f"{language.kernel} {language.reconvergence}")

    def _read_only(self, buffers: list[str]) -> set[str]:
        named = zip(self._module.buffers, buffers, strict=True)
        return {_WORK, *(name for each, name in named if each.role is Role.UNIFORM)}

    def _shared_arrays(self, kernel: Routine) -> list[str]:
        """Takes them from its variables, and gives their declarations."""
        shared = [each for each, _ in kernel.variables if each.is_shared]
        kernel.variables = [pair for pair in kernel.variables if not pair[0].is_shared]
        template = self._groups.shared if self._groups else ""
        return [template.format(name=v.name, length=(v.length or 1) * self._size) for v in shared]

    def _function(self, function: ir.Function) -> Routine:
        scope, routine, _ = self._routine(function)
        routine.name = self._functions[function.name]
        if self._language.dialect == "wgsl":
            written = {n for body in bodies(routine.body) for s in body for n in written_by(s)}
            for k, name in enumerate(routine.parameters):
                if name in written:
                    routine.parameters[k] = given = scope.fresh(f"p{k}", name.type)
                    routine.body.insert(0, Assign(name, given, declares=True))
        return routine

    def _routine(self, function: ir.Function) -> tuple[Scope, Routine, set[str]]:
        """Also the names that it mentions."""
        module, idioms, results = function.body, self._idioms, function.results
        if self._is_raised and Idiom.GOTO not in idioms:
            module = with_single_entries(module)
        own_words, precise = self._language.thread is None, bool(self._language.precise)
        scope = Scope(module, self._functions, idioms, results, own_words, precise)
        if self._is_raised:
            flow = Flow(module, scope, idioms)
            layout = Layout(flow, idioms, self._splits_cases)
            body = Jumps(flow, scope, idioms).resolve(layout.body())
            self._polish(body)
            unwritten = flow.unwritten
        else:
            body, unwritten = as_declared(module, scope), set(scope.names.values())
        if self._language.dialect == "wgsl":
            give_loops_an_exit(body)
        if results and falls(body):
            body += scope.returning(())
        elif self._is_raised and not results and body and isinstance(body[-1], Return):
            body.pop()
        mentions, own = Mentions(body), scope.variables[function.arity :]
        declared = mentions.declare({each.name for each in own if Idiom.SCOPED in idioms})
        used = mentions.names - declared
        routine = Routine(
            function.name,
            [scope.name(each.name) for each in function.parameters],
            body,
            results[0] if results else None,
            scope.outs,
            [(each, each.name in unwritten) for each in own if each.name in used],
            function.inlining,
        )
        return scope, routine, mentions.names

    def _polish(self, body: Body) -> None:
        take_starts(body)
        for each in (statement for part in bodies(body) for statement in part):
            if isinstance(each, Loop) and not each.condition:
                if self._language.dialect == "wgsl":
                    needs_one = not each.escapes  # only a `return` leaves it, if anything does
                else:
                    needs_one = each.unroll is not None  # GCC refuses a hint on `for (;;)`
                each.condition = TRUE if needs_one else None

    def _kernel(
        self, kernel: Routine, buffers: list[str], used: set[str], ending: Body
    ) -> list[str]:
        language, writer, word = self._language, self._writer, self._spell.type(Type.U32)
        pointers = [
            language.pointer.format(const="const " * each.role.is_read_only, type=word, name=name)
            for each, name in zip(self._module.buffers, buffers, strict=True)
            if not language.binding
        ]
        if language.thread is None:
            has_frame = any(each.role is Role.FRAME for each in self._module.buffers)
            parameters = [writer.parameter(ID), *pointers, *[writer.parameter(STRIDE)] * has_frame]
            head = language.kernel.format(name=self._entry, parameters=", ".join(parameters))
            return [writer.definition(head, kernel)]
        work = language.pointer.format(const="const ", type=word, name=_WORK)
        attribute = self._groups.attribute.format(size=self._size) if self._groups else ""
        listed = ", ".join([work, *pointers])
        head = language.kernel.format(
            name=self._entry, parameters=listed, attribute=attribute, size=self._size
        )
        needed = [
            name for name in (ID, FRAME, STRIDE) if name.text in used or (ending and name is ID)
        ]
        opening = self._opening(language.thread, needed)
        if Idiom.HELPER not in self._idioms:
            kernel.body = [*opening, *kernel.body, *ending]
            return [writer.definition(head, kernel)]
        kernel.parameters = needed
        passed = [*needed, *(Name(name, Type.U32) for name in buffers if pointers)]
        main = Routine(
            "", [], [*opening, Assign(None, Invoke(kernel.name, tuple(passed))), *ending]
        )
        return [writer.function(kernel, pointers), writer.definition(head, main)]

    def _opening(self, position: str, needed: list[Name]) -> Body:
        """Reads the work list."""

        def work(index: Expression) -> Element:
            return Element(_WORK, index, Type.U32)

        thread, body = Name(position, Type.U32), Body()
        if (
            not self._language.binding or " " in position
        ):  # a kernel's position is too long to repeat
            body.append(Assign(named := Name("thread", Type.U32), thread, declares=True))
            thread = named
        listed = apply(Op.ADD, thread, u32(3))
        values = {
            ID: work(listed),
            FRAME: apply(Op.MUL, work(apply(Op.ADD, listed, work(u32(0)))), work(u32(1))),
            STRIDE: work(u32(2)),
        }
        if self._uniform:  # a list holds whole workgroups
            thread = Name(self._uniform.first_thread.format(size=self._size), Type.U32)
        body.append(If(negated(apply(Op.LT, thread, work(u32(0)))), [Return()]))
        return body + [Assign(name, values[name], declares=True) for name in needed]
