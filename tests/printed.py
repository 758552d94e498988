"""Cases for the source printer, and ways to run what it prints with other people's compilers."""

import subprocess
from dataclasses import replace
from itertools import count
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from arbitrary import arbitrary

from cfgcut.compiler.devices.dispatch import dispatch
from cfgcut.compiler.emit.source import LANGUAGES, emit_source
from cfgcut.compiler.ir import Buffer, Role
from cfgcut.compiler.recipe import DEPARTURES, IDIOMS
from cfgcut.fuzz.generator import generate
from cfgcut.targets.oracles.expectation import Expectation, expect

CHECKED = ["-fsanitize=undefined", "-fsanitize-undefined-trap-on-error"]
CHECKED += ["-ftrivial-auto-var-init=pattern", "-Werror=return-type"]
# What lets the host's compiler stand in for a GPU's: the language, and the thread's position.
_ON_HOST = {
    ".c": ("c", "static unsigned position;"),
    ".cl": (
        "c",
        "#define get_global_id(n) position\n#define min(a, b) ((a) < (b) ? (a) : (b))\n"
        "#define max(a, b) ((a) < (b) ? (b) : (a))\n#define fmin min\n#define fmax max\n"
        "#define kernel\n#define global\n#include <stdbool.h>\nstatic unsigned position;\n"
        "typedef unsigned uint; typedef unsigned long ulong;\n"
        "typedef unsigned short ushort; typedef unsigned char uchar;\n#define char signed char",
    ),
    ".cu": (
        "c++",
        "#define __global__\n#define __device__\n#define __forceinline__\n#define __noinline__\n"
        "template <class T> T min(T a, T b) { return a < b ? a : b; }\n#define fminf min\n"
        "template <class T> T max(T a, T b) { return a < b ? b : a; }\n#define fmaxf max\n"
        "static struct { unsigned x; } blockIdx, blockDim, threadIdx;\n"
        "#define position threadIdx.x",
    ),
}
IDIOM_PATTERNS = {
    "for": r"for \([^;]*; [^;]+; [^;]+\) \{",
    "while": r"\n *while \((?!true)",
    "do ... while": r"\} while \((?!false)",
    "do ... while (false)": r"\} while \(false\)",
    "fall-through": r"\n *(?!break|continue|return|case|default)\S.*;\n *(case|default)",
    "default in the middle": r"\n( *)default:.*\n(\1[ }].*\n)*\1case",
    "continue in a switch": r"\n( *)switch .*\n(\1 (?! *(for|while|do) ).*\n)*\1 .*continue;",
    "&& or || in a test": r"(if|while) \(.*(&&|\|\|)",
    "?:": r"\n *(?!dice).* \? ",
    "early return": r"\n    +return",
    "helper": r"\n\}\n\n",
    "flag": r"skip = true",
}


def with_idioms(module, *words):
    settings = {**dict(module.settings), IDIOMS: ",".join(words)}
    return replace(module, settings=tuple(item for item in settings.items() if item[1]))


def cases(first=0, instances=8):
    """Modules that end, with what they compute. A third have any graph and any operation."""
    for seed in count(first):
        rng = Random(seed)
        if seed % 3:
            module = generate(seed, round(6 * 12 ** rng.random()))
        else:
            module = arbitrary(seed, rng.randint(4, 16))
        if seed % 2:
            share = rng.choice((0.1, 0.3, 0.6))
            module = with_idioms(module, *(word for word in DEPARTURES if rng.random() < share))
        if isinstance(expected := expect(module, instances), Expectation):
            yield seed, module, expected


def wrong_on_host(some, suffix, *compilers):
    """The seeds whose results differ, under each compiler. Undefined behaviour is an error."""
    language, preamble = _ON_HOST[suffix]
    texts, calls = [preamble], []
    for seed, module, expected in some:
        texts.append(emit_source(module, LANGUAGES[suffix], f"k{seed}"))
        instances, lengths = expected.instances, [each.length for each in module.buffers]
        arrays = [[instances, 0, 0, *range(instances)], *expected.all_before()]
        calls += ["{", *(f"static unsigned b{k}[] = {_braced(w)};" for k, w in enumerate(arrays))]
        if suffix == ".c":
            passed = ["position", *(f"b{k} + position * {n}" for k, n in enumerate(lengths, 1))]
        else:
            passed = [f"b{k}" for k in range(len(arrays))]
        threads = instances if suffix == ".c" else instances + 1  # one past the work list
        calls.append(f"for (position = 0; position < {threads}; position++)")
        calls.append(f"k{seed}({', '.join(passed)});")
        for k, buffer in enumerate(module.buffers, 1):
            calls.append(f"static unsigned e{k}[] = {_braced(expected.after(buffer))};")
            calls.append(f'if (__builtin_memcmp(b{k}, e{k}, sizeof e{k})) puts("{seed}");')
        calls.append("}")
    text = "\n".join(["#include <stdio.h>", *texts, "int main(void) {", *calls, "}"])
    wrong = set()
    with TemporaryDirectory() as folder:
        for compiler in compilers:
            program = f"{folder}/a.out"
            tool([compiler, *CHECKED, "-x", language, "-", "-o", program], text)
            wrong.update(map(int, tool([program]).split()))
    return sorted(wrong)


def _braced(words):
    return "{" + ",".join(f"{word}u" for word in words) + "}"


def tool(command, text=""):
    done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, (done.returncode, (done.stdout + done.stderr)[-3000:])
    return done.stdout


def through_glslang(module):
    with TemporaryDirectory() as folder:
        command = ["glslangValidator", "-V", "--stdin", "-S", "comp", "-o", f"{folder}/a.spv"]
        tool(command, emit_source(module, LANGUAGES[".glsl"]))
        tool(["spirv-val", "--target-env", "vulkan1.1", f"{folder}/a.spv"])
        return Path(folder, "a.spv").read_bytes()


def wrong_on_vulkan(some, device):
    return _wrong_on(device, some, lambda m: device.load(through_glslang(m), m.buffers))


def wrong_on_wgpu(some, device):
    def load(module):
        buffers = (*module.buffers, Buffer("status", Role.OUTPUT, 1))
        (kernel,) = device.load(emit_source(module, LANGUAGES[".wgsl"]).encode(), {"main": buffers})
        return kernel

    return _wrong_on(device, some, load)


def _wrong_on(device, some, load):
    return [
        seed
        for seed, module, expected in some
        if expected.difference(dispatch(device, load(module), expected.instances)[0])
    ]
