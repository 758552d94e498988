"""Files that are reduced as text."""

import re
from contextlib import closing

import pytest

from cfgcut.reducer.errors import FormatError
from cfgcut.reducer.formats import brackets, lines
from cfgcut.reducer.formats.table import parse_document
from cfgcut.reducer.reduction import reduce
from cfgcut.reducer.running.command import Command
from cfgcut.reducer.running.external import ExternalTest

IR = "define void @g() {\n  ret void\n}\n"
SOURCES = {
    "a.mir": "--- |\n  define void @g() {\n    ret void\n  }\n...\n",
    "b.mir": "---\nname: g\nbody: |\n  bb.0:\n    OpReturn\n...\n",
    "a.cpp": f'auto text = R"(\n{IR})";\n',
    "b.cpp": "#include <a>\nGraph make() {\n  return f(1);\n}\n",
    "a.hlsl": "struct S {\n  OpKind kind;\n};\n",
    "a.c": "OpKind kind;\nint main() { return 0; }\n",
}


@pytest.mark.parametrize("name", SOURCES)
def test_source_code_is_text_under_any_name(name):
    for path in (name, "input"):
        assert parse_document(SOURCES[name].encode(), path, fallback=True).format == "lines"


def test_logs_and_broken_modules_are_not_text():
    assert parse_document(f"#include <a>\nrun (1\n{IR}".encode(), "a.log").format == "ll"
    for path in ("a.ll", "a.log"):
        with pytest.raises(FormatError):
            parse_document(f"note\n{IR[:-2]}".encode(), path, fallback=True)


def test_brackets_in_strings_and_comments_do_not_count():
    data = b"{ \"}\" '}' /* } */ // }\n it's }"
    assert [group[:2] for group in brackets.scan(data) if group.is_bracket] == [(0, len(data))]


@pytest.mark.parametrize(("whole", "result"), [(True, b"  keep(a, b);\n"), (False, b"  keep();\n")])
def test_groups_are_deleted_unwrapped_and_emptied(whole, result):
    def fails(document):
        data = document.render()
        return b"keep(" in data and all(data.count(a) == data.count(b) for a, b in (b"()", b"{}"))

    data = b"f()\n{\n if (x) {\n y;\n } else {\n z;\n }\n}\ng() {\n {\n  keep(a, b);\n }\n}\n"
    assert reduce(lines.read(data, whole=whole), fails).best.render() == result


def test_a_crash_is_another_failure_and_a_syntax_error_is_not(tmp_path):
    (script := tmp_path / "tool.sh").write_text(
        'grep -q a "$1" && { echo "error: wanted"; exit 1; }\n'
        'grep -q b "$1" && kill -SEGV $$\n'
        'grep -q c "$1" && { echo "x.c:1: internal compiler error: in fold"; exit 1; }\n'
        'echo "error: expected }"; exit 255\n'
    )
    with closing(Command(f"sh {script} {{}}", "input.txt")) as command:
        test, others = ExternalTest(command, learn=True), []
        test.on_other = lambda _, signature: others.append(signature)
        test.start(lines.read(b"a\n"))
        assert not any(test(lines.read(data)) for data in (b"b\n", b"c\n", b"d\n"))
    assert others == ["memory fault", "in fold"]


def test_an_expression_loses_the_terms_that_do_not_matter():
    def fails(candidate):
        return re.fullmatch(rb"f\((\w+ \+ )?b / c( >> 2)?(, d)?\);\n", candidate.render())

    document = parse_document(b"f(a + b / c >> 2, d);\n", "x.c", fallback=True)
    assert reduce(document, fails).best.render() == b"f(b / c);\n"
