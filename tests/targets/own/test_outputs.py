"""Every kind of output is run, a planted bug in each is seen, and its reproducer shows that."""

import subprocess
from pathlib import Path

import pytest
from on_devices import device_or_skip

from cfgcut.base.errors import Trouble
from cfgcut.compiler.emit import source
from cfgcut.compiler.ir import Op
from cfgcut.compiler.ir.text import parse
from cfgcut.fuzz.generator import generate
from cfgcut.targets.chain.runner import LOST_INTERFACE
from cfgcut.targets.oracles.shaders import dispatched
from cfgcut.targets.table import open_target
from cfgcut.targets.target import TargetSpec
from cfgcut.targets.verdict import Check, Kind, Outcome
from support import CFGCUT, cfgcut, needs

EXAMPLES = Path(__file__).parents[3] / "docs" / "examples"
MODULE = parse("cfg 2\noutput out[1]\nvar x: u32\na:\nx = id\nx = add x, 7777\nout[0] = x\nreturn")
PLANT = "sed s/7777/7778/g"
LLC = "llc-22 -O1 -filetype=obj -o {output}"
LOWER = "--convert-func-to-llvm=use-bare-ptr-memref-call-conv --convert-to-llvm"
TRANSLATE = "--reconcile-unrealized-casts | mlir-translate-22 --mlir-to-llvmir"
DEBUG_SPIRV = "glslangValidator --stdin -g -V -S comp -e other --source-entrypoint main"
CLANG_WASM = "clang-22 --target=wasm32 -ffreestanding -nostdlib -Wl,--no-entry,--export=kernel"


def pair(form, output, command, *tools, more=""):
    text = f'input = "{form}"\noutput = "{output}"\n{more}\ncommand = """FILTER | {command}"""'
    return pytest.param(text, marks=needs(*tools), id=f"{form}-{output}-{more[:3]}".strip("-"))


PAIRS = [
    pair("c", "so", "gcc -shared -fPIC -xc - -o {output}", "gcc"),
    pair("ll", "o", LLC, "llc-22", "cc"),
    pair("ll", "wasm", LLC, "llc-22"),
    pair("ll", "spv", LLC.replace("-O1", "-O0"), "llc-22", "spirv-val"),
    pair("c", "wasm", CLANG_WASM + " -xc - -o {output}", "clang-22", "wasm-ld-22"),
    pair("mlir", "ll", f"mlir-opt-22 {LOWER} {TRANSLATE}", "mlir-opt-22"),
    pair("glsl", "spv", DEBUG_SPIRV + " -o {output}", "glslangValidator", "spirv-val"),
    pair(
        "c",
        "wasm",
        CLANG_WASM + " -xc - -o {output}",
        *("clang-22", "wasm-ld-22", "node"),
        more=f'run = "node {EXAMPLES}/run-wasm.js {{output}}"',
    ),
]


@pytest.fixture
def own(tmp_path):
    def opened(text):
        (tmp_path / "mine.toml").write_text(text)
        return open_target(TargetSpec(str(tmp_path / "mine.toml")))

    return opened


@pytest.mark.parametrize("text", PAIRS)
def test_the_output_is_run(own, text, reproduce):
    right, wrong = own(text.replace("FILTER", "cat")), own(text.replace("FILTER", PLANT))
    passed, failed = right.check(MODULE), wrong.check(MODULE)
    assert passed.outcome is Outcome.PASS and Check.RAN in passed.checked
    assert failed.kind is Kind.WRONG_RESULT and "0x1e62, and should be 0x1e61" in failed.detail
    for target, status in ((wrong, 1), (right, 0)):
        reproducer = target.reproducer(MODULE, failed)
        assert reproduce(reproducer.files, reproducer.command) == status


def test_a_module_may_become_llvm_ir(own):
    command = f"%s >a.cfg && {CFGCUT} convert a.cfg -o {{output}}"
    text = f'input = "cfg"\noutput = "ll"\ncommand = "{command}"'
    assert Check.RAN in own(text % "cat").check(MODULE).checked
    assert own(text % PLANT).check(MODULE).kind is Kind.WRONG_RESULT


@needs("llc-22", "cc")
def test_an_object_need_not_be_position_independent_and_may_hold_a_batch(own):
    target = own(f'input = "ll"\noutput = "o"\nbatch = 6\ncommand = "{LLC} {{input}}"')
    verdicts = target.check_batch([generate(seed, 20, "switches") for seed in range(6)])
    assert [verdict.outcome for verdict in verdicts] == [Outcome.PASS] * 6


@needs("gcc", "llc-22", "clang-22", "wasm-ld-22", "wasm-opt", "node")
@pytest.mark.parametrize("name", ["gcc", "binaryen", "node"])
def test_the_examples_pass(name):
    target = open_target(TargetSpec(str(EXAMPLES / f"{name}.toml")))
    target.probe()
    for seed in range(3):
        verdict = target.check(generate(seed, 15, "irreducible"))
        assert verdict.outcome is Outcome.PASS and Check.RAN in verdict.checked


@needs("gcc", "clang-22", "wasm-ld-22", "mlir-opt-22")
@pytest.mark.parametrize(
    ("form", "output", "command", "cause"),
    [
        ("c", "so", "gcc -Dkernel=k -shared -fPIC {input} -o {output}", "undefined symbol: kernel"),
        ("c", "so", "cat", "the library does not load"),
        ("c", "so", "gcc -c {input} -o {output}", 'suits output = "o"'),
        ("c", "o", "gcc -c {input}", "The output is empty"),
        ("c", "o", "gcc -x c++ -c {input} -o {output}", "Its name is mangled"),
        ("c", "o", "gcc -Dkernel=k -c {input} -o {output}", "no external function kernel"),
        ("c", "wasm", CLANG_WASM.rpartition(",")[0] + " {input} -o {output}", "exports no func"),
        ("mlir", "ll", f"mlir-opt-22 --convert-to-llvm {TRANSLATE}", "kernel has 6 parameters"),
    ],
)
def test_an_output_that_cannot_be_called_stops_a_campaign(own, form, output, command, cause):
    target = own(f'input = "{form}"\noutput = "{output}"\ncommand = "{command}"')
    with pytest.raises(Trouble, match=f"(?s)'output' is {output}, so the file must have.*{cause}"):
        target.probe()


def test_an_output_may_freeze_an_unwritten_variable(own):
    edit = r"s/^var x: u32/var x, u: u32/; s/^ *out.0/u = freeze u\nu = and u, 0\nx = or x, u\n&/"
    text = 'input = "cfg"\noutput = "cfg"\ncommand = \'sed "{}"\''
    assert own(text.format(edit)).check(MODULE).outcome is Outcome.PASS
    assert own(text.format(edit.replace("freeze", "copy"))).check(MODULE).failed


def test_xir_may_start_with_a_byte_order_mark(own):
    text = r"""input = "xir"\noutput = "xir"\ncommand = 'printf "\357\273\277"; cat'"""
    assert own(text.replace(r"\n", "\n")).check(MODULE).outcome is Outcome.PASS


def test_the_gates_do_not_pass_a_file_with_no_function(own):
    command = "echo 'xir.text 1 module { globals 0 functions 0 }'"
    stage = f'[[stage]]\nname = "s"\noutput = "xir"\ngates = ["structure"]\ncommand = "{command}"'
    verdict = own(f'input = "xir"\n{stage}').check(MODULE)
    assert verdict.kind is Kind.INVALID_OUTPUT and "no function" in verdict.detail


@needs("clang-22")
def test_bitcode_of_cxx_gets_its_runtime(tmp_path):
    command = "clang-22 -std=c++20 -c -emit-llvm {input} -o {output}"
    (tmp_path / "t.toml").write_text(f'input = "cpp"\noutput = "bc"\ncommand = "{command}"')
    (tmp_path / "a.cfg").write_text("cfg 2\noutput out[1]\na:\nout[0] = 1\nreturn")
    assert cfgcut("check", "a.cfg", "--target", "t.toml", cwd=tmp_path).returncode == 0


@needs("clang-22", "wasm-ld-22")
def test_a_function_that_nothing_defines_is_named(own):
    call = "sed 's/7777u/runtime()/; 1i unsigned runtime(void);'"
    text = 'input = "c"\noutput = "{}"\ncommand = "{} | {} -xc - -o {{output}}"'
    verdict = own(text.format("ll", call, "clang-22 -S -emit-llvm")).check(MODULE)
    assert verdict.kind is Kind.INVALID_OUTPUT and "@runtime" in verdict.detail
    verdict = own(text.format("wasm", call, CLANG_WASM + ",--allow-undefined")).check(MODULE)
    assert verdict.outcome is Outcome.INVALID and "runtime" in verdict.detail


@needs("clang-22", "wasm-ld-22")
def test_wasm_may_import_a_small_memory(own):
    command = CLANG_WASM + ",--import-memory,--max-memory=524288 {input} -o {output}"
    verdict = own(f'input = "c"\noutput = "wasm"\ncommand = "{command}"').check(MODULE)
    assert verdict.outcome is Outcome.PASS


@needs("opt-14")
def test_a_compiler_of_an_older_llvm_is_not_blamed(own):
    text = 'input = "ll"\ncommand = "opt-14 -S"\n'
    with pytest.raises(Trouble, match="llvm = 14 in a target file"):
        own(text).probe()
    own(text + "llvm = 14").probe()


@needs("opt-19")
def test_nor_is_one_that_knows_only_older_intrinsics(own):
    text = 'input = "ll"\nlowers = "coroutines"\ncommand = "opt-19 -S -O0"\n'
    coroutine = parse("cfg 2\noutput out[1]\na:\nsuspend b\nb:\nout[0] = 1\nreturn")
    with pytest.raises(Trouble, match="refuses the IR of LLVM 22"):
        own(text).check(coroutine)
    assert own(text + "llvm = 19").check(coroutine).outcome is Outcome.PASS


@needs("gcc", "cc")
def test_a_mistake_of_cfgcuts_printer_is_not_blamed_on_the_compiler(own, monkeypatch):
    monkeypatch.setitem(source.SPELLINGS, Op.ADD, "-")
    verdict = own((EXAMPLES / "gcc.toml").read_text()).check(MODULE)
    assert verdict.outcome is Outcome.INVALID and "suspect cfgcut" in verdict.detail


@pytest.mark.parametrize(
    ("run", "cause"),
    [
        ("cat", "out.0. is 0xc0ffee11, and should be 0x0"),
        ("echo done", "the answer is not"),
        ("""echo '{"buffers": [[1]]}'""", r"have \[1\] words, not \[16\]"),
        ("echo oops >&2; exit 9", "exit status 9\noops"),
        ("no-such-program", "'run' could not start"),
    ],
)
def test_a_broken_run_command_is_trouble(own, run, cause):
    target = own(f'input = "c"\ncommand = "cat"\nrun = """: {{output}}; {run} """')
    with pytest.raises(Trouble, match=cause):
        target.probe()


@needs("gcc")
@pytest.mark.parametrize(
    ("edit", "kind", "words"),
    [
        (r"s/.*7777.*/for (;;);/", Kind.WRONG_RESULT, "does not end"),
        (r"s/.*7777.*/__builtin_trap();/", Kind.WRONG_RESULT, "dies with SIG"),
        (r"s/.*7777.*/void missing(); missing();/", Kind.INVALID_OUTPUT, "missing"),
    ],
)
@pytest.mark.parametrize(("output", "flags"), [("so", "-shared -fPIC"), ("o", "-c")])
def test_broken_code_is_a_finding(own, monkeypatch, output, flags, edit, kind, words):
    monkeypatch.setattr("cfgcut.targets.runners.program.RUN_SECONDS", 0.2)
    monkeypatch.setattr("cfgcut.targets.runners.native._START_SECONDS", 0.2)
    command = f"sed '{edit}' | gcc {flags} -xc - -o {{output}}"
    verdict = own(f'input = "c"\noutput = "{output}"\ncommand = "{command}"').check(MODULE)
    assert verdict.kind is kind and words in verdict.detail
    assert (verdict.signature == LOST_INTERFACE) == ((output, words) == ("so", "missing"))


@needs("glslangValidator")
@pytest.mark.parametrize("flag", ["-g", "-gVS"])
def test_the_spirv_interpreter_takes_any_entry_name_and_debug_instructions(own, tmp_path, flag):
    text = own('input = "glsl"\ncommand = "cat"').input_text(MODULE)
    (tmp_path / "a.comp").write_text(text)
    command = f"glslangValidator {flag} -V -e other --source-entrypoint main a.comp -o a.spv"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    code = (tmp_path / "a.spv").read_bytes()
    assert dispatched(code, [[1, 0, 0, 1]], [[0, 0]], fuel=100) == [[0, 7778]]


@pytest.mark.gpu
def test_ptx_runs_on_the_gpu(own):
    device_or_skip("cuda")
    text = 'input = "ptx"\noutput = "ptx"\ncommand = "{}"'
    assert Check.RAN in own(text.format("cat")).check(generate(1, 20, "irreducible")).checked
    assert own(text.format(PLANT)).check(MODULE).kind is Kind.WRONG_RESULT
    assert own(text.format("sed s/7777/oops/")).check(MODULE).kind is Kind.INVALID_OUTPUT
