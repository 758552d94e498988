"""Source text has only the barriers and subgroup operations that its language defines."""

import re
from dataclasses import replace

import pytest

from cfgcut.compiler.errors import Unwritable
from cfgcut.compiler.ir.groups import is_cooperative
from cfgcut.compiler.ir.text import load, parse
from cfgcut.fuzz.generator import generate_as_asked
from cfgcut.targets.forms import Source, render_module
from support import SAMPLES, cfgcut

AFTER_CONTINUE = SAMPLES / "barrier-after-continue.cfg"


def kernel(blocks, idioms=""):
    """`i` differs between instances, and so does `d`. `u` and `c` are uniform."""
    recipe = f"set recipe.idioms {idioms}" if idioms else ""
    text = (
        f"cfg 2; set workgroup-size 8; {recipe}; output out[1]; uniform args[1];"
        "var i, n, u: u32; var c, d, more: bool;"
        f"entry:; i = id; n = 0; u = args[0]; c = cast u; d = cast i; {blocks}"
    )
    return parse(text.replace(";", "\n"))


def loop(body, idioms=""):
    """A uniform loop that starts with a barrier. Its body goes on to `latch`, or back to `head`."""
    head = "head:; barrier; n = add n, 1; more = lt n, 4; branch more, body, end"
    return kernel(f"jump head; {head}; body:; {body}; end:; return", idioms)


def written(module, suffix):
    return render_module(module, suffix).decode()


def depth_of_barrier(text):
    """How many braces are open at the barrier. The kernel's own is the first."""
    before = re.split(r"barrier\(|Barrier|__syncthreads", text)[0]
    return before.count("{") - before.count("}")


LATCH = "latch:; out[0] = n; jump head"
SKIPS = "skip:; out[0] = i; branch {}, head, latch; " + LATCH
DIVERGENT_CONTINUES = {
    "under a divergent condition": loop("branch c, skip, latch; " + SKIPS.format("d")),
    "in a divergent arm": loop("branch d, skip, latch; " + SKIPS.format("c")),
    "in a divergent case": loop("index i, 1: skip, default: latch; " + SKIPS.format("c")),
    "on a value that a divergent arm sets": loop(
        "branch d, set, test; set:; c = true; jump test; test:; branch more, skip, latch;"
        + SKIPS.format("c")
    ),
}


@pytest.mark.parametrize("suffix", [".glsl", ".hlsl"])
def test_convert_refuses_a_barrier_after_a_divergent_continue(suffix, tmp_path):
    done = cfgcut("convert", AFTER_CONTINUE, "-o", output := tmp_path / f"b{suffix}")
    assert done.returncode == 2 and "divergent `continue`" in done.stderr
    assert not output.exists()


@pytest.mark.parametrize("name", DIVERGENT_CONTINUES)
def test_only_opencl_and_cuda_define_a_barrier_after_a_divergent_continue(name):
    module = DIVERGENT_CONTINUES[name]
    for suffix in (".glsl", ".hlsl", ".wgsl"):
        with pytest.raises(Unwritable, match="does not define a barrier"):
            written(module, suffix)
    assert all("continue;" in written(module, suffix) for suffix in (".cl", ".cu"))


@pytest.mark.parametrize(
    "module",
    [
        loop("branch c, skip, latch; " + SKIPS.format("c")),
        replace(load(AFTER_CONTINUE), settings=(("workgroup-size", "1"),)),
        kernel(
            "jump head; head:; n = add n, 1; more = lt n, 4; branch more, body, end;"
            f"body:; branch c, skip, latch; {SKIPS.format('d')}; end:; barrier; return"
        ),
    ],
    ids=["uniform", "in a workgroup of one", "before the barrier's loop"],
)
def test_a_harmless_continue_is_written(module):
    assert all("continue;" in written(module, suffix) for suffix in (".glsl", ".hlsl"))


def test_an_idiom_is_dropped_where_it_would_add_a_divergent_continue():
    body = "branch d, store, head; store:; out[0] = i; jump head"
    assert "continue;" in written(loop(body, "early-exit"), ".cl")
    assert "continue;" not in written(loop(body, "early-exit"), ".glsl")


@pytest.mark.parametrize("suffix", [".glsl", ".hlsl", ".cl", ".cu"])
@pytest.mark.parametrize(
    "switch",
    [
        "n = and i, 1; index n, 0: sync, 1: sync, default: end",
        "index i, 99: end, default: sync",
        "n = and i, 1; index n, 0: first, 1: sync, default: end; first:; out[0] = 1; jump sync",
    ],
    ids=["shared", "default", "fallen into"],
)
def test_a_barrier_is_in_no_case_that_different_selectors_reach(switch, suffix):
    text = written(kernel(f"{switch}; sync:; barrier; out[0] = i; return; end:; return"), suffix)
    assert depth_of_barrier(text) == 1


@pytest.mark.parametrize("suffix", [".cl", ".cu"])
def test_a_goto_leads_to_a_barrier_only_past_a_uniform_condition(suffix):
    blocks = (
        "branch {}, a, b; a:; n = add n, 1; jump b; b:; n = add n, 2; more = lt n, 9;"
        "branch more, a, sync; sync:; barrier; return"
    )
    assert "goto" in written(kernel(blocks.format("c")), suffix)
    assert depth_of_barrier(written(kernel(blocks.format("d")), suffix)) == 1


@pytest.mark.parametrize("suffix", [".glsl", ".hlsl", ".cl", ".cu"])
def test_a_barrier_that_some_miss_is_refused_but_not_one_that_all_happen_to_reach(suffix):
    blocks = "d = lt i, {}; branch d, sync, end; sync:; barrier; jump end; end:; return"
    assert depth_of_barrier(written(kernel(blocks.format(1000)), suffix)) == 2
    with pytest.raises(Unwritable, match="only 3 of a workgroup's 8"):
        written(kernel(blocks.format(3)), suffix)


def test_glsl_asks_for_maximal_reconvergence_where_subgroups_need_it():
    vote = "branch {}, vote, end; vote:; n = ballot d; jump end; end:; out[0] = n; return"
    after_continue = loop("n = reduce.max n; branch c, skip, latch; " + SKIPS.format("d"))
    for module in (kernel(vote.format("d")), after_continue):
        text = written(module, ".glsl")
        assert "#extension GL_EXT_maximal_reconvergence : require\n" in text
        assert "void main() [[maximally_reconverges]] {" in text
        assert b"maximally_reconverges" not in Source(".glsl", reconverges=True).write(module)
    assert "maximally_reconverges" not in written(kernel(vote.format("c")), ".glsl")


def test_generated_barriers_are_defined_in_each_language():
    profiles = ("loops", "switches", "irreducible") * 6
    modules = [generate_as_asked(k, 20, p, wanted=["barriers"]) for k, p in enumerate(profiles)]
    # A graph may have no block that all the threads reach together.
    cooperative = [module for module in modules if is_cooperative(module)]
    assert len(cooperative) > 12
    for module in cooperative:
        for suffix in (".glsl", ".hlsl", ".cl"):
            assert re.search("barrier|Barrier", written(module, suffix))
