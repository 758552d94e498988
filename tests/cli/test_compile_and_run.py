import json
import os
import subprocess

import pytest
from typer.testing import CliRunner

from cfgcut.cli.main import app
from cfgcut.compiler.devices import native
from cfgcut.compiler.errors import UserError
from cfgcut.compiler.ir.text import parse
from cfgcut.compiler.structure import is_structured
from support import ROOT, cfgcut, needs, needs_package

COROUTINE = ROOT / "corpus/fixtures/dormant-boolean/module.cfg"
EPOCHS = ROOT / "corpus/fixtures/eight-block-return/module.cfg"


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize(
    ("flags", "mark"),
    [
        (["--emit", "structured"], "suspend"),
        (["--emit", "ast"], "loop"),
        (["--emit", "frame"], "lane 1: second"),
        (["--emit", "ll"], "define void @stage2("),
        (["--emit", "ll", "--kernel", "tail", "--llvm-version", "14"], "i32* %frame"),
        (["--emit", "ll", "--platform", "amdgpu", "--fuel", "77"], "amdgpu_kernel"),
        (["--emit", "ll", "--main", "2"], "define i32 @main()"),
        (["--emit", "ptx"], ".entry stage0("),
        (["--emit", "wgsl", "--kernel", "1"], "* stride"),
        (["--emit", "c", "--kernel", "1", "--fuel", "77"], "uint32_t stride)"),
    ],
)
def test_each_form_is_written(flags, mark):
    done = command("compile", COROUTINE, *flags)
    assert done.exit_code == 0 and mark in done.stdout


def test_the_extension_picks_the_form(tmp_path):
    files = {suffix: tmp_path / f"é 'x'.{suffix}" for suffix in ("cfg", "bc", "spv", "spvasm")}
    for path in files.values():
        assert command("compile", EPOCHS, "-o", path).exit_code == 0
    assert is_structured(parse(files["cfg"].read_text()))
    assert native.binding().parse_bitcode(files["bc"].read_bytes()).get_function("kernel")
    assert files["spv"].read_bytes()[:4] == b"\x03\x02\x23\x07"
    assert "OpLoopMerge" in files["spvasm"].read_text()


@needs("spirv-val")
def test_a_failed_restructuring_is_still_written_for_the_validator_to_judge(tmp_path):
    shader = tmp_path / "shader.spv"
    done = command("compile", EPOCHS, "--emit", "spv", "--fault", "epoch-merge", "-o", shader)
    assert done.exit_code == 1 and "unstructured: 1" in done.stderr
    assert subprocess.run(["spirv-val", shader], capture_output=True, check=False).returncode == 1


def test_run_prints_the_same_outputs_until_a_fault_is_put_in():
    def outputs(*flags):
        done = command("run", COROUTINE, "--instances", 32, "--json", *flags)
        return json.loads(done.stdout)["outputs"]

    wanted = outputs("--scheduler", "none")
    assert len(wanted["out"]) == 32
    assert outputs("--device", "cpu", "--scheduler", "graph", "--set", "layout=soa") == wanted
    assert (
        outputs("--device", "cpu", "--scheduler", "state-machine", "--fault", "packed-seed")
        != wanted
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["compile", EPOCHS], "--emit"),
        (["compile", EPOCHS, "--emit", "metal"], "cannot emit 'metal'"),
        (["compile", COROUTINE, "--emit", "ll", "--kernel", "9"], "a stage from 0 to 2"),
        (["run", EPOCHS, "--device", "tpu"], "no device 'tpu'"),
        (["run", EPOCHS, "--scheduler", "fifo"], "wavefront"),
        (["run", EPOCHS, "--set", "colour=red"], "no setting 'colour'"),
    ],
)
def test_bad_usage_names_the_remedy(arguments, message):
    with pytest.raises(UserError, match=message):
        command(*arguments)


def test_an_output_never_overwrites_the_input(tmp_path):
    module = tmp_path / "module.cfg"
    module.write_bytes(EPOCHS.read_bytes())
    assert cfgcut("compile", module, "-o", module).returncode == 2
    assert module.read_bytes() == EPOCHS.read_bytes()


@pytest.mark.parametrize(
    ("device", "hidden", "remedy"),
    [
        pytest.param("cuda", {"CUDA_VISIBLE_DEVICES": ""}, "driver", marks=needs_package("cuda")),
        pytest.param(
            "wgpu",
            {"VK_DRIVER_FILES": os.devnull, "VK_ICD_FILENAMES": os.devnull},
            "mesa-vulkan-drivers",
            marks=needs_package("wgpu"),
        ),
    ],
)
def test_a_missing_driver_is_one_line_and_no_fallback(device, hidden, remedy):
    done = cfgcut("run", EPOCHS, "--device", device, env=os.environ | hidden)
    assert (done.returncode, done.stdout) == (2, "")
    assert remedy in done.stderr and done.stderr.count("\n") == 1
