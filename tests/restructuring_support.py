"""Correct restructurers that keep no names, and small ways to write XIR and to run a reproducer."""

import os
import re
import subprocess
from dataclasses import replace
from pathlib import Path
from random import Random

from cfgcut.compiler.ir import Block, Branch, Jump, Switch, successors, with_successors
from cfgcut.compiler.ir.renaming import rename
from support import CFGCUT, ROOT

EXAMPLES = ROOT / "docs" / "examples"
XIR_SAMPLES = ROOT / "tests" / "reducer" / "formats" / "samples"


def disguised(module, seed=0):
    """Splits each edge of an `if` or a `switch`, shuffles the blocks and renames them."""

    def disguise(body):
        blocks = []
        for block in body.blocks:
            end = block.terminator
            if isinstance(end, Branch | Switch) and end.merge:
                splits = {target: f"{block.label}.to.{target}" for target in successors(end)}
                end = with_successors(end, [splits[target] for target in successors(end)])
                blocks += [Block(split, (), Jump(target)) for target, split in splits.items()]
            blocks.append(replace(block, terminator=end))
        Random(seed).shuffle(blocks)
        blocks.sort(key=lambda block: block.label != body.entry)
        labels = {block.label: f"n{k}" for k, block in enumerate(blocks)}
        return rename(replace(body, blocks=tuple(blocks)), {}, labels)

    return module.with_bodies(disguise)


def anonymous(text):
    """Drops the names from XIR."""
    return re.sub(r" metadata \d+ .*", "", text)


def xir(*blocks, globals_=(), arguments=('90 resource "buffer<uint>"',), callables=()):
    """Writes a kernel. A block is its id, a colon, and its instructions with `;` between them.

    An instruction is `[ID =] OPCODE [TYPE [WORD]] | OPERANDS [| AUX]`. The constants 100 to 109 are
    the uints 0 to 9, 110 is true, and 99 is `dispatch_id`.
    """
    constants = [f'constant {100 + k} "uint" "0{k}000000"' for k in range(10)]
    every = [*constants, 'constant 110 "bool" "01"', "special 99 dispatch_id", *globals_]
    kernel = xir_function('0 kernel "void" 64 1 1', arguments, *blocks)
    head = f"xir.text 1\nmodule {{\nglobals {len(every)}\n" + "\n".join(every)
    return f"{head}\nfunctions {1 + len(callables)}\n{''.join(callables)}{kernel}}}\n".encode()


def xir_function(head, arguments, *blocks):
    labels, records = [], []
    for block in blocks:
        label, _, code = block.partition(":")
        labels.append(label)
        for number, text in enumerate(code.split(";")):
            result, _, text = text.rpartition("=")
            words, operands, aux, *_ = (part.split() for part in f"{text}||".split("|"))
            opcode, type_, word = [*words, *("void", "-1")[len(words) - 1 :]]
            id_ = result.strip() or 1000 * int(label) + number
            lists = " ".join(map(str, (len(operands), *operands, len(aux), *aux)))
            records.append(f'instruction {id_} {label} {opcode} "{type_}" {word} {lists}')
    lines = [f"function {head} {{", f"arguments {len(arguments)}"]
    lines += [f"argument {each}" for each in arguments]
    lines += [f"blocks {len(labels)}", *(f"block {label}" for label in labels)]
    lines += [f"body {labels[0]}", f"instructions {len(records)}", *records, "}\n"]
    return "\n".join(lines)


def run_reproducer(reproducer, folder):
    folder.mkdir()
    for name, data in reproducer.files:
        (folder / name).write_bytes(data)
    path = f"{Path(CFGCUT).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.run(
        reproducer.command,
        shell=True,
        cwd=folder,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
        check=False,
    )
