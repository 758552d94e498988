"""The WGSL that cfgcut writes is standard, by Tint's judgement, unless the user asks for u64."""

from itertools import islice

import pytest
from arbitrary import arbitrary, without_u64
from standard_wgsl import WRITERS, complaints, generated_shaders, needs_tint

from cfgcut.compiler.ir import Type
from cfgcut.compiler.ir.text import parse, render
from cfgcut.fuzz.convert import convert, render_module
from cfgcut.fuzz.generator import generate
from cfgcut.reducer.formats.table import parse_document
from support import cfgcut

WIDE_SEED = next(seed for seed in range(99) if Type.U64 in generate(seed, 8).types())


def from_each_writer(module):
    return [write(module) for write in WRITERS.values()]


@needs_tint
def test_tint_accepts_generated_shaders():
    shaders = [text for _, _, text in islice(generated_shaders(30), 90) if text]
    assert sum("workgroupBarrier" in text for text in shaders) >= 6
    assert complaints(shaders) == [None] * len(shaders)


@needs_tint
def test_tint_accepts_every_operation_and_unusual_graphs_and_names():
    modules = [without_u64(arbitrary(seed, 6)) for seed in range(5)]
    start = "cfg 1\noutput out[1]\nvar fn: u32\nvar c: bool\na:\nfn = id\nc = cast fn\n"
    start += "out[0] = fn\nbranch c, b, z\nz:\nreturn\nb:\n"
    for endless in ("jump b", "branch c, d, e\nd:\njump b\ne:\nout[0] = 1\njump b"):
        modules.append(parse(start + endless))
    shaders = [text for module in modules for text in from_each_writer(module)]
    assert complaints(shaders) == [None] * len(shaders)


@needs_tint
def test_tint_rejects_u64():
    module = parse(
        "cfg 1\noutput out[1]\nvar w: u64\nvar x: u32\na:\nx = cast w\nout[0] = x\nreturn"
    )
    assert all(
        "unresolved type 'u64'" in complaint for complaint in complaints(from_each_writer(module))
    )


def test_gen_writes_u64_in_wgsl_only_when_asked(tmp_path):
    command = ("gen", "--seed", WIDE_SEED, "--blocks", 8, "-o", file := tmp_path / "x.wgsl")
    assert cfgcut(*command).returncode == 0 and "u64" not in file.read_text()
    assert cfgcut(*command, "--with", "u64").returncode == 0
    assert file.read_bytes() == render_module(generate(WIDE_SEED, 8), ".wgsl")


@pytest.mark.parametrize("command", ["convert", "compile"])
def test_the_user_is_told_when_a_module_needs_u64(command, tmp_path):
    for features, is_warned in ((["u64"], True), ([], False)):
        (source := tmp_path / "m.cfg").write_text(render(generate(WIDE_SEED, 8, features=features)))
        done = cfgcut(command, source, "-o", tmp_path / "m.wgsl")
        assert done.returncode == 0 and ("not standard WGSL" in done.stderr) == is_warned


def test_the_payload_of_a_captured_coroutine_has_no_u64():
    graph = parse_document(b"digraph { entry -> a -> b; a [ending=suspend] }", "g.dot")
    assert not any(b"u64" in convert(graph, ".wgsl", seed=seed) for seed in range(20))
