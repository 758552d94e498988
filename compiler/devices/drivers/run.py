"""Runs a kernel, and exits with 0 if its buffers end as expected.

    python3 run.py DRIVER KERNEL CASE.json

DRIVER.py and adapters.py lie beside this file. CASE.json holds `open` (the adapter, and the
driver's other arguments), `launches` (the words of buffer 0 for each dispatch), `buffers` (the
words of the other buffers at the start) and `expected` (the same, at the end).
"""

import importlib
import json
import sys
from functools import partial
from pathlib import Path


def main(name: str, kernel_file: str, case_file: str) -> int:
    case = json.loads(Path(case_file).read_text())
    adapter, *arguments = case["open"]
    choose = partial(importlib.import_module("adapters").choose_adapter, adapter)
    driver, found = importlib.import_module(name).Driver(choose, *arguments), case["buffers"]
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
