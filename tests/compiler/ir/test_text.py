from dataclasses import replace

import pytest
from arbitrary import arbitrary
from hypothesis import given

from cfgcut.compiler.errors import InvalidModule
from cfgcut.compiler.ir import Block, Compute, Const, Jump, Op, Type, Undef
from cfgcut.compiler.ir.text import load, parse, render
from cfgcut.compiler.ir.validate import validate
from cfgcut.compiler.structure import restructure
from cfgcut.fuzz.strategies import modules
from support import cfgcut

HEAD = "cfg 1\ninput in[1]\nvar x: u32\nvar w: u64\nvar c: bool\nentry:\n"


@given(modules())
def test_raw_and_structured_modules_survive_printing(module):
    for each in (module, restructure(module).module):
        assert parse(render(each)) == each


def test_bare_literals_take_the_type_of_their_place():
    module = parse(HEAD + "w = add w, 1\nc = lt 0x10, w\nc = undef\nx = cast 7\nreturn")
    assert [instruction.operands for instruction in module.blocks[0].instructions] == [
        ("w", Const(Type.U64, 1)),
        (Const(Type.U64, 16), "w"),
        (Undef(Type.BOOL),),
        (Const(Type.U32, 7),),
    ]


def test_keywords_can_be_names():
    module = parse(
        "cfg 1\nvar id, add: u32\nloop:\n id = id\n add = copy id\n id = add\n jump loop"
    )
    assert module.blocks[0].instructions == (
        Compute("id", Op.ID),
        Compute("add", Op.COPY, ("id",)),
        Compute("id", Op.COPY, ("add",)),
    )
    assert parse(render(module)) == module


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_editors_save_them(tmp_path, encoding):
    path = tmp_path / "m.cfg"
    path.write_bytes("cfg 1 # é\r\nblöck:\r\n\tjump blöck".encode(encoding))
    assert load(path).blocks == (Block("blöck", (), Jump("blöck")),)


def test_an_empty_file_is_refused():
    with pytest.raises(InvalidModule, match=r"m\.cfg:1:1: the file is empty"):
        parse("", "m.cfg")


def test_every_construct_survives_printing():
    for seed in range(12):
        text = render(arbitrary(seed))
        assert parse(text) == arbitrary(seed) and text.startswith("cfg 2")
    assert parse(HEAD.replace("1", "2", 1) + "return") == parse(HEAD + "return")


def test_calls_nest_only_so_deep():
    def chain(depth):
        calls = "".join(f"function f{k + 1}() {{\ne:\n f{k}()\n return\n}}\n" for k in range(depth))
        return f"cfg 2\nfunction f0() {{\ne:\n return\n}}\n{calls}e:\n f{depth}()\n return"

    assert len(parse(chain(31)).functions) == 32
    with pytest.raises(InvalidModule, match="at most 32 deep"):
        parse(chain(32))


def test_a_module_built_in_python_obeys_the_same_rules():
    module = parse(HEAD + "x = 1\nreturn")
    validate(module)
    with pytest.raises(InvalidModule, match="block entry: x is not declared"):
        validate(replace(module, variables=()))


def test_the_command_line_gives_one_line_and_status_2(tmp_path):
    (tmp_path / "m.cfg").write_text(HEAD + "  jump nowhere\n")
    result = cfgcut("check", "m.cfg", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr == "cfgcut: m.cfg:7:8: there is no block nowhere\n"


@pytest.mark.parametrize(("size", "cause"), [(513 << 20, "512 MiB"), (21_000_000, "a line has")])
def test_a_huge_file_is_refused_before_it_is_split_into_words(tmp_path, size, cause):
    with (tmp_path / "m.cfg").open("wb") as file:
        file.write(b"cfg 1\n")
        file.truncate(size)
    with pytest.raises(InvalidModule, match=cause):
        load(tmp_path / "m.cfg")
