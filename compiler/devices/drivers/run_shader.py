"""Runs a captured compute shader, and exits with 0 if its buffers end as expected.

    python3 run_shader.py SHADER.spv CASE.json

vulkan.py and adapters.py lie beside this file. CASE.json holds the `adapter`, the `entry`, the
`workgroups`, the `push_constants` and the `buffers`. Bytes are in hexadecimal. A buffer has a
`slot` (its set, its binding and its VkDescriptorType), and its bytes `before` and `expected`. A
byte that may differ from one driver to another is `??`. If it is part of a float, `bounds` has the
float's offset, its format for `struct`, and its least and greatest value.
"""

import importlib
import json
import struct
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any


def departures(buffer: dict[str, Any], found: bytes) -> Iterator[str]:
    name, digits = "set {}, binding {}".format(*buffer["slot"]), found.hex()
    for start in range(0, len(buffer["expected"]), 8):
        word, wanted = digits[start : start + 8], buffer["expected"][start : start + 8]
        if any(digit not in (own, "?") for own, digit in zip(word, wanted, strict=False)):
            yield f"{name}, byte {start // 2}: the bytes are {word}, and should be {wanted}"
    for offset, format_, low, high in buffer["bounds"]:
        (number,) = struct.unpack_from(format_, found, offset)
        if not low <= number <= high:
            yield f"{name}, byte {offset}: {number}, and should be from {low} to {high}"


def main(shader_file: str, case_file: str) -> int:
    case = json.loads(Path(case_file).read_text())
    choose = partial(importlib.import_module("adapters").choose_adapter, case["adapter"])
    driver = importlib.import_module("vulkan").Driver(choose, "capture")
    print(driver.version)
    slots, pushed = (
        [each["slot"] for each in case["buffers"]],
        bytes.fromhex(case["push_constants"]),
    )
    pipeline = driver.load_shader(Path(shader_file).read_bytes(), case["entry"], slots, len(pushed))
    before = [bytes.fromhex(each["before"]) for each in case["buffers"]]
    after = driver.run_shader(pipeline, slots, before, pushed, *case["workgroups"])
    wrong = [
        line for pair in zip(case["buffers"], after, strict=True) for line in departures(*pair)
    ]
    print("\n".join(wrong[:16]) or "every byte is as expected")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
