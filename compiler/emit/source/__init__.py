"""Writes a module as source that a person might have written: GLSL, HLSL, WGSL, OpenCL C, CUDA, C.

One printer serves every language. Each body goes through these files in order:

    translation    instructions become assignments and expressions
    flow           the blocks become a reducible graph of statements
    layout         the graph becomes nested `if`s, switches and loops, with jumps to labels
    jumps          each jump becomes `break`, `continue`, `return`, `goto` or a flag
    declarations   each variable gets the place where it is declared
    writer         the statements become text, with `expressions`

They use the *idioms*, such as `for` or `&&`, that the module's recipe names and the language has.
`syntax` defines the statements, `languages` has a row for each language, and `program` runs the
steps and adds the entry point. `uniformity` and `reconvergence` refuse a barrier that the language
does not define.

A printed kernel is called as the devices' own kernels are, so they can run what a compiler makes
of it. Buffers hold u32 words, and `work` is `Work.encoded`:

    .glsl .hlsl .wgsl   `main`, in groups of 64 threads. `work` is binding 0 of set 0, and the
                        module's buffers follow in order, each a read-write storage buffer.
    .cu                 `extern "C" kernel(work, buffer, ...)`, in one dimension, in any groups.
    .cl                 `compute(work, buffer, ...)`, likewise.
    .c                  `kernel(id, buffer, ...)`, as on LLVM's host platform: each pointer is at
                        the instance's own words, and a frame's field stride comes last.

Thread `t` runs instance `id = work[3 + t]`, or returns at once if `t >= work[0]`. Word `k` of an
input or output is at `id * length + k`, and of a uniform buffer at `k`.

Poison is zero, `unreachable` returns, a suspend is a jump, and dead blocks are left out. Nothing
bounds a loop: a caller that wants that prints the module that `devices.guard` gives.
"""

from ...analysis.collector import collector_paused
from ...ir import Module
from ...recipe import Idiom, idioms_of
from .languages import LANGUAGES, SPELLINGS, Language
from .program import Program
from .uniformity import NonUniform

__all__ = ["LANGUAGES", "SPELLINGS", "Language", "emit_source"]

_AGAINST_UNIFORMITY = frozenset({Idiom.GOTO, Idiom.FALL_THROUGH, Idiom.EARLY_EXIT})
"""These can put a barrier in non-uniform control flow where the graph does not call for it."""


@collector_paused()
def emit_source(module: Module, language: Language, entry: str | None = None) -> str:
    """Returns a valid module as source text.

    If the recipe's idioms leave a barrier undefined, the module is written again without those
    that can. Raises `Unwritable` if the language still does not define one of its convergent
    operations.

    `entry` renames the kernel and starts the name of every other function, so that several texts
    in C, CUDA or OpenCL can be joined into one file.
    """
    idioms = idioms_of(module.settings)
    try:
        return Program(module, language, idioms, entry).text()
    except NonUniform:
        plainer = idioms - _AGAINST_UNIFORMITY
        return Program(module, language, plainer, entry, avoids_shared_cases=True).text()
