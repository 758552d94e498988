from dataclasses import replace

import pytest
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


@pytest.mark.parametrize(
    ("text", "line", "column", "cause"),
    [
        ("", 1, 1, "empty"),
        ("entry:\n return", 1, 1, "header 'cfg 2'"),
        ("cfg 3\n", 1, 5, "upgrade"),
        ("cfg 1\n", 1, 6, "no blocks"),
        ("cfg 1\nvar x: f32", 2, 8, "needs the header"),
        ("cfg 1\nvar x, true: u32", 2, 8, "literal"),
        ("cfg 1\nvar a: u32[0]", 2, 12, "length"),
        ("cfg 1\nset scheduler magic", 2, 15, "scheduler"),
        (HEAD + "  jump nowhere", 7, 8, "no block nowhere"),
        (HEAD + "  x = add x, y", 7, 14, "y is not declared"),
        (HEAD + "  x = add x, w", 7, 14, "expected a u32, but w is a u64"),
        (HEAD + "  x = frob x", 7, 7, "an operation"),
        (HEAD + "  x = add x", 7, 7, "takes 2"),
        (HEAD + "  c = add c, c", 7, 7, "not on bool"),
        (HEAD + "  x = 4294967296", 7, 7, "does not fit"),
        (HEAD + "  in[0] = x", 7, 3, "cannot be written"),
        (HEAD + "  x = x[0]", 7, 3, "not an array"),
        (HEAD + "  branch x, entry, entry", 7, 10, "expected a bool"),
        (HEAD + "  if c, entry, entry", 7, 21, "merge"),
        (HEAD + "  index x, 1: entry", 7, 20, "default"),
        (HEAD + "  index x, 1: entry, 1: entry, default: entry", 7, 12, "twice"),
        (HEAD + "  return x", 7, 3, "returns 0 value"),
        (HEAD + "  x = 1", 7, 8, "before block entry has a terminator"),
        (HEAD + "next:\n  return", 7, 1, "entry has no terminator"),
        (HEAD + "  return\nentry:\n  return", 8, 1, "defined twice"),
        (HEAD + "  return\n  x = 1", 8, 3, "a label"),
    ],
)
def test_mistakes_are_located(text, line, column, cause):
    with pytest.raises(InvalidModule, match=cause) as caught:
        parse(text, "m.cfg")
    assert str(caught.value).startswith(f"m.cfg:{line}:{column}: ")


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
