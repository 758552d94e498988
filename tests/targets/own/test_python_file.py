import json
import re

import pytest

from cfgcut.base.errors import UserError
from cfgcut.fuzz.generator import generate
from cfgcut.targets.table import open_target, runs_only_stock_programs
from cfgcut.targets.target import TargetSpec
from support import cfgcut

TARGET = """\
from cfgcut.compiler.ir import Switch
from cfgcut.targets import PASSED, Chain, Target

class Base(Target):
    def version(self):
        return "mine 1"

class Mine(Base):
    profiles = ("switches",)

    def check(self, module):
        import beside_the_target

        if any(isinstance(block.terminator, Switch) for block in module.blocks):
            raise AssertionError(beside_the_target.WORDS)
        return PASSED
"""


def opened(folder, text):
    (folder / "mine.py").write_bytes(text if isinstance(text, bytes) else text.encode())
    return open_target(TargetSpec(str(folder / "mine.py")))


def test_a_campaign_finds_and_reduces_a_failure(tmp_path):
    (tmp_path / "mine.py").write_text(TARGET)
    (tmp_path / "beside_the_target.py").write_text("WORDS = 'no switches'")
    flags = ["--target", tmp_path / "mine.py", "--max-findings", "1", "--blocks", "12", "-j", "1"]
    done = cfgcut("fuzz", *flags, "--out", tmp_path / "out", "--json")
    (finding,) = json.loads(done.stdout)["findings"]
    assert done.returncode == 1 and "no switches" in finding["signature"]


def test_a_file_as_windows_saves_it_opens(tmp_path):
    target = opened(tmp_path, b"\xef\xbb\xbf" + TARGET.replace("\n", "\r\n").encode())
    (tmp_path / "beside_the_target.py").write_text("")
    assert target.version() == "mine 1" and not target.check(generate(1, 1, "loops")).failed


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = 1", "must define one subclass of cfgcut.targets.Target or Chain, and has none"),
        (TARGET + "class Other(Base): pass", "and has Mine, Other"),
        (TARGET.replace("def check", "def chek"), "Mine must define check()"),
        ("\ndef f(:", "mine.py:2:"),
        ("\n\nimport no_such_compiler", "mine.py:3:1: ModuleNotFoundError"),
        (TARGET + "    def __init__(self, spec): pass", "Mine must call super().__init__(spec)"),
        ("raise SystemExit(0)", "mine.py:1:1: SystemExit"),
        (TARGET + "    def __init__(self): pass", "must take one argument, the TargetSpec"),
    ],
)
def test_each_mistake_gets_one_message(tmp_path, text, message):
    with pytest.raises(UserError) as caught:
        opened(tmp_path, text)
    assert message in str(caught.value)


def test_a_strangers_fixture_cannot_name_one():
    assert not runs_only_stock_programs(TargetSpec("mine.py"))


def checked(folder, text, **options):
    (folder / "mine.py").write_text(text)
    (folder / "a.cfg").write_text("cfg 2\noutput out[1]\na:\nout[0] = 77\nreturn")
    return cfgcut("check", folder / "a.cfg", "--target", folder / "mine.py", **options)


def test_the_compiler_beside_the_file_is_tested_and_not_an_installed_one(tmp_path, monkeypatch):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/beside_the_target.py").write_text("WORDS = 'installed'")
    (tmp_path / "beside_the_target.py").write_text("WORDS = 'beside'")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    text = re.sub("if any.*", "if '77' in str(module):", TARGET)
    assert "beside" in checked(tmp_path, text).stdout.partition("\n")[0]


def test_a_check_that_returns_no_verdict_is_named(tmp_path):
    (tmp_path / "beside_the_target.py").write_text("")
    done = checked(tmp_path, TARGET.replace("return PASSED", "pass"))
    assert done.returncode == 2 and "check() returned None" in done.stderr


def test_an_exception_in_a_users_stage_is_its_crash(tmp_path):
    text = """\
from cfgcut.base.process import Run
from cfgcut.targets import Chain, LlvmIr, Stage

class Pass(Stage):
    def run(self, job):
        assert b"77" not in job.data, "cannot select it"
        return Run(0, job.data)

class Mine(Chain):
    def __init__(self, spec):
        super().__init__(spec, LlvmIr(), [Pass(name="select", output=".ll")])
"""
    done = checked(tmp_path, text)
    assert done.returncode == 1 and "cannot select it" in done.stdout
