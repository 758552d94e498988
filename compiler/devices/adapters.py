"""Picking one of a machine's GPUs."""

from collections.abc import Sequence

from ..errors import MissingTool


def choose_adapter(names: Sequence[str], wanted: str | None, if_none: str) -> int:
    """`wanted` is a position in `names`, or part of a name in any case. By default, the first."""
    if not names:
        raise MissingTool(if_none)
    if wanted is None:
        return 0
    by_position = [k for k in range(len(names)) if wanted == str(k)]
    by_name = [k for k, name in enumerate(names) if wanted.lower() in name.lower()]
    if found := by_position or (by_name if len(wanted) > 1 else []):
        return found[0]
    listed = "; ".join(f"{k}: {name}" for k, name in enumerate(names))
    raise MissingTool(f"no adapter matches {wanted!r}; install its driver, or choose from {listed}")
