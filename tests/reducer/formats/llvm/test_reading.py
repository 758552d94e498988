import re
from pathlib import Path
from random import Random

import pytest

from cfgcut.reducer.errors import FormatError
from cfgcut.reducer.formats.table import parse_document
from cfgcut.reducer.outline import Ending
from cfgcut.reducer.reduction import reduce

FEATURES = Path(__file__).with_name("features.ll").read_bytes()


def test_a_module_is_written_back_byte_for_byte():
    assert parse_document(FEATURES).render() == FEATURES
    assert parse_document(FEATURES.rstrip()).render() == FEATURES.rstrip()


def test_the_outline_has_every_block_and_slot():
    unnamed, jumps, odd = parse_document(FEATURES).outline()
    end = '"the end; really"'
    assert unnamed.graph() == {"1": ("7", end), "7": (end,), end: ()}
    assert [block.statements for block in unnamed.blocks] == [7, 1, 1]
    assert jumps.graph()["5"] == ("5", "5", "8")
    assert [block.label for block in odd.blocks if block.pinned] == ["pad"]


def test_a_suspend_resumes_through_slot_zero():
    text = b"""define void @f() {
      a: %s = call i8 @llvm.coro.suspend(token none, i1 false)
         switch i8 %s, label %leave [ i8 1, label %destroy i8 0, label %resume ]
      leave: ret void
      destroy: br i1 false, label %leave, label %resume
      resume: ret void
    }"""
    suspend, _, destroy, _ = parse_document(text).outline()[0].blocks
    assert (suspend.ending, suspend.successors) == (Ending.SUSPEND, ("resume", "leave", "destroy"))
    assert (suspend.payload, destroy.constant) == (False, 1)


@pytest.mark.parametrize(
    ("body", "place", "cause"),
    [
        ("  br label %nowhere\n}", (2, 12), "there is no block %nowhere"),
        ("  ret i32 %x\n}", (2, 11), "there is no value %x"),
        ("a:\n  %x = add i32 1, 1\nb:\n  ret void\n}", (4, 1), "%a has no terminator"),
        ("a:\n  br label %a\na:\n  ret void\n}", (4, 1), "%a is defined twice"),
        ("  fence seq_cst\n  frob i32 1\n  ret void\n}", (3, 3), "unknown instruction frob"),
        ("a:\n  br i1 true, label %a\n}", (3, 3), "malformed br"),
        ("a:\n  %x = phi i32 %a\n  ret void\n}", (3, 3), "expected a phi"),
        ("  call void @f(\n  ret void\n}", (2, 3), "unmatched bracket"),
        ("  ret void\n", (2, 11), "truncated"),
        ("  ret void\ndefine void @g() {\n}", (3, 1), "not closed"),
        ("  ret void\n}\nSegmentation fault\n", (4, 1), "expected a definition"),
        ('  ret void\n}\n@s = constant [1 x i8] c"a', (4, 25), "never closed"),
    ],
)
def test_a_malformed_module_gets_a_place_and_a_cause(body, place, cause):
    with pytest.raises(FormatError, match=re.escape(cause)) as caught:
        parse_document(f"define void @f() {{\n{body}".encode(), "x.ll")
    assert (caught.value.path, caught.value.line, caught.value.column) == ("x.ll", *place)


def test_mutated_modules_give_a_result_or_a_located_error():
    rng, words, read = Random(0), re.findall(rb"\s+|\w+|.", FEATURES), 0
    for _ in range(300):
        mutant = list(words)
        at = rng.randrange(len(words))
        mutant[at : at + rng.randrange(3)] = rng.sample(words, rng.randrange(2))
        try:
            document = parse_document(b"".join(mutant), "x.ll")
        except FormatError as error:
            assert error.line and error.column
        else:
            read += 1
            if read % 20 == 0:
                reduce(document, lambda candidate: b"phi" in candidate.render(), max_tests=5)
    assert 20 < read < 280
