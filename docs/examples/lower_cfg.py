"""A small lowering of `.cfg` coroutines, which uses nothing of cfgcut's.

    python3 lower_cfg.py [--bug] <coroutine.cfg >lowered.cfg

Each suspend sets the token and jumps to one block, which saves every variable in the frame. A
resume restores them all, and then goes where the token says. Booleans are packed, 32 to a word.

With --bug, a packed word is built on the frame's old word instead of on zero. That word is
undefined in a fresh frame, and no mask makes a bit of it defined.
"""

import re
import sys

DECLARATIONS = ["var co.token, co.word, co.bit: u32", "var co.wide: u64"]
DECLARATIONS += ["var co.bool: bool", "var co.u8: u8", "var co.u16: u16", "var co.u32: u32"]
DECLARATIONS += ["var co.u64: u64", "var co.f32: f32"]


def variables(declarations):
    """Yields each scalar variable and each element of an array, with its type."""
    for line in declarations:
        if found := re.fullmatch(r"var (.*): (\w+)(?:\[(\d+)\])?", line):
            names, type_, length = found.groups()
            for name in names.split(", "):
                if length:
                    yield from ((f"{name}[{k}]", type_) for k in range(int(length)))
                else:
                    yield name, type_


class Frame:
    """The code that saves the variables and restores them. Word 0 is the token."""

    def __init__(self):
        self.words, self.save, self.restore = 1, [], []

    def new_word(self):
        self.words += 1
        return f"co.frame[{self.words - 1}]"

    def add_number(self, place, type_):
        value, word = f"co.{type_}", self.new_word()
        encode, decode = ("ftoi", "itof") if type_ == "f32" else ("cast", "cast")
        self.save += [f"{value} = {place}", f"co.word = {encode} {value}", f"{word} = co.word"]
        self.restore += [f"co.word = {word}", f"{value} = {decode} co.word"]
        if type_ == "u64":
            high = self.new_word()
            self.save += ["co.wide = shr co.u64, 32", "co.word = cast co.wide", f"{high} = co.word"]
            self.restore += [f"co.word = {high}", "co.wide = cast co.word"]
            self.restore += ["co.wide = shl co.wide, 32", "co.u64 = or co.u64, co.wide"]
        self.restore.append(f"{place} = {value}")

    def add_booleans(self, places, has_bug):
        word = self.new_word()
        self.save.append(f"co.word = {word}" if has_bug else "co.word = 0")
        self.restore.append(f"co.word = {word}")
        for lane, place in enumerate(places):
            # A Boolean that is poison would spoil the whole word, so it is frozen.
            self.save += [f"co.bool = {place}", "co.bool = freeze co.bool"]
            self.save.append(f"co.word = and co.word, {0xFFFFFFFF ^ 1 << lane}")
            self.save += [
                f"co.bit = select co.bool, {1 << lane}, 0",
                "co.word = or co.word, co.bit",
            ]
            self.restore += [f"co.bit = shr co.word, {lane}", "co.bool = cast co.bit"]
            self.restore.append(f"{place} = co.bool")
        self.save.append(f"{word} = co.word")


def lower(text, has_bug):
    # The functions come first, and never suspend. Then come the kernel's declarations and blocks.
    functions, brace, kernel = text.rpartition("\n}\n")
    lines = [line.strip() for line in kernel.splitlines() if line.strip()]
    first = next(k for k, line in enumerate(lines) if re.match(r"[\w.]+:", line))
    declarations, blocks = lines[:first], lines[first:]

    frame, booleans = Frame(), []
    for place, type_ in variables(declarations):
        if type_ == "bool":
            booleans.append(place)
        else:
            frame.add_number(place, type_)
    for start in range(0, len(booleans), 32):
        frame.add_booleans(booleans[start : start + 32], has_bug)

    body, arms = [], []
    for line in blocks:
        if found := re.fullmatch(r"suspend ([\w.]+)", line):
            token = 100 + len(arms)  # any number but 0 will do
            arms.append(f"{token}: {found[1]}")
            body += [f"co.frame[0] = {token}", "jump co.save"]
        elif line == "return":
            body += ["co.frame[0] = 0", "return"]
        else:
            body.append(line)

    entry = blocks[0].partition(":")[0]
    lowered = [
        *(*declarations, f"frame co.frame[{frame.words}]", *DECLARATIONS),
        *("co.start:", "co.token = co.frame[0]"),
        f"index co.token, 0: {entry}, default: co.restore",
        *("co.restore:", *frame.restore),
        ", ".join(["index co.token", *arms, "default: co.never"]),
        *body,
        *("co.save:", *frame.save, "return"),
        *("co.never:", "unreachable"),
    ]
    return functions + brace + "\n".join(lowered)


print(lower(sys.stdin.read(), "--bug" in sys.argv))
