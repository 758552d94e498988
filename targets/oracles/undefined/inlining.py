"""Marks the functions of a module for inlining, so that the search can follow calls to them."""

import re
from collections import Counter
from itertools import count

import networkx

_DEFINITION = re.compile(
    r'^define [^@\n]*(@(?:[-\w$.]+|"[^"]*"))\(.*\{\n(?s:(.*?))^\}', re.MULTILINE
)
_CALL = re.compile(r'\b(?:call|invoke) [^@\n]*(@(?:[-\w$.]+|"[^"]*"))\(')
_CALL_LINE = re.compile(r"^  (?:%\S+ = )?(?:tail |notail )?call [^@\n]*@(?!llvm\.).*", re.MULTILINE)
_UNDEFINED_ARGUMENT = re.compile(r"(?<=[( ])(i\d+)((?: \w+)*) (?:undef|poison)(?=[,)])")
_MOST_NEW_LINES = 200_000
"""Inlining may add this many lines, which take some seconds to search. The cheapest go first."""


def functions_to_inline(text: str) -> list[str]:
    """Returns the names, without `@` and quotes, of the functions whose calls are followed.

    `text` is as LLVM prints it. A function that calls itself, even indirectly, is left out.
    """
    bodies = dict(_DEFINITION.findall(text))
    calls = {
        name: Counter(callee for callee in _CALL.findall(body) if callee in bodies)
        for name, body in bodies.items()
    }
    graph: networkx.DiGraph[str] = networkx.DiGraph(
        {name: list(callees) for name, callees in calls.items()}
    )
    cycles = networkx.condensation(graph)
    lines: dict[str, int] = {}  # of each function that is not recursive, with its callees inlined
    for node in reversed(list(networkx.topological_sort(cycles))):
        name, *others = cycles.nodes[node]["members"]
        if not others and name not in calls[name]:
            inlined = (lines.get(callee, 0) * times for callee, times in calls[name].items())
            lines[name] = bodies[name].count("\n") + sum(inlined)
    times_called = Counter[str]()
    for callees in calls.values():
        times_called.update(callees)
    costs = {name: size * times_called[name] for name, size in lines.items() if times_called[name]}
    chosen, spent = [], 0
    for name in sorted(costs, key=costs.__getitem__):
        spent += costs[name]
        if spent > _MOST_NEW_LINES:
            break
        chosen.append(name[1:].strip('"'))
    return chosen


def with_arguments_in_locals(text: str) -> str:
    """Has each call load its undefined integer arguments from locals that are never written.

    The inliner would otherwise fold `and undef, -2` to 0, and the very use that is sought with it.
    """
    numbers = count()

    def rewritten(line: re.Match[str]) -> str:
        loads = []

        def loaded(argument: re.Match[str]) -> str:
            name, type_ = f"%cfgcut.argument{next(numbers)}", argument[1]
            loads.append(f"  {name}.at = alloca {type_}\n  {name} = load {type_}, ptr {name}.at\n")
            return f"{type_}{argument[2]} {name}"

        call = _UNDEFINED_ARGUMENT.sub(loaded, line[0])
        return "".join([*loads, call])

    return _CALL_LINE.sub(rewritten, text)
