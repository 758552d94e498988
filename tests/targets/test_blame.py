"""A chain says only what it knows: of the guilty stage, of trouble, and of a slow tool."""

import errno
from dataclasses import dataclass
from pathlib import Path

import pytest

from cfgcut.base.errors import Trouble, UserError
from cfgcut.base.process import Run
from cfgcut.compiler.ir.text import parse
from cfgcut.targets import (
    FORMS,
    PASSED,
    Chain,
    Check,
    Cpu,
    Kind,
    Outcome,
    Stage,
    Target,
    TargetSpec,
)
from cfgcut.targets.module_batch import ModuleBatch, parse_batch
from cfgcut.targets.own.description import parse_description
from cfgcut.targets.table import open_target
from cfgcut.targets.verdict import Unchecked
from cfgcut.targets.workers.checking import check_one

MODULE = parse(
    "cfg 1\noutput out[1]\nvar x: u32\na:\n x = id\n x = add x, 77\n out[0] = x\n return"
)
WRONG, REFUSES = "sed s/77/78/", "! grep 77 {input} && cp {input} {output}"
DIES = "grep -q 77 {input} && kill -SEGV $$; cp {input} {output}"


@pytest.fixture
def chain(tmp_path):
    """Stages `a`, `b` and so on, each a command and the extension of its output."""

    def opened(*stages):
        tables = "".join(
            f"[[stage]]\nname = '{name}'\ncommand = '{command}'\noutput = '{output}'\n"
            for name, (command, output) in zip("abc", stages, strict=False)
        )
        (tmp_path / "t.toml").write_text(f"input = 'll'\noutput = 'll'\n{tables}")
        return open_target(TargetSpec(str(tmp_path / "t.toml")))

    return opened


@pytest.mark.parametrize(
    ("stages", "guilty"),
    [
        ([(WRONG, "ll"), ("cat", "ll")], "a"),
        ([("cat", "ll"), (WRONG, "ll")], "b"),
        ([(WRONG, "txt"), ("cat", "ll")], "a or b"),
        ([("cat", "ll"), (WRONG, "txt"), ("cat", "ll")], "b or c"),
        ([(WRONG, "ll"), ("cat", "txt"), ("cat", "ll")], "a"),
        ([("cat", "txt"), (REFUSES, "ll")], "a or b"),
        ([("cat", "ll"), (REFUSES, "ll")], "b"),
        ([("cat", "txt"), (DIES, "ll")], "b"),
    ],
)
def test_each_stage_that_may_be_guilty_is_named(chain, stages, guilty):
    target = chain(*stages)
    verdict = target.check(MODULE)
    assert verdict.failure.guilty == guilty and guilty in verdict.signature
    diagnosis = target.explain(MODULE, verdict)
    assert ("cannot tell which" in diagnosis) == (" or " in guilty) and "stops" not in diagnosis


@pytest.mark.parametrize(
    "words",
    [
        "cannot open table: Too many open files",
        "out.o: No space left on device",
        "x: File too large",
    ],
)
def test_words_of_machine_trouble_are_believed_only_if_a_trivial_module_gets_them_too(chain, words):
    says = f"{{ echo error: {words} >&2; exit 1; }}"
    assert chain((f"grep -q 77 {{input}} && {says}; cat {{input}}", "ll")).check(MODULE).failed
    with pytest.raises(Trouble, match=words):
        chain((says, "ll")).check(MODULE)


def test_so_is_an_exception():
    class Leaks(Target):
        fails_on = staticmethod(lambda module: module == MODULE)

        def version(self):
            return ""

        def check(self, module):
            if self.fails_on(module):
                raise OSError(errno.EMFILE, "Too many open files")
            return PASSED

    target = Leaks(TargetSpec())
    assert check_one(target, MODULE, None).kind is Kind.CRASH
    target.fails_on = lambda module: True
    with pytest.raises(OSError, match="open files"):
        check_one(target, MODULE, None)


@dataclass(frozen=True, kw_only=True)
class Takes(Stage):
    """Says that it has taken so many seconds, or has been stopped before that."""

    needs: float

    def run(self, job):
        if self.needs > job.limit.seconds:
            return Run(-9, timed_out=True, seconds=job.limit.seconds)
        return Run(0, job.data, seconds=self.needs)


def taking(seconds, output=".ll"):
    stage = Takes(name="mycc", output=output, needs=seconds)
    return Chain(TargetSpec("slow"), FORMS[".ll"], [stage], Cpu())


def test_a_slow_compilation_passes_with_its_time_and_a_hang_is_not_called_endless():
    slow, stopped = taking(3.5).check(MODULE), taking(1000).check(MODULE)
    assert (slow.outcome, slow.detail) == (Outcome.PASS, "slow: mycc took 3.5 s")
    assert (stopped.kind, stopped.signature) == (Kind.HANG, "runs past the time limit")
    assert stopped.detail.startswith("stopped after 10.")


def test_an_output_that_the_runner_cannot_take_is_no_pass():
    assert taking(0).check(MODULE).checked == (Check.COMPILED, Check.VALIDATED, Check.RAN)
    with pytest.raises(Unchecked, match="not run"):
        taking(0, ".s").check(MODULE)


@pytest.mark.parametrize(
    "keys",
    [
        'command = "cat"\nvalidator = "gate {input}"',
        'validator = "gate {input} {output}"\n[[stage]]\nname = "a"\ncommand = "cat"',
    ],
)
def test_a_validator_cannot_be_pointed_at_the_wrong_file(keys):
    with pytest.raises(UserError, match=r"t.toml:\d:1: 'validator' has \{input\}.*\{output\}"):
        parse_description(f'input = "ll"\n{keys}'.encode(), "t.toml")


def test_a_batch_file_is_read_back_and_a_mistake_in_it_has_the_files_line():
    batch = ModuleBatch((MODULE, parse("cfg 1\nb:\n return"), MODULE))
    text = "# three modules\n" + batch.render()
    assert parse_batch(text.replace("\n", "\r\n").encode("utf-16"), "m.cfgs") == batch
    with pytest.raises(UserError, match=rf"^m.cfgs:{text.count(chr(10)) + 1}:"):
        parse_batch(f"{text}?".encode(), str(Path("m.cfgs")))
