"""Edits a compiler's input so that it is fit for LLVM's own suite.

The input may be a user's capture, so these work on text. None changes what it computes.
"""

import re

_STRING = r'"[^"\n]*"'
_COMMENT = re.compile(rf"({_STRING})|[ \t]*;.*")
_FUNCTION = re.compile(r"^define .*?^}", re.M | re.S)
_NUMBERED = re.compile(rf"{_STRING}|%(\d+)\b|^(\d+):", re.M)
_DEFINED = re.compile(r"^define ([^@\n]*)@([\w.$]+)\(", re.M)


def without_comments(text: str) -> str:
    """Removes the comments. Those of a capture may be another test's RUN and CHECK lines."""
    lines = (line for line in text.split("\n") if not line.lstrip().startswith(";"))
    return "\n".join(_COMMENT.sub(lambda match: match[1] or "", line) for line in lines).strip()


def exported_functions(text: str) -> list[str]:
    """Returns the names of the functions that no pass may delete."""
    deletable = re.compile("internal|private|linkonce|available_externally")
    return [name for head, name in _DEFINED.findall(text) if not deletable.search(head)]


def with_named_values(text: str) -> str:
    """Renames `%3` to `%v3` or `%bb3`, so that the test can be edited.

    The text must have no comments.
    """
    if re.search(r"^%\d+ = type|blockaddress\(", text, re.M):  # numbers that are not local
        return text
    return _FUNCTION.sub(lambda match: _named(match[0]), text)


def _named(function: str) -> str:
    """Names the numbered values and blocks of one function, if it can tell which is which."""
    header, _, body = function.partition("\n")
    labels = set(re.findall(r"^(\d+):", body, re.M))
    values = {*re.findall(r"%(\d+)\b", header), *re.findall(r"^\s*%(\d+) =", body, re.M)}
    # The numbers that are used and never written out, as an unlabelled entry block's is.
    implicit = {match[1] for match in _NUMBERED.finditer(body) if match[1]} - labels - values
    has_entry_label = re.match(rf"\s*([\w.$-]+|{_STRING}):", body)
    if not has_entry_label:
        if implicit:
            entry = min(implicit, key=int)
            labels.add(entry)
            implicit.remove(entry)
            body = f"{entry}:\n{body}"
        elif not re.search(r"%entry\b|^entry:", function, re.M):
            body = f"entry:\n{body}"
    if implicit:
        return function
    suffix = ""  # keeps the new names apart from any such names that the function has
    while re.search(rf"(%|^)(v|bb)\d+{suffix}(?![\w.$-])", function, re.M):
        suffix += "_"

    def rename(match: re.Match[str]) -> str:
        used, defined_label = match.groups()
        if defined_label:
            return f"bb{defined_label}{suffix}:"
        if used:
            return f"%bb{used}{suffix}" if used in labels else f"%v{used}{suffix}"
        return match[0]  # a string

    return _NUMBERED.sub(rename, f"{header}\n{body}")
