"""Verdicts are true: what repeats is reported, and cfgcut's own trouble is never a finding."""

import json
import resource
import shutil
from pathlib import Path

import pytest

from cfgcut.corpus.store import find_fixtures, read_fixture
from cfgcut.fuzz.campaign.summary import read_summary
from support import cfgcut, needs

pytestmark = pytest.mark.usefixtures("samples")

NOISE = [
    "$(basename $(mktemp -u)).o",
    "$(od -An -N6 -tx1 /dev/urandom | tr -d ' ')",
    "$(tr -dc g-z </dev/urandom | head -c 9) $(tr -dc 'g-k ' </dev/urandom | head -c 20)",
]
PLAIN = ("--blocks", 5, "--without", "all")
"""Cases that are quick to reduce, for a compiler that fails on any switch."""
UNTRANSLATABLE = """define void @NAME(ptr %p) {
  store i32 1, ptr %p
  callbr void asm "", "!i"() to label %a [label %a]
a:
  ret void
}
"""


def as_json(*arguments, status=1, **options):
    done = cfgcut(*arguments, "--json", **options)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def fuzz(target, *more, status=1):
    words = ("--target", target, "--blocks", 10, "--out", "x", "-j", 1)
    return as_json("fuzz", *words, *more, status=status)


def own_target(samples, body, more=""):
    samples("mycc", body)
    Path("t.toml").write_text(
        f'input = "ll"\nprofiles = ["switches"]\ncommand = "{{here}}/mycc {{input}}"\n{more}'
    )
    return "t.toml"


def noisy(noise):
    return f'! grep -q " switch " "$1" || {{ echo "error: cannot lower in {noise}" >&2; exit 1; }}'


@pytest.mark.parametrize("noise", NOISE)
def test_a_failure_whose_text_varies_is_one_finding(samples, noise):
    target = own_target(samples, noisy(noise))
    result = fuzz(target, *PLAIN, "--cases", 8)
    (finding,), (cause,) = result["findings"], result["causes"]
    assert cause["cures"] == ["lowering the switches"]
    assert finding["signature"].startswith("cannot lower in") and finding["blocks"] <= 3
    assert as_json("replay", "x/fixtures", "--target", target, status=0)["open"] >= 1


@pytest.mark.parametrize("noise", NOISE)
def test_and_is_reduced_as_one(samples, noise):
    result = as_json("reduce", "switches.ll", "--run", samples("mycc", noisy(noise)), status=0)
    assert result["after"]["blocks"] <= 2 and result["others"] == []


@needs("opt-22")
@pytest.mark.parametrize("mishap", ['rm "$0"', 'chmod -x "$0"', 'echo exit 1 > "$0"'])
def test_a_tool_that_breaks_during_a_campaign_is_no_finding(samples, mishap):
    counting = f"echo >> {Path('calls').absolute()}; [ $(wc -l < {Path('calls').absolute()}) = 8 ]"
    tool = samples("myopt", f'{counting} && {mishap}\nexec opt-22 "$@"')
    words = ("fuzz", "--target", "llvm-o2", "--tool", tool, "--blocks", 6, "--out", "x", "-j", 1)
    broken = cfgcut(*words, "--cases", 400)
    assert broken.returncode == 2 and "myopt" in broken.stderr and "Traceback" not in broken.stderr
    before = read_summary(Path("x"))
    assert before.cases < 400 and not before.findings

    samples("myopt", 'exec opt-22 "$@"')
    resumed = as_json(*words, "--cases", before.cases + 16, status=0)
    assert (resumed["cases"], resumed["findings"]) == (before.cases + 16, [])


@needs("spirv-opt")
def test_a_limit_on_file_size_is_no_finding():
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (150 << 10, 150 << 10))

    words = ("fuzz", "--target", "spirv-opt", "--blocks", 1500, "--out", "x", "-j", 1)
    done = cfgcut(*words, "--cases", 4, "--option", "adapter=none", preexec_fn=limit)
    assert done.returncode == 2 and "File too large" in done.stderr, done.stderr
    assert not read_summary(Path("x")).findings and not Path("x/fixtures").exists()


def test_a_compiler_that_takes_nothing_stops_the_campaign_before_it_starts(samples):
    target = own_target(samples, "echo 'error: no licence' >&2; exit 1")
    done = cfgcut("fuzz", "--target", target, "--out", "x", "--cases", 5)
    assert done.returncode == 2 and "no licence" in done.stderr and not Path("x").exists()


@needs("opt-19")
def test_an_llvm_without_mergereturn_is_structurized_all_the_same(samples):
    refusal = "echo \"opt: unknown function pass 'mergereturn'\" >&2; exit 1"
    tool = samples("myopt", f'case "$*" in *mergereturn*) {refusal};; esac\nexec opt-19 "$@"')
    words = ("--tool", tool, "--profile", "reducible", "--cases", 30, "--seed", 1)
    result = fuzz("llvm-structurize", *words, status=0)
    assert (result["cases"], result["targets"][0]["invalid"]) == (30, 0)


@pytest.mark.parametrize("name", ["parameters", "id", "entry", "handle", "frame", "later", "f0"])
def test_no_name_of_the_users_meets_one_of_ours(name):
    text = Path("buffer-named-parameters.cfg").read_text().replace("parameters", name)
    Path("m.cfg").write_text(text)
    done = cfgcut("check", "m.cfg", "--target", "llvm-coro")
    assert done.stdout.startswith("pass\n"), done.stderr


def test_a_reduced_hang_still_hangs(samples):
    """Two additions outlast the short limit that candidates get, and only three the whole."""
    samples("mycc", 'case $(grep -c " add " "$1") in 0|1) ;; 2) sleep 1.1;; *) sleep 60;; esac')
    Path("slow.toml").write_text('input = "cfg"\ncommand = "{here}/mycc {input}"')
    Path("slow.cfg").write_text("cfg 1\nvar x: u32\na:\n" + "x = add 0, 0\n" * 4 + "return")
    words = ("--target", "slow.toml", "--fixture", "kept", "--skip", "operands,effects,trim")
    words += ("--timeout", 1.5)
    result = as_json("reduce", "slow.cfg", *words, status=0)
    assert Path(result["output"]).read_text().count(" add ") == 3
    assert as_json("replay", "kept", "--target", "slow.toml", status=0)["open"] == 1


@pytest.mark.parametrize(
    ("file", "rule"), [("dominance", "does not dominate"), ("unwind-dest", "same unwind dest")]
)
def test_a_verifiers_rule_is_named(file, rule):
    verdict = as_json("check", f"coro-{file}.ll", "--target", "llvm-o2")
    assert verdict["kind"] == "invalid-output" and rule in verdict["signature"]


@pytest.mark.parametrize("tool", ["llvmlite", pytest.param("opt-22", marks=needs("opt-22"))])
def test_a_pass_that_cannot_be_skipped_is_named(tool):
    words = ("two-final-suspends.ll", "--target", "llvm-o2", "--tool", tool, "--explain")
    verdict = as_json("check", *words)
    assert "coro-split" in verdict["diagnosis"] and len(verdict["signature"]) < 120


@needs("llc-22")
def test_a_functions_name_is_no_part_of_a_signature():
    kept = set()
    for name in ("first", "other.name"):
        Path("m.ll").write_text(UNTRANSLATABLE.replace("NAME", name))
        done = cfgcut("reduce", "m.ll", "--run", "llc-22 -mtriple=spirv64 {}", "-o", f"{name}.ll")
        assert done.returncode == 0 and "another failure" not in done.stdout, done.stderr
        kept.add(done.stderr.splitlines()[0])
    (signature,) = kept
    assert "unable to" in signature and "PATH" not in signature


@needs("opt-22")
def test_a_capture_that_passes_is_said_to_have_run_or_not():
    done = cfgcut("check", "two-blocks.ll", "--target", "llvm-structurize")
    assert done.returncode == 0 and "structure, ran" in done.stdout
    Path("asm.ll").write_text(
        'define void @f() {\n call void asm sideeffect "", ""()\n ret void\n}'
    )
    done = cfgcut("check", "asm.ll", "--target", "llvm-structurize")
    assert done.returncode == 0 and "not run" in done.stdout and "inline assembly" in done.stdout


def test_a_known_fixture_hides_only_while_it_fails(samples):
    def wrong_on(word):
        samples("mycc", f'if grep -q "{word}" "$1"; then sed "/ store /d" "$1"; else cat "$1"; fi')

    target = own_target(samples, "", 'output = "ll"')
    wrong_on(" switch ")
    fuzz(target, *PLAIN, "--max-findings", 1)
    Path("x").rename("known")
    with_known = (*PLAIN, "--cases", 8, "--known", "known/fixtures")
    (hidden,) = fuzz(target, *with_known, status=0)["findings"]
    assert hidden["known"]
    shutil.rmtree("x")
    wrong_on(" br i1 ")
    (new,) = fuzz(target, *with_known, "--no-reduce")["findings"]
    assert new["signature"] == hidden["signature"] and not new["known"]


@needs("opt-14")
def test_the_plain_style_is_no_seed():
    done = cfgcut("check", "style-plain.cfg", "--target", "llvm-coro", "--tool", "opt-14")
    assert done.stdout == "pass\nchecked: compiled, validated, ran\n"


@pytest.mark.parametrize("command", [["check"], ["run"], ["compile", "--emit", "ll"], ["show"]])
def test_an_unknown_setting_is_named(command):
    assert "schedular" in cfgcut(*command, "misspelt-setting.cfg").stderr


def test_a_damaged_campaign_is_refused_and_a_lost_fixture_is_made_again():
    words = ("fuzz", "--target", "temp-name.toml", *PLAIN, "--cases", 3, "--out", "k")
    (finding,) = as_json(*words)["findings"]
    shutil.rmtree(finding["fixture"])
    (finding,) = as_json(*words)["findings"]
    assert read_fixture(Path(finding["fixture"])).signature == finding["signature"]

    junit, fixtures = Path("k/junit.xml").read_bytes(), find_fixtures(Path("k/fixtures"))
    for size in (5000, 0):
        with Path("k/campaign.sqlite").open("r+b") as store:
            store.truncate(size)
        done = cfgcut("fuzz", "--out", "k", "--cases", 1)
        assert done.returncode == 2 and "damaged" in done.stderr
    assert (Path("k/junit.xml").read_bytes(), find_fixtures(Path("k/fixtures"))) == (
        junit,
        fixtures,
    )


def checked(command):
    Path("t.toml").write_text(f"input = 'll'\ncommand = '''{command} '''\n")
    return cfgcut("check", "slow.cfg", "--target", "t.toml")


@pytest.mark.parametrize(
    "command",
    [
        "nosuchcc {input} | cat > {output}",
        "nosuchcc {input} > a.ll; cat a.ll > {output}",
        "python3 -m nosuchcc {input}",
        "echo 'OSError: [Errno 28] No space left on device' >&2; exit 1",
        "echo 'error: write: No space left on device (os error 28)' >&2; exit 1",
        pytest.param("opt-22 -passes=nosuch {input} -o {output}", marks=needs("opt-22")),
        pytest.param("opt-22 -passes='function(nosuch)' {input}", marks=needs("opt-22")),
    ],
)
def test_a_command_that_cannot_work_gives_no_verdict(command):
    done = checked(command)
    assert (done.returncode, done.stdout) == (2, ""), done.stderr


def test_a_pipe_does_not_hide_a_crash():
    done = checked("sh -c 'kill -SEGV $$' | cat > {output}")
    assert done.returncode == 1 and "fail: crash" in done.stdout
    assert "the module may not be the cause" in done.stderr


def test_reduce_warns_of_a_tool_that_fails_on_everything():
    def reduced(command):
        Path("t.toml").write_text(f"input = 'll'\ncommand = '{command}'\n")
        Path("a.cfg").write_text("cfg 1\nvar x: u32\nentry:\nx = id\nreturn\n")
        done = cfgcut("reduce", "a.cfg", "--target", "t.toml", "-o", f"{len(command)}.cfg")
        assert done.returncode == 0, done.stderr
        return done.stderr

    assert "the module may not be the cause" in reduced("kill -SEGV $$")
    assert "may not be the cause" not in reduced("! grep -q ^entry {input} || kill -SEGV $$")


def test_a_command_may_fall_back_on_another():
    assert checked("nosuchcc {input} || cat {input}").returncode == 0


def test_a_failure_that_repeats_only_across_cases_is_a_finding(samples):
    calls = Path("calls").absolute()
    rarely = f"echo >> {calls}; [ $(( $(wc -l < {calls}) % 7 )) != 0 ] || kill -SEGV $$"
    target = own_target(samples, f'grep -q " switch " "$1" || exit 0\n{rarely}')
    (finding,) = fuzz(target, "--cases", 30, "--no-reduce")["findings"]
    assert finding["kind"] == "crash"


def test_an_emptied_fixture_is_rebuilt(samples):
    target = own_target(samples, noisy("a switch"))
    one_switch = ("--cases", 1, "--profile", "switches", "--without", "all")
    fuzz(target, *one_switch)
    (module,) = Path("x").glob("fixtures/*/module.cfg")
    whole = module.read_bytes()
    module.write_bytes(b"")
    fuzz(target, *one_switch)
    assert module.read_bytes() == whole
