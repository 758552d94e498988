"""Edits to LLVM IR text that make it fit for LLVM's own suite. None changes what it computes."""

import re
from dataclasses import dataclass

_STRING = r'"[^"\n]*"'
_COMMENT = re.compile(rf"({_STRING})|[ \t]*;.*")
_FUNCTION = re.compile(r"^define .*?^}", re.M | re.S)
_NUMBERED = re.compile(rf"{_STRING}|%(\d+)\b|^(\d+):", re.M)
_DEFINED = re.compile(r"^define ([^@\n]*)@([\w.$]+)\(", re.M)


def without_comments(text: str) -> str:
    """A capture may hold another test's RUN and CHECK lines."""
    lines = (line for line in text.split("\n") if not line.lstrip().startswith(";"))
    return "\n".join(_COMMENT.sub(lambda match: match[1] or "", line) for line in lines).strip()


def exported_functions(text: str) -> list[str]:
    """Those that no pass may delete."""
    deletable = re.compile("internal|private|linkonce|available_externally")
    return [name for head, name in _DEFINED.findall(text) if not deletable.search(head)]


def with_named_values(text: str) -> str:
    """`%3` becomes `%v3` or `%bb3`. The text must have no comments."""
    if re.search(r"^%\d+ = type|blockaddress\(", text, re.M):  # numbers that are not local
        return text
    return _FUNCTION.sub(lambda match: _named(match[0]), text)


def _named(function: str) -> str:
    header, _, body = function.partition("\n")
    labels = set(re.findall(r"^(\d+):", body, re.M))
    values = {*re.findall(r"%(\d+)\b", header), *re.findall(r"^\s*%(\d+) =", body, re.M)}
    implicit = {match[1] for match in _NUMBERED.finditer(body) if match[1]} - labels - values
    if not re.match(rf"\s*([\w.$-]+|{_STRING}):", body):
        entry = min(implicit, key=int, default="")
        labels.add(entry)
        implicit.discard(entry)
        if entry or not re.search(r"%entry\b|^entry:", function, re.M):
            body = f"{entry or 'entry'}:\n{body}"
    if implicit:
        return function
    suffix = ""
    while re.search(rf"(%|^)(v|bb)\d+{suffix}(?![\w.$-])", function, re.M):
        suffix += "_"

    def name(match: re.Match[str]) -> str:
        if match[2]:
            return f"bb{match[2]}{suffix}:"
        return f"%{'bb' if match[1] in labels else 'v'}{match[1]}{suffix}" if match[1] else match[0]

    return _NUMBERED.sub(name, f"{header}\n{body}")


@dataclass(frozen=True, slots=True)
class Printing:
    """A `main` to append to the module under test, and the lines that it should print."""

    text: str
    lines: tuple[str, ...]


def printing_main(main: str) -> Printing | None:
    """From a reproducer's `main.ll`, which compares in silence. None for any other text.

    It is `optnone`, so that the passes under test leave it alone and inline nothing into it.
    """
    loop = re.search(r"^entry:\n.*?(?=^  %next = )", main, re.M | re.S)
    instances = re.search(r"%more = icmp ult i32 %next, (\d+)", main)
    byte = re.search(r"@memcmp\((ptr|i8\*)", main)
    expected = {
        k: re.findall(r"i32 (\d+)", words)
        for k, words in re.findall(r"^@expected(\d+) = global \S+ x i32\] (.*)", main, re.M)
    }
    if not (loop and instances and byte and int(instances[1])):
        return None
    count, word = int(instances[1]), byte[1].replace("i8", "i32")
    columns = [(k, i) for k, words in expected.items() for i in range(len(words) // count)]
    pattern = "%u:" + " %u" * len(columns)
    array = f"[{len(pattern) + 2} x i8]"
    whole = byte[1].replace("i8", array)
    body = [f"%format = getelementptr {array}, {whole} @format, i32 0, i32 0"]
    for k, i in columns:
        body.append(f"%at{k}.{i} = getelementptr i32, {word} %own{k}, i32 {i}")
        body.append(f"%word{k}.{i} = load i32, {word} %at{k}.{i}")
    words = "".join(f", i32 %word{k}.{i}" for k, i in columns)
    body += [
        f"%printed = call i32 ({byte[1]}, ...) @printf({byte[1]} %format, i32 %id{words})",
        "%next = add i32 %id, 1",
        f"%more = icmp ult i32 %next, {count}",
        "br i1 %more, label %run, label %done",
    ]
    text = [
        *re.findall(r"^@buffer\d+ = .*", main, re.M),
        f'@format = constant {array} c"{pattern}\\0A\\00"',
        "",
        f"declare i32 @printf({byte[1]}, ...)",
        "",
        "define i32 @main() noinline optnone {",
        loop[0].rstrip(),
        *(f"  {line}" for line in body),
        "done:\n  ret i32 0\n}",
    ]
    lines = (
        " ".join([f"{n}:", *(expected[k][n * len(expected[k]) // count + i] for k, i in columns)])
        for n in range(count)
    )
    return Printing("\n".join(text), tuple(lines))
