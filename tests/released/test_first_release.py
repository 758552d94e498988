"""What release 0.1.0 offered and wrote. It made all that is in `0.1.0/`, so never remake that."""

import functools
import hashlib
import importlib
import inspect
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import typer.main

from cfgcut.cli.main import app
from cfgcut.compiler import load
from cfgcut.corpus import read_fixture
from cfgcut.fuzz import TargetSpec, render_module
from cfgcut.targets.table import open_target
from support import cfgcut, needs

RELEASE = Path(__file__).with_name("0.1.0")
NAMES, FLAGS, STYLES = (
    json.loads((RELEASE / f"{name}.json").read_text()) for name in ("names", "flags", "styles")
)


def digest(data):
    return hashlib.sha256(data).hexdigest()[:12]


def styled(seed, file="loops.cfg"):
    return replace(load(RELEASE / file), settings=(("style", seed),))


def test_every_public_name_takes_the_arguments_that_it_took():
    for name, before in NAMES.items():
        package, _, path = name.partition(":")
        module = importlib.import_module(f"cfgcut.{package}")
        found = functools.reduce(getattr, path.split("."), module)
        if before is not None:
            listed = inspect.signature(found).parameters.values()
            now = [p.name + "=" * (p.default is not p.empty) for p in listed if "*" not in str(p)]
            added = now[len(before) :]
            assert now[: len(before)] == before and all("=" in p for p in added), name


def test_every_flag_is_still_taken():
    commands = typer.main.get_command(app).commands
    for name, flags in FLAGS.items():
        now = {flag for each in commands[name].params for flag in each.opts + each.secondary_opts}
        assert now >= set(flags), name


@pytest.mark.parametrize(
    ("name", "outputs"), [("loops", "dbca63e4045a"), ("coroutine", "0ef9f4a3834c")]
)
def test_a_module_computes_what_it_did(name, outputs):
    assert digest(cfgcut("run", RELEASE / f"{name}.cfg").stdout.encode()) == outputs


def test_a_style_spells_what_it_did_and_its_named_recipe_spells_the_same():
    plain, coro = (open_target(TargetSpec(name)) for name in ("llvm-undefined", "llvm-coro"))
    for seed, meaning in STYLES.items():
        module = styled(seed)
        named = replace(module, settings=tuple(plain.recipe(module).items()))
        assert {digest(render_module(each, ".ll")) for each in (module, named)} == {meaning["llvm"]}
        assert coro.recipe(styled(seed, "coroutine.cfg")).get("recipe.escape") == meaning["escape"]


@needs("spirv-opt", "spirv-cross", "glslangValidator")
@pytest.mark.parametrize(("name", "choice"), [("spirv-opt", "passes"), ("spirv-cross", "prepare")])
def test_a_style_draws_the_passes_that_it_did(name, choice):
    target = open_target(TargetSpec(name, None, (("adapter", "none"),)))
    for seed, meaning in STYLES.items():
        assert target.recipe(styled(seed)) == {f"recipe.{choice}": meaning[choice]}


def test_a_target_file_gives_the_verdict_that_it_did():
    done = cfgcut("check", RELEASE / "loops.cfg", "--target", RELEASE / "mine.toml")
    assert done.stdout == (
        "fail: wrong-result: the compiler changes what the module computes\n"
        "instance 0: out[0] is 0xfdbb4d2a, and should be 0x97b600fb\n"
    )


def test_fixtures_open_and_still_fail():
    (folder,) = (RELEASE / "fixtures").iterdir()
    fixture = read_fixture(folder)
    assert (fixture.test_input, fixture.before.blocks) == ("two-blocks.ll", 3)
    for arguments in ([RELEASE / "fixtures", "--test", "grep -q sdiv"], [RELEASE / "campaign"]):
        assert json.loads(cfgcut("replay", *arguments, "--json").stdout)["open"] == 1


def test_a_campaign_that_was_killed_resumes(tmp_path):
    """After 40 cases, with one finding reduced and one waiting."""
    folder = shutil.copytree(RELEASE / "campaign", tmp_path / "campaign")
    assert cfgcut("report", folder).returncode == 0
    for number, wanted in {7: "c08c0a557c00", 39: "8ca5947b152b"}.items():  # the first has u64
        text = cfgcut("case", folder, number).stdout
        assert digest(text.replace("cfg 2", "cfg 1", 1).encode()) == wanted
    result = json.loads(cfgcut("fuzz", "--out", folder, "--cases", 48, "--json").stdout)
    first, second = result["findings"][:2]
    assert (result["cases"], first["first_case"], second["first_case"]) == (48, 6, 27)
    assert first["fixture"].endswith("llvm-spirv-crash-69583627") and second["fixture"]
