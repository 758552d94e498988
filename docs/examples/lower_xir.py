"""A small lowering of XIR coroutines, which uses nothing of cfgcut's.

    python3 lower_xir.py [--bug] <coroutine.xir >lowered.xir

It works as lower_cfg.py does, and --bug turns on the same mistake. It reads interchange text as
cfgcut writes it: one record a line, the kernel last, and no value but an alloca used across blocks.
"""

import itertools
import re
import sys


class Writer:
    """Collects the globals, blocks and instructions that the lowering adds."""

    def __init__(self, first_id):
        self.ids = itertools.count(first_id)
        self.globals, self.blocks, self.code = {}, [], []
        self.block = None

    def declare(self, kind, rest):
        if (kind, rest) not in self.globals:
            self.globals[kind, rest] = next(self.ids)
        return self.globals[kind, rest]

    def number(self, value, type_="uint"):
        digits = value.to_bytes(8 if type_ == "ulong" else 4, "little").hex()
        return self.declare("constant", f'"{type_}" "{digits}"')

    def new_block(self):
        self.blocks.append(next(self.ids))
        return self.blocks[-1]

    def emit(self, opcode, type_, word, *operands, aux=(), tail=""):
        result = next(self.ids)
        numbers = " ".join(map(str, [len(operands), *operands, len(aux), *aux]))
        record = f'instruction {result} {self.block} {opcode} "{type_}" {word} {numbers}{tail}'
        self.code.append(record)
        return result

    def binary(self, name, left, right, type_="uint"):
        return self.emit("arithmetic", type_, f"binary_{name}", left, right)

    def cast(self, value, old, new):
        """Converts a value. cfgcut's floats are whole numbers, so they go through `int`."""
        if "float" in (old, new):
            value = self.emit("cast", "int", "static_cast", value)
        return self.emit("cast", new, "static_cast", value)


class Frame:
    """The last argument of the kernel. Word 0 is the token."""

    def __init__(self, writer, allocas):
        self.writer, self.buffer = writer, next(writer.ids)
        self.numbers, booleans, self.words = [], [], 1
        for alloca, type_ in allocas:
            array = re.fullmatch(r"array<(\w+),(\d+)>", type_)
            element, indices = (array[1], range(int(array[2]))) if array else (type_, [None])
            for index in indices:
                if element == "bool":
                    booleans.append((alloca, index))
                else:
                    self.numbers.append((self.words, (alloca, index), element))
                    self.words += 2 if element == "ulong" else 1
        self.packed = {}
        for start in range(0, len(booleans), 32):
            self.packed[self.words] = booleans[start : start + 32]
            self.words += 1

    def locate(self):
        """Computes the index of the instance's first word."""
        w = self.writer
        dispatch = w.declare("special", "dispatch_id")
        instance = w.emit("arithmetic", "uint", "extract", dispatch, w.number(0))
        self.first = w.binary("mul", instance, w.number(self.words))

    def read(self, word):
        at = self.writer.binary("add", self.first, self.writer.number(word))
        return self.writer.emit("resource_read", "uint", "buffer_read", self.buffer, at)

    def write(self, word, value):
        at = self.writer.binary("add", self.first, self.writer.number(word))
        self.writer.emit("resource_write", "void", "buffer_write", self.buffer, at, value)

    def pointer(self, place, type_):
        alloca, index = place
        if index is None:
            return alloca
        return self.writer.emit("gep", type_, -1, alloca, self.writer.number(index))

    def save(self, has_bug):
        w = self.writer
        for word, place, type_ in self.numbers:
            value = w.emit("load", type_, -1, self.pointer(place, type_))
            self.write(word, w.cast(value, type_, "uint"))
            if type_ == "ulong":
                high = w.binary("shift_right", value, w.number(32, type_), type_)
                self.write(word + 1, w.cast(high, type_, "uint"))
        for word, places in self.packed.items():
            bits = self.read(word) if has_bug else w.number(0)
            for lane, place in enumerate(places):
                value = w.emit("load", "bool", -1, self.pointer(place, "bool"))
                bit = w.binary("shift_left", w.cast(value, "bool", "uint"), w.number(lane))
                bits = w.binary("bit_and", bits, w.number(0xFFFFFFFF ^ 1 << lane))
                bits = w.binary("bit_or", bits, bit)
            self.write(word, bits)

    def restore(self):
        w = self.writer
        for word, place, type_ in self.numbers:
            value = w.cast(self.read(word), "uint", type_)
            if type_ == "ulong":
                high = w.cast(self.read(word + 1), "uint", type_)
                high = w.binary("shift_left", high, w.number(32, type_), type_)
                value = w.binary("bit_or", value, high, type_)
            w.emit("store", "void", -1, self.pointer(place, type_), value)
        for word, places in self.packed.items():
            bits = self.read(word)
            for lane, place in enumerate(places):
                value = w.cast(w.binary("bit_and", bits, w.number(1 << lane)), "uint", "bool")
                w.emit("store", "void", -1, self.pointer(place, "bool"), value)


def of_kind(records, *kinds):
    return [record for record in records if record.split()[0] in kinds]


def lower(text, has_bug):
    records = [line.strip() for line in text.splitlines()]
    functions = next(k for k, record in enumerate(records) if record.startswith("functions "))
    head = next(k for k, record in enumerate(records) if record.startswith("function 0 kernel"))
    kernel = records[head:]
    ids = re.findall(r"^ *\w+ (\d+)", text, re.M)  # and some counts, which do no harm
    w = Writer(1 + max(map(int, ids)))
    start, restore, save, never = (w.new_block() for _ in range(4))

    # The allocas move to the new entry, which dominates every stage.
    instructions = [record.split() for record in of_kind(kernel, "instruction")]
    allocas = [words for words in instructions if words[3] == "alloca"]
    w.code += (" ".join([*words[:2], str(start), *words[3:]]) for words in allocas)
    frame = Frame(w, [(words[1], words[4].strip('"')) for words in allocas])
    w.block = start
    frame.locate()
    token, entry = frame.read(0), of_kind(kernel, "body")[0].split()[1]
    w.emit("indexed_branch", "void", -1, token, restore, entry, aux=[0])

    resumes = {}
    for words in instructions:
        w.block, opcode = words[2], words[3]
        if opcode == "coro_resume":
            resumes[int(words[9])] = w.block
        elif opcode == "coro_suspend":
            frame.write(0, w.number(int(words[9])))
            w.emit("branch", "void", -1, save)
        elif opcode != "alloca":
            if opcode == "return":
                frame.write(0, w.number(0))
            w.code.append(" ".join(words))

    w.block = restore
    frame.restore()
    w.emit("indexed_branch", "void", -1, token, never, *resumes.values(), aux=list(resumes))
    w.block = save
    frame.save(has_bug)
    w.emit("return", "void", -1, -1)
    w.block = never
    w.emit("unreachable", "void", -1, tail=' payloads 1 ""')

    globals_ = of_kind(records, "constant", "undefined", "special")
    globals_ += (f"{kind} {id_} {rest}" for (kind, rest), id_ in w.globals.items())
    name = f'metadata 1 md name "frame_{frame.words}"'
    arguments = of_kind(kernel, "argument")
    arguments.append(f'argument {frame.buffer} resource "buffer<uint>" {name}')
    blocks = [*(f"block {block}" for block in w.blocks), *of_kind(kernel, "block")]
    lowered = [
        *("xir.text 1", "module {", f"globals {len(globals_)}", *globals_),
        *records[functions : head + 1],
        *(f"arguments {len(arguments)}", *arguments, f"blocks {len(blocks)}", *blocks),
        *(f"body {start}", f"instructions {len(w.code)}", *w.code, "}", "}"),
    ]
    return "\n".join(lowered)


print(lower(sys.stdin.read(), "--bug" in sys.argv))
