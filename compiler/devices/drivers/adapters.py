"""Picks one of a machine's adapters, as the user's `--adapter` asks."""

from collections.abc import Sequence


def choose_adapter(wanted: str, descriptions: Sequence[str]) -> int:
    """Returns the position of the adapter that is wanted.

    `wanted` is a position, or at least two characters of a description, in either case. If it is
    empty, the first adapter is taken.
    """
    if not descriptions:
        raise RuntimeError("no adapter was found")
    for position in range(len(descriptions)):
        if wanted in ("", str(position)):
            return position
    if len(wanted) > 1:
        for position, description in enumerate(descriptions):
            if wanted.lower() in description.lower():
                return position
    listed = "; ".join(f"{position}: {each}" for position, each in enumerate(descriptions))
    raise RuntimeError(f"no adapter matches {wanted!r} (there is {listed})")


def first_adapter(descriptions: Sequence[str]) -> int:
    return choose_adapter("", descriptions)
