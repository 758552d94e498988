"""Finds what in a failure's signature is only noise, by comparing runs on one input.

A signature may hold two wildcards: `<*>` for one word, and `<...>` for any number of them.
"""

import re
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from functools import lru_cache

from .outline import Outline
from .symptoms import normalise

WORD, WORDS = "<*>", "<...>"


def common(signatures: Sequence[str]) -> str:
    """What they all share, with wildcards for the rest."""
    if len(set(signatures)) == 1:
        return signatures[0]
    first, *others = (signature.split() for signature in signatures)
    if all(len(other) == len(first) for other in others):
        columns = zip(first, *others, strict=True)
        return " ".join(word if set(rest) == {word} else WORD for word, *rest in columns)
    for other in others:
        changes = SequenceMatcher(None, first, other, autojunk=False).get_opcodes()
        first = [w for op, a, b, *_ in changes for w in (first[a:b] if op == "equal" else [WORDS])]
    return " ".join(first)


def without_names(signature: str, outline: Outline) -> str:
    """With a wildcard for each name of the input's, which a reduction may change.

    A label that is a plain word, such as `loop`, is more likely to be part of the message.
    """
    labels = (block.label for function in outline for block in function.blocks)
    names = {function.name for function in outline}
    names.update(label for label in labels if not label.strip('%"').isalpha())
    spelt = {normalise(bare) for name in names if (bare := name.strip('%@"'))[:2] in signature}
    pattern = r"(?<![\w.:$-])[\w.$]*\w(?![\w$-]|::)"
    return re.sub(pattern, lambda word: WORD if word[0] in spelt - {"N"} else word[0], signature)


def fits(pattern: str, signature: str) -> bool:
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
    """The first pattern that fits the signature. One with under two real words would fit other
    failures too, so it counts only if it is equal."""
    for pattern in patterns:
        telling = sum(word not in (WORD, WORDS) for word in pattern.split()) >= 2
        if pattern == signature or (telling and fits(pattern, signature)):
            return pattern
    return None


@lru_cache(maxsize=1024)
def _pieces(pattern: str) -> list[re.Pattern[str]]:
    """A regular expression for each run of words between `<...>` wildcards."""
    pieces = [
        "".join(" " + r"\S+".join(map(re.escape, word.split(WORD))) for word in piece.split())
        for piece in pattern.split(WORDS)
    ]
    return [re.compile(f"{piece}(?= )") for piece in pieces[:-1]] + [re.compile(f"{pieces[-1]} $")]
