"""Compiles many compute shaders, SPIRV-Cross's or cfgcut's own, in one start of glslang.

glslang spends a tenth of a second on its built-in declarations, and little on a shader. Given
several files it parses each by itself and links them. So each shader's global names get a suffix,
and its functions are afterwards cut out of the linked module. The first shader keeps its names.
Linked files must agree on the workgroup's size, so each gets its own back when it is cut out.
"""

import re
from collections.abc import Iterator, Mapping

from ....base.process import sandbox
from ....base.programs import TOOL_ENVIRONMENT
from ....reducer.formats.spirv.words import Instruction, binary, instructions, text
from ...chain.stages import Command, Job

_WORKGROUP = re.compile(
    rb"^layout\(local_size_x = (\d+)(?:, local_size_y = 1, local_size_z = 1)?\) in;$", re.M
)
_ANY_WORKGROUP = b"layout(local_size_x = 64) in;"
_GLOBAL_LINE = re.compile(rb"^[^\s#/].*", re.M)
# A global with an initialiser is not among these, since the linked `main` would initialise it.
_DECLARATION = re.compile(
    rb"[{}];?|(?:layout\(.*\)[\w ]* buffer|struct) (\w+)(?: { uint (\w+)\[\]; };)?"
    rb"|(?:}|(?:shared )?\w+) (\w+)(?:\[\d+\])?;"
    rb"|const \w+ (\w+)(?:\[\d+\])? = .*|\w+ (\w+)\(.*\)(?: {)?"
)
_VALUED_FUNCTION = re.compile(rb"^(?!void)\w+ \w+\(.*\)\s{\n(?:[ \n].*\n)*?}", re.M)
_REFUSED = re.compile(r"^ERROR: (\d+)\.comp:", re.M)
_ABOUT_AN_ID = ("Name", "MemberName", "Decorate", "MemberDecorate")
_LOCAL_SIZE, _BUILT_IN_WORKGROUP_SIZE = 17, (11, 25)
_FLOAT_ARITHMETIC = ("FNegate", "FAdd", "FSub", "FMul")


def compiled_together(glslang: Command, jobs: Mapping[int, Job]) -> dict[int, bytes]:
    """Compiles numbered shaders together, and returns the module of each that compiles. The rest
    need a run of their own."""
    jobs = {k: job for k, job in jobs.items() if not _lacks_a_return(job.data)}
    # The parts share the whole's capabilities, and a driver runs one with subgroups differently.
    subgroups = {k: job for k, job in jobs.items() if b"subgroup" in job.data}
    rest = {k: job for k, job in jobs.items() if k not in subgroups}
    return _compiled(glslang, subgroups) | _compiled(glslang, rest)


def _lacks_a_return(source: bytes) -> bool:
    """Whether a function with a result has no `return`. That is the commonest reason for a refusal,
    after which all the other shaders are parsed again."""
    return any(b"return" not in function for function in _VALUED_FUNCTION.findall(source))


def _compiled(glslang: Command, jobs: Mapping[int, Job]) -> dict[int, bytes]:
    """Links the shaders, again and again without those that glslang refuses, and cuts each
    one out."""
    names = {k: found for k, job in jobs.items() if (found := _global_names(job.data))}
    sizes = {k: int(_WORKGROUP.findall(jobs[k].data)[0]) for k in names}
    while len(names) > 1:
        first, *others = names
        with sandbox() as box:
            for k, own in names.items():
                source = jobs[k].data if k == first else _renamed(jobs[k].data, own, k)
                (box.folder / f"{k}.comp").write_bytes(_WORKGROUP.sub(_ANY_WORKGROUP, source))
            words = [glslang.program.path, *glslang.arguments, "--keep-uncalled", "-o", "all.spv"]
            words += [f"{k}.comp" for k in names]
            seconds, idle = jobs[first].limit
            seconds *= 1 + len(others) / 8
            run = box.run(words, b"", seconds, cwd=box.folder, env=TOOL_ENVIRONMENT, idle=idle)
            if run.ok:
                entries = {first: "main"} | {k: f"mainOf{k}(" for k in others}
                try:
                    linked = _LinkedModule((box.folder / "all.spv").read_bytes())
                    return {k: linked.cut(entry, sizes[k]) for k, entry in entries.items()}
                except (OSError, LookupError, ValueError):
                    break
        refused = set(map(int, _REFUSED.findall(run.messages))) & names.keys()
        if not refused:
            break
        names = {k: own for k, own in names.items() if k not in refused}
    return {}


def _global_names(source: bytes) -> set[bytes] | None:
    """Returns the names that a shader declares, or None if it has a line that cannot be linked
    safely."""
    lines = _GLOBAL_LINE.findall(source)
    matches = [_DECLARATION.fullmatch(line) for line in lines if not _WORKGROUP.match(line)]
    if len(matches) != len(lines) - 1 or not all(matches) or b"gl_WorkGroupSize" in source:
        return None
    return {name for match in matches if match for name in match.groups() if name}


def _renamed(source: bytes, names: set[bytes], number: int) -> bytes:
    return re.sub(rb"\b(?:%b)\b" % b"|".join(sorted(names)), rb"\g<0>Of%d" % number, source)


class _LinkedModule:
    """The SPIR-V of several shaders, sorted into its preamble, its globals and its functions."""

    def __init__(self, code: bytes) -> None:
        self._header = code
        self._preamble: list[Instruction] = []
        self._about: dict[int, list[Instruction]] = {}
        self._globals: dict[int, Instruction] = {}
        self._functions: dict[int, list[Instruction]] = {}
        body = None
        for op, words in instructions(code):
            if op == "Function":
                body = self._functions[words[1]] = []
            if body is not None:
                body.append((op, words))
            elif op in _ABOUT_AN_ID:
                self._about.setdefault(words[0], []).append((op, words))
            elif op.startswith(("Type", "Constant", "Variable", "Undef")):
                result = words[0] if op.startswith("Type") else words[1]  # after the result's type
                self._globals[result] = (op, words)
            else:
                self._preamble.append((op, words))
        self._entries = {
            text(words[1:]): function
            for function in self._functions
            for op, words in self._about.get(function, ())
            if op == "Name"
        }

    def cut(self, name: str, workgroup: int) -> bytes:
        """Returns a module with this function as its `main`. It has no names."""
        entry = self._entries[name]
        functions = [entry]
        for function in functions:
            called = (words[2] for op, words in self._functions[function] if op == "FunctionCall")
            functions += [callee for callee in dict.fromkeys(called) if callee not in functions]
        preamble = [*self._entered_at(entry, workgroup)]
        code = [each for function in functions for each in self._functions[function]]
        # A literal that equals an id only keeps a global that nothing uses.
        used = {word for _, words in (*preamble, *code) for word in words}
        kept = []
        for result in reversed(self._globals):
            if result in used:
                kept.append(result)
                used.update(self._globals[result][1])
        about = (each for result in kept for each in self._about.get(result, ()))
        decorations = [
            (op, words)
            for op, words in about
            if op.endswith("Decorate") and words[1:] != _BUILT_IN_WORKGROUP_SIZE
        ]
        for op, words in code:
            if op in _FLOAT_ARITHMETIC:  # for `NoContraction`
                decorations += (e for e in self._about.get(words[1], ()) if e[0] == "Decorate")
        declared = [self._globals[result] for result in reversed(kept)]
        return binary(self._header, [*preamble, *decorations, *declared, *code])

    def _entered_at(self, entry: int, workgroup: int) -> Iterator[Instruction]:
        """Yields the preamble, changed so that it has this entry point and size of workgroup."""
        for op, words in self._preamble:
            if op == "ExecutionMode" and words[1] == _LOCAL_SIZE:
                words = (*words[:2], workgroup, 1, 1)
            at = {"EntryPoint": 1, "ExecutionMode": 0}.get(op)
            yield op, words if at is None else (*words[:at], entry, *words[at + 1 :])
