"""Writes a module. Numbered values, blocks and globals are numbered afresh, with no gaps."""

import re
from collections.abc import Sequence
from itertools import count
from operator import itemgetter

from ...outline import Ending
from ..ssa.model import Block, Exit, Function, Program, Statement, cached
from .model import Kind, callee, source
from .syntax import LOCAL, NAME, mask, unmask

_BLOCK_ADDRESS = re.compile(rf"blockaddress\s*\(\s*(@{NAME})\s*,\s*%({NAME})\s*\)")
_NUMBERED_GLOBAL = re.compile(r"@\d+\b")
_NUMBERED_LOCAL = re.compile(r"%\d")
# Stands for a function's own name in `code_of`, so that the name does not count as a use.
_NAME_MARK = "\0"
# These get a blank line above them, as does the first entity of any other kind.
_SPACED = ("define", Kind.DECLARATION)


@cached
def write_module(program: Program) -> bytes:
    """Returns a module's text. What no edit has touched is copied from the input."""
    entities = [(s.key, s, s.note or None) for s in program.globals]
    entities += [(f.definition.key, f.definition, source(f)) for f in program.functions]
    entities.sort(key=itemgetter(0))
    if any(text is None for _, _, text in entities):  # An edit may have changed any list of uses.
        entities = [e for e in entities if e[1].result not in ("uselistorder", "uselistorder_bb")]
    names = (s.result or "" for _, s, _ in entities)
    numbered = [name for name in names if name[0] == "@" and name[1:].isdecimal()]
    numbers = {name: f"@{k}" for k, name in enumerate(numbered) if name != f"@{k}"}
    functions = {function.name: function for function in program.functions}
    texts, previous = [], None
    for _, head, text in entities:
        if text is None:
            function = functions.get(head.result or "")
            text = write_function(function) if function else unmask(head.form) + "\n"
            if previous is not None and (head.op in _SPACED or head.op != previous):
                text = "\n" + text
        if numbers and head.op is not Kind.TYPE and "@" in text:
            text = _replace_outside_strings(text, _NUMBERED_GLOBAL, numbers)
        if "blockaddress" in text:
            text = _replace_outside_strings(
                text, _BLOCK_ADDRESS, _block_addresses(text, functions, numbers)
            )
        texts.append(text)
        previous = head.op
    return "".join((*texts, program.form.trailer)).encode(errors="surrogateescape")


def _replace_outside_strings(text: str, pattern: re.Pattern[str], spellings: dict[str, str]) -> str:
    """Replaces the matches of a pattern that `spellings` lists, outside strings and comments."""
    pieces: list[str] = []
    position = 0
    for match in pattern.finditer(mask(text)):
        if match[0] in spellings:
            pieces += (text[position : match.start()], unmask(spellings[match[0]]))
            position = match.end()
    return "".join(pieces) + text[position:]


def _block_addresses(
    text: str, functions: dict[str, Function], numbers: dict[str, str]
) -> dict[str, str]:
    """Returns the new text of each `blockaddress` that has changed.

    The address of a block that is gone, or that is now the entry, becomes null.
    """
    old_names = {new: old for old, new in numbers.items()}
    spellings = {}
    for match in _BLOCK_ADDRESS.finditer(mask(text)):
        function, label = functions.get(old_names.get(match[1], match[1])), unmask(match[2])
        if function is None or label not in function.blocks or label == function.entry:
            spellings[match[0]] = "null"
        elif source(function) is None:
            name = _local_names(function).get(_name(label), _name(label))
            spellings[match[0]] = f"blockaddress({match[1]}, {name})"
    return spellings


@cached
def write_function(function: Function) -> str:
    """Returns a function's text, with its locals renumbered or shortened."""
    head, code = function.definition.form, code_of(function)
    names = _local_names(function) if head.short_names or _NUMBERED_LOCAL.search(code) else {}
    if any(old != new for old, new in names.items()):
        code = LOCAL.sub(lambda name: names.get(name[0], name[0]), code)
    entry = names.get(_name(function.entry), "%entry")
    is_needless = head.short_names and len(function.blocks) == 1 and "%0" not in names.values()
    if is_needless or entry[1:].isdecimal():
        code = code.replace(f"{{\n{entry}:\n", "{\n", 1)
    return unmask(code.replace(f"{_NAME_MARK}(", f"{function.name}(", 1).replace("\n%", "\n"))


@cached
def code_of(function: Function) -> str:
    """Returns a function's masked code, without its own name and with `%` before each label."""
    head = function.definition.form
    parameters = [f"{s.form.text} {s.result}" for s in function.parameters]
    if head.variadic:
        parameters.append("...")
    signature = f"{_NAME_MARK}({', '.join(parameters)})"
    blocks = "\n".join([_block(block, label) for label, block in function.blocks.items()])
    return " ".join(filter(None, (head.before, signature, head.after, f"{{\n{blocks}}}\n")))


def _name(label: str) -> str:
    return mask(f"%{label}") if label[0] == '"' else f"%{label}"


@cached
def _block(block: Block, label: str) -> str:
    lines = [f"{_name(label)}:", *map(write_statement, block.statements), write_exit(block.exit)]
    return "\n  ".join(lines) + "\n"


def write_statement(s: Statement, onward: str = "") -> str:
    """Returns an instruction's masked code. `onward` goes before its attachments."""
    if s.sources is None:
        code = s.form.text % s.operands
    else:
        pairs = zip(s.operands, s.sources, strict=True)
        code = f"{s.form.text} {', '.join([f'[ {value}, {_name(b)} ]' for value, b in pairs])}"
    return f"{s.result} = {code}{onward}{s.note}" if s.result else f"{code}{onward}{s.note}"


def write_exit(exit_: Exit) -> str:
    """Returns a terminator's masked code."""
    targets = [f"label {_name(target)}" for target in exit_.targets]
    if action := exit_.action:
        if action.op == "call":  # An invoke or a callbr is held as the call that it makes.
            text = action.form.text.replace("call", exit_.op, 1)
            action = action._replace(form=action.form._replace(text=text))
        return write_statement(action, _onward(exit_, targets))
    match exit_.ending:
        case Ending.JUMP:
            code = f"br {targets[0]}"
        case Ending.BRANCH:
            code = f"br i1 {exit_.value}, {targets[0]}, {targets[1]}"
        case Ending.SWITCH:
            cases = zip(exit_.cases, targets[1:], strict=True)
            arms = "".join(f"    {exit_.type} {case.value!s}, {target}\n" for case, target in cases)
            code = f"switch {exit_.type} {exit_.value}, {targets[0]} [\n{arms}  ]"
        case Ending.RETURN:
            code = f"ret {exit_.type} {exit_.value}" if exit_.value else "ret void"
        case _:
            code = "unreachable"
    return code + exit_.note


def _onward(exit_: Exit, targets: Sequence[str]) -> str:
    """Returns the labels of a terminator that has an action, in that terminator's syntax."""
    match exit_.op:
        case "invoke":
            return f"\n          to {targets[0]} unwind {targets[1]}"
        case "callbr":
            return f"\n          to {targets[0]} [{', '.join(targets[1:])}]"
        case "indirectbr":
            return f", [{', '.join(targets)}]"
        case "catchswitch":
            *handlers, unwind = targets if exit_.rest else (*targets, "to caller")
            return f" [{', '.join(handlers)}] unwind {unwind}"
        case "catchret":
            return f" to {targets[0]}"
        case "cleanupret":
            return f" unwind {targets[0] if targets else 'to caller'}"
        case _:
            return ""


@cached
def _local_names(function: Function) -> dict[str, str]:
    """Returns the name under which each numbered or shortened value and block is written."""
    order = [parameter.result or "" for parameter in function.parameters]
    for label, block in function.blocks.items():
        order += (_name(label), *[s.result for s in block.steps() if s.result])
    numbered = [name for name in order if name[1:].isdecimal()]
    names, values = {}, function.definitions()
    if function.definition.form.short_names:
        blocks, others = count(), count()
        names = {n: f"%v{next(others)}" if n in values else f"%b{next(blocks)}" for n in order}
        # A later LLVM may make an intrinsic void as it reads it, and then cannot have it named.
        used = {o for s in function.steps() for o in s.operands}
        used.update(block.exit.value or "" for block in function.blocks.values())
        ignored = {name for name, s in values.items() if callee(s).startswith("@llvm.")} - used
        numbered = [name for name in numbered if name in ignored]
    return names | {name: f"%{k}" for k, name in enumerate(numbered)}
