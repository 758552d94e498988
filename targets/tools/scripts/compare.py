"""Exits with 0 if two JSON files hold the same buffers, and lists the words that differ.

python3 compare.py EXPECTED.json FOUND.json
"""

import json
import sys
from pathlib import Path


def main(*files: str) -> int:
    expected, found = (json.loads(Path(file).read_text())["buffers"] for file in files)
    wrong = [
        f"buffer {k}, word {at}: {word:#x}, and should be {wanted:#x}"
        for k, (words, right) in enumerate(zip(found, expected, strict=True))
        for at, (word, wanted) in enumerate(zip(words, right, strict=True))
        if word % 2**32 != wanted
    ]
    print("\n".join(wrong[:16]) or "every word is as expected")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
