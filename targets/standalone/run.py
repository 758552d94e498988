"""Runs a kernel, and exits with 0 if its buffers end as expected.

    python3 run.py DRIVER KERNEL CASE.json

DRIVER.py lies beside this file. CASE.json holds `open` (the adapter, and the driver's other
arguments), `launches` (the words of buffer 0 for each dispatch), `buffers` (the words of the other
buffers at the start) and `expected` (the same, at the end).
"""

import importlib
import json
import sys
from pathlib import Path


def main(name: str, kernel_file: str, case_file: str) -> int:
    case = json.loads(Path(case_file).read_text())
    driver, found = importlib.import_module(name).Driver(*case["open"]), case["buffers"]
    print(driver.version)
    kernel = driver.load(Path(kernel_file).read_bytes(), 1 + len(found))
    for launch in case["launches"]:
        found = driver.dispatch(kernel, [launch, *found])[1:]
    wrong = [
        f"buffer {k}, word {at}: {word:#x}, and should be {wanted:#x}"
        for k, (words, expected) in enumerate(zip(found, case["expected"], strict=True), 1)
        for at, (word, wanted) in enumerate(zip(words, expected, strict=True))
        if word != wanted
    ]
    print("\n".join(wrong[:16]) or "every word is as expected")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
