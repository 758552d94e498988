"""Asks Tint whether generated WGSL is standard. tests/standard_wgsl.py says how to install it.

usage: tint.py [SEEDS]    (500)

Each seed's module is written by `convert`, by `compile` and for the wgpu device. The status is 1 if
Tint rejects any.
"""

import sys
from collections import Counter
from itertools import islice
from pathlib import Path

from measure import table

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from standard_wgsl import WRITERS, complaints, generated_shaders

COMMANDS = tuple(WRITERS)
COLUMNS = ("Written", "With barriers", "Rejected by Tint", "Refused by cfgcut")


def main(seeds: int = 500) -> bool:
    shaders = list(islice(generated_shaders(), len(COMMANDS) * seeds))
    written = [shader for shader in shaders if shader[2] is not None]
    tally = Counter((command, "Refused by cfgcut") for _, command, text in shaders if text is None)
    said = complaints(text for _, _, text in written)
    for (seed, command, text), complaint in zip(written, said, strict=True):
        tally[command, "Written"] += 1
        if "workgroupBarrier" in text:
            tally[command, "With barriers"] += 1
        if complaint:
            tally[command, "Rejected by Tint"] += 1
            print(f"seed {seed}, {command}: {complaint}", file=sys.stderr)
    rows = ((command, *(tally[command, column] for column in COLUMNS)) for command in COMMANDS)
    table(("Command", *COLUMNS), rows)
    return any(said)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
