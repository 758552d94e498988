"""A compiler that goes wrong on every switch, in the way that its option `how` chooses.

The `toy` fixture installs it as a `cfgcut.targets` entry point.
"""

import ctypes
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from cfgcut.compiler.ir import Switch, Unreachable
from cfgcut.compiler.ir.text import parse, render
from cfgcut.targets.target import Reproducer, Target
from cfgcut.targets.verdict import PASSED, Kind, failure

GOOD = parse("cfg 1\nentry:\n  return\n", "good.cfg")
BAD = parse(
    "cfg 1\nvar x: u32\nentry:\n  x = id\n"
    "  index x, 0: a, default: b\na:\n  jump b\nb:\n  return\n",
    "bad.cfg",
)
MARKUP = "<script>document.title='owned'</script>]]>&\x1b[31m"


def has(module, terminator):
    return any(isinstance(block.terminator, terminator) for block in module.blocks)


class Toy(Target):
    batch_size = 4
    profiles = ("switches",)

    def __init__(self, spec):
        super().__init__(spec)
        self.how = spec.option("how") or "abort"
        self.hoard = []
        if spec.option("threads"):
            threading.Thread(target=time.sleep, args=(600,), daemon=True).start()

    def version(self):
        return os.environ.get("TOY_VERSION", "toy 1")

    def check(self, module):
        if has(module, Switch):
            return getattr(self, self.how)(module)
        return failure(Kind.WRONG_RESULT, "a trap runs") if has(module, Unreachable) else PASSED

    def check_batch(self, modules):
        if self.how == "crowded" and len(modules) > 1:
            os.abort()
        return super().check_batch(modules)

    def explain(self, subject, verdict):
        return "the switch did it"

    def reproducer(self, subject, verdict):
        return Reproducer((("input.cfg", render(subject).encode()),), "toycc input.cfg")

    def abort(self, module):
        place = f"/src/Toy.cpp:{len(module.blocks)}: void Toy::lower(int)"
        os.write(2, f'toy: {place}: Assertion `ok && "no switches"\' failed.\n'.encode())
        os.abort()

    def segfault(self, module):
        ctypes.string_at(0)

    def throw(self, module):
        raise KeyError(module.entry)

    def hang(self, module):
        """With a tool that has left the process group, and a temporary file."""
        tool = subprocess.Popen(["sleep", "600"], start_new_session=True)
        note = Path(self.spec.option("note") or tempfile.mkstemp()[1])
        note.write_text(f"{os.getpid()} {tool.pid} {tempfile.mkstemp()[1]}\n")
        time.sleep(600)

    def spin(self, module):
        while True:
            pass

    def hog(self, module):
        self.hoard.append(b"x" * (100 << 20))
        time.sleep(600)

    def leak(self, module):
        self.hoard.append(b"x" * (70 << 20))
        return PASSED

    def once(self, module):
        if self.hoard:
            return PASSED
        self.hoard.append(module)
        return failure(Kind.CRASH, "cosmic ray")

    def markup(self, module):
        return failure(Kind.CRASH, MARKUP, MARKUP)

    def fine(self, module):
        print("chatter on standard output", file=sys.stdout, flush=True)
        return PASSED

    crowded = fine


def pid(target):
    return os.getpid()


def parent(target):
    return os.getppid()
