"""`gen`, `convert` and `compile` share one writer for each form."""

from dataclasses import replace

import pytest
from typer.testing import CliRunner

from cfgcut.cli.main import app
from cfgcut.compiler.coroutine import lower
from cfgcut.compiler.errors import Unwritable
from cfgcut.compiler.ir.groups import is_cooperative
from cfgcut.compiler.ir.text import load, render
from cfgcut.compiler.ir.unwinding import unwinds
from cfgcut.compiler.structure import restructure
from cfgcut.targets.forms import FORMS, render_module
from cfgcut.targets.table import open_target
from cfgcut.targets.target import TargetSpec
from support import ROOT

# `compile -o x.cfg` stands for `--emit structured`, which has a test of its own.
SHARED = [suffix for suffix, form in FORMS.items() if form.lowering and suffix != ".cfg"]
HOLD_EVERY_STAGE = (".ll", ".bc", ".ptx")
HAVE_BARRIERS = (".ptx", ".glsl", ".hlsl", ".wgsl", ".cl", ".cu")

SMALL = ("--blocks", 7, "--without", "u64")
PLAIN = (*SMALL, "--profile", "irreducible", "--with", "callbr", "--with", "idioms")
COOPERATIVE = (*SMALL, "--profile", "loops", "--with", "barriers")
COROUTINE = (*SMALL, "--profile", "coroutines", "--with", "throw", "--with", "destroy")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def written(tmp_path):
    """Runs a command with an output of some suffix, and returns the bytes that it wrote."""

    def run(suffix, *words):
        output = tmp_path / f"output{suffix}"
        arguments = [*map(str, words), "-o", str(output)]
        assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
        return output.read_bytes()

    return run


@pytest.fixture
def generated(written, tmp_path):
    """Writes `m.cfg` with these flags of `gen`, and returns its module."""

    def generate(flags):
        (tmp_path / "m.cfg").write_bytes(written(".cfg", "gen", *flags))
        return load(tmp_path / "m.cfg")

    return generate


@pytest.mark.parametrize("suffix", SHARED)
def test_a_plain_module_is_written_alike(suffix, written, generated):
    module = generated(PLAIN)
    assert "callbr" in dict(module.settings).values()  # the hosts of the two commands must agree
    converted = written(suffix, "convert", "m.cfg")
    assert written(suffix, "compile", "m.cfg") == converted == written(suffix, "gen", *PLAIN)


@pytest.mark.parametrize("suffix", SHARED)
def test_a_cooperative_module_is_written_alike_or_refused_alike(suffix, written, generated):
    assert is_cooperative(generated(COOPERATIVE))
    commands = [("gen", *COOPERATIVE), ("convert", "m.cfg"), ("compile", "m.cfg")]
    if suffix in HAVE_BARRIERS:
        assert len({written(suffix, *words) for words in commands}) == 1
        return
    for words in commands:
        with pytest.raises(Unwritable, match="has no barriers"):
            written(suffix, *words)


@pytest.mark.parametrize("suffix", SHARED)
def test_a_coroutine_that_is_kept_whole_is_written_alike(suffix, written, generated):
    module = generated(COROUTINE)
    assert module.is_coroutine and unwinds(module)
    whole = written(suffix, "compile", "m.cfg", "--kernel", "unsplit")
    assert whole == written(suffix, "convert", "m.cfg") == written(suffix, "gen", *COROUTINE)


@pytest.mark.parametrize("suffix", SHARED)
def test_a_lowered_coroutine_is_written_as_its_kernels_are(suffix, written, generated):
    coroutine = lower(generated(COROUTINE))
    state_machine = render_module(coroutine.state_machine, suffix)
    by_default = written(suffix, "compile", "m.cfg")
    if suffix not in HOLD_EVERY_STAGE:
        assert by_default == state_machine
        return
    assert len(coroutine.stages) > 1
    stages = {f"stage{k}": stage.module for k, stage in enumerate(coroutine.stages)}
    assert by_default == FORMS[suffix].encode(FORMS[suffix].emit_kernels(stages))
    assert written(suffix, "compile", "m.cfg", "--kernel", "state-machine") == state_machine


def test_compile_restructures_a_cfg_and_convert_leaves_it(written, generated):
    module = generated(PLAIN)
    assert written(".cfg", "convert", "m.cfg").decode() == render(module)
    assert written(".cfg", "compile", "m.cfg").decode() == render(restructure(module).module)


@pytest.mark.parametrize("suffix", SHARED)
def test_a_failed_restructuring_is_reported_and_written_in_every_form(suffix, tmp_path):
    module = ROOT / "corpus/fixtures/eight-block-return/module.cfg"
    words = ["compile", str(module), "--fault", "epoch-merge", "-o", f"output{suffix}"]
    done = CliRunner().invoke(app, words, catch_exceptions=False)
    assert done.exit_code == 1 and "unstructured: 1" in done.stderr
    assert (tmp_path / f"output{suffix}").stat().st_size > 0


def test_a_target_file_of_any_version_is_given_the_wgsl_that_convert_writes(generated, tmp_path):
    module = replace(generated(PLAIN), settings=())
    for version in (1, 2):
        file = tmp_path / f"t{version}.toml"
        file.write_text(f'version = {version}\ninput = "wgsl"\ncommand = "cat"\n')
        given = open_target(TargetSpec(str(file))).input_text(module)
        assert given.encode() == render_module(module, ".wgsl")
