"""DOT's identifiers. A word is one as the file spells it: bare, in quotes, or as <HTML>."""

import re

KEYWORDS = frozenset({"strict", "graph", "digraph", "subgraph", "node", "edge"})
BARE = r"(?:[A-Za-z_]|[^\x00-\x7f\s])(?:[A-Za-z_0-9]|[^\x00-\x7f\s])*+"

_NEEDS_NO_QUOTES = re.compile(rf"(?!\ufeff){BARE}|[0-9]+")
_ESCAPE = re.compile(r"\\.", re.DOTALL)
_UNESCAPED = {'\\"': '"', "\\\n": ""}  # any other backslash stands for itself
_TO_ESCAPE = re.compile(r'\\\\|\\(?=["\n]|\Z)|"')


def unquoted(word: str) -> str:
    """Returns the text that a word stands for."""
    if word[:1] == '"':
        return _ESCAPE.sub(lambda match: _UNESCAPED.get(match[0], match[0]), word[1:-1])
    return word[1:-1] if is_html(word) else word


def quoted(text: str) -> str:
    """Returns a word for some text, in quotes if it needs them.

    DOT cannot write a lone backslash before a quote, a newline or the end, so that is doubled.
    """
    if _NEEDS_NO_QUOTES.fullmatch(text) and text.lower() not in KEYWORDS:
        return text
    return '"' + _TO_ESCAPE.sub(lambda match: '\\"' if match[0] == '"' else "\\\\", text) + '"'


def is_html(word: str) -> bool:
    return word[:1] == "<"


def canonical(word: str) -> str:
    """Returns the one spelling of a name.

    To Graphviz `a` is `"a"`, but `<a>` is neither that nor `"<a>"`.
    """
    return word if is_html(word) else quoted(unquoted(word))
