"""The buffers of an entry by their names, and reruns on other starting contents of one."""

import re
from copy import copy

from ..errors import ReducerError
from ..formats.llvm.syntax import unmask
from ..formats.llvm.writer import write_statement
from ..meaning.interface import FirstRead
from ..meaning.runs import Agreement, Compared, Doubt, listed
from .inputs import Inputs
from .machine import Executable, Machine
from .module import LoadedModule
from .source_names import SourceNames
from .values import Pointer
from .witness import compare


def find(module: LoadedModule, entry: str, name: str) -> str:
    """Returns the interpreter's name for the buffer of a pointer parameter or of a variable."""
    known: dict[str, str] = {}
    variables = SourceNames(module).parameters(entry)
    for place, parameter in enumerate(module.functions[entry].parameters, 1):
        if module.types[parameter.type].kind == "pointer":
            own = parameter.result or ""
            for each in (variables.get(own, {}).get("name"), unmask(own), f"argument {place}"):
                known[each or unmask(own)] = f"argument {place}"
    known |= {each: each for each in module.variables}
    if name.startswith(("<", "result ")):  # one that another buffer or a stand-in leads to
        return name
    for spelling in (name, f"%{name}", f"@{name}"):
        if spelling in known:
            return known[spelling]
    raise ReducerError(f"{unmask(entry)} has no buffer {name}; it has {listed([*known]) or 'none'}")


def first_read(stopped: Machine, entry: str, buffer: str, offset: int) -> FirstRead:
    """Describes the read of a word, given a run that has been stopped there."""
    field, place = _field_at(stopped.module, entry, buffer, offset), stopped.place
    function, result = stopped.stopped_at or (None, "")
    load = function.definitions().get(result) if function else None
    if load is None:  # a copy, which has no result
        return FirstRead(field, place)
    if line := SourceNames(stopped.module).line_of(load):
        place += f", at {line}"
    address = unmask(load.ids()[0]) if load.op == "load" else ""
    # Clang calls a field's address after the field, unless it discards the names of values.
    if not field and re.fullmatch(r"%[A-Za-z_][\w.]*", address):
        field = address
    return FirstRead(
        field, f"{place} (`{unmask(write_statement(load)).partition(', !')[0].strip()}`)"
    )


def _field_at(module: LoadedModule, entry: str, buffer: str, offset: int) -> str:
    """Returns the source's name for the word at an offset of a buffer, or "" if it has none."""
    names = SourceNames(module)
    if variable := module.variables.get(buffer):
        return names.field(names.variable(variable), offset, is_pointer=False)
    for place, parameter in enumerate(module.functions[entry].parameters, 1):
        if buffer == f"argument {place}":
            described = names.parameters(entry).get(parameter.result or "", {})
            return names.field(described, offset, is_pointer=True)
    return ""


def rerun(
    before: Machine, module: Executable, entry: str, inputs: Inputs, buffer: str
) -> Compared[Machine]:
    """Runs a module on other inputs that have the same objects, and compares all but one buffer.

    A declared function that is given a pointer into the buffer may or may not read stale words.
    """
    names, callee = (buffer, f"<{buffer}>"), None
    before = copy(before)
    before.calls = list(before.calls)
    for number, call in enumerate(before.calls):
        seen = list(call.seen)
        for place, argument in enumerate(call.arguments):
            if type(argument) is Pointer and argument.region and argument.region.name in names:
                seen[place], callee = [], call.name
        before.calls[number] = call._replace(seen=tuple(seen))
    found = compare(before, module, entry, inputs=inputs, apart=names)
    if callee and isinstance(found, Agreement):
        return Doubt(found.after, f"{callee}, which is only declared, may read {buffer}")
    return found
