"""Generated WGSL, and Tint as the judge of whether it is standard.

`.ci/run` installs Tint. To do so by hand, run this in the repository's root:

    npm install --prefix build/tint --no-save --no-package-lock --ignore-scripts webgpu@0.6
"""

import json
import shutil
from itertools import count
from random import Random

import pytest
from printed import tool, with_idioms

from cfgcut.compiler.compiling import Compilation
from cfgcut.compiler.emit.shader import structured
from cfgcut.compiler.emit.wgsl import emit_wgsl
from cfgcut.compiler.errors import Unwritable
from cfgcut.compiler.recipe import DEPARTURES
from cfgcut.fuzz.generator import PROFILE_NAMES, generate_as_asked
from cfgcut.targets.compiling import compile_to
from cfgcut.targets.forms import FORMS
from support import ROOT

PACKAGE = ROOT / "build" / "tint" / "node_modules" / "webgpu"

needs_tint = pytest.mark.skipif(
    not (shutil.which("node") and PACKAGE.is_dir()),
    reason="Tint is not installed; tests/standard_wgsl.py says how",
)


WRITERS = {
    "convert": lambda module: FORMS[".wgsl"].write(module).decode(),
    "compile": lambda module: compile_to(Compilation(module), "wgsl").decode(),
    "the wgpu device": lambda module: emit_wgsl(structured(module)),
}
"""All that write WGSL. `compile` differs from `convert` only in that it lowers a coroutine."""


def complaints(shaders):
    """What Tint says against each shader, or None where it accepts one."""
    command = ["node", ROOT / "tests" / "tint.mjs", PACKAGE]
    return json.loads(tool(command, json.dumps(list(shaders))).splitlines()[-1])


def generated_shaders(most_blocks=120):
    """Yields the seed, the name of the writer, and the shader, or None if cfgcut refuses.

    The modules are those of `gen -o x.wgsl`, in each profile in turn. A quarter of the plain ones
    have barriers, and half of all have idioms that are drawn afresh.
    """
    form = FORMS[".wgsl"]
    for seed in count():
        rng, profile = Random(seed), PROFILE_NAMES[seed % len(PROFILE_NAMES)]
        blocks = round(6 * (most_blocks / 6) ** rng.random())
        wanted = ["barriers"] if profile != "coroutines" and rng.random() < 0.25 else []
        module = generate_as_asked(seed, blocks, profile, form.without, wanted)
        if rng.random() < 0.5:
            module = with_idioms(module, *(word for word in DEPARTURES if rng.random() < 0.4))
        for name, write in WRITERS.items():
            yield seed, name, _unless_refused(write, module)


def _unless_refused(write, module):
    try:
        return write(module)
    except Unwritable:
        return None
