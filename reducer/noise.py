"""Finds the noise in a failure's signature, by comparing several runs on one input.

A *pattern* is a signature with wildcards for its noise: `<*>` for one word, and `<...>` for any
number of them. Fixtures and campaigns store patterns in this form, and users read them.
"""

import re
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from functools import lru_cache

from .outline import Outline
from .symptoms import normalise

WORD, WORDS = "<*>", "<...>"

# A pattern such as `error <*>`, with fewer real words than this, would fit unrelated failures.
_FEWEST_REAL_WORDS = 2
# A word that could name a function or a block, and is no part of a C++ name or an option.
_NAME = re.compile(r"(?<![\w.:$-])[\w.$]*\w(?![\w$-]|::)")


def common(signatures: Sequence[str]) -> str:
    """Returns the pattern that keeps what all the signatures share.

    For `no phi in x7.o` and `no phi in q2.o`, that is `no phi in <*>`.
    """
    if len(set(signatures)) == 1:
        return signatures[0]
    first, *others = (signature.split() for signature in signatures)
    if all(len(other) == len(first) for other in others):
        columns = zip(first, *others, strict=True)
        return " ".join(word if set(rest) == {word} else WORD for word, *rest in columns)
    for other in others:
        first = _shared_words(first, other)
    return " ".join(first)


def _shared_words(these: list[str], those: list[str]) -> list[str]:
    """Returns the words that two lists share, with `<...>` for each run in which they differ."""
    shared = []
    for change, start, end, *_ in SequenceMatcher(None, these, those, autojunk=False).get_opcodes():
        shared += these[start:end] if change == "equal" else [WORDS]
    return shared


def without_names(signature: str, outline: Outline) -> str:
    """Puts a wildcard in place of each function or block name, which a reduction may change.

    A label that is a plain word, such as `loop`, stays: it is more likely part of the message.
    """
    labels = (block.label for function in outline for block in function.blocks)
    names = {function.name for function in outline}
    names.update(label for label in labels if not label.strip('%"').isalpha())
    bare_names = (name.strip('%@"') for name in names)
    # Normalising is slow, and the first two characters rule out most names.
    normalised = {normalise(name) for name in bare_names if name[:2] in signature}
    normalised.discard("N")  # which stands for every number
    return _NAME.sub(lambda word: WORD if word[0] in normalised else word[0], signature)


def fits(pattern: str, signature: str) -> bool:
    """Whether a signature matches a pattern."""
    if WORD not in pattern and WORDS not in pattern:
        return pattern == signature
    at, text = 0, f" {signature} "
    first, *pieces = _pieces(pattern)
    # The earliest match of each piece leaves most for the next, so nothing is tried twice.
    for find in (first.match, *(piece.search for piece in pieces)):
        if (match := find(text, at)) is None:
            return False
        at = match.end()
    return True


def absorbing(patterns: Iterable[str], signature: str) -> str | None:
    """Returns the first pattern that equals the signature, or is specific and fits it."""
    for pattern in patterns:
        real_words = [word for word in pattern.split() if word not in (WORD, WORDS)]
        is_specific = len(real_words) >= _FEWEST_REAL_WORDS
        if pattern == signature or (is_specific and fits(pattern, signature)):
            return pattern
    return None


@lru_cache(maxsize=1024)
def _pieces(pattern: str) -> list[re.Pattern[str]]:
    """Compiles a regular expression for each run of words between `<...>` wildcards."""
    pieces = [
        "".join(" " + r"\S+".join(map(re.escape, word.split(WORD))) for word in piece.split())
        for piece in pattern.split(WORDS)
    ]
    return [re.compile(f"{piece}(?= )") for piece in pieces[:-1]] + [re.compile(f"{pieces[-1]} $")]
