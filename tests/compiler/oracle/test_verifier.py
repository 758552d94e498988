import pytest

from cfgcut.compiler.ir.text import parse
from cfgcut.compiler.structure import Rule, is_structured, verify


def module(blocks):
    return parse("cfg 1\nvar c: bool\n" + blocks.replace(" / ", "\n").replace(":  ", ":\n"))


LOOP = "e:  loop h, merge x / x:  return / "
LEGAL = {
    "if": "e:  if c, a, m, merge m / a:  jump m / m:  return",
    "unreachable merge": "e:  if c, a, b, merge m / a:  return / b:  return / m:  unreachable",
    "shared case": "e:  switch 0, 1: a, 2: a, default: m, merge m / a:  break m / m:  return",
    "continue in a switch": LOOP
    + "h:  switch 0, 1: a, default: m, merge m / a:  continue h / m:  break x",
    "dead payload": "e:  return / dead:  c = true / unreachable",
}
BROKEN = [
    (Rule.UNIQUE_MERGE, "e:  if c, a, m, merge m / a:  if c, m, m, merge m / m:  return"),
    (Rule.UNIQUE_MERGE, "e:  loop h, merge h / h:  return"),
    (Rule.SINGLE_ENTRY, "e:  if c, a, b, merge m / a:  jump b / b:  jump m / m:  return"),
    (Rule.SINGLE_ENTRY, "e:  if c, a, m, merge m / a:  return / m:  jump a"),
    (Rule.SINGLE_ENTRY, "e:  jump a / a:  jump a"),
    (
        Rule.SINGLE_ENTRY,
        "e:  switch 0, 1: a, default: b, merge m / a:  jump b / b:  jump m / m:  return",
    ),
    (
        Rule.NESTING,
        "e:  if c, a, m, merge m / a:  if c, b, n, merge n / b:  jump m / n:  jump m / m:  return",
    ),
    (Rule.NESTING, LOOP + "h:  jump x"),
    (Rule.NESTING, LOOP + "h:  jump h"),
    (Rule.NESTING, "e:  loop e, merge x / x:  return"),
    (Rule.NESTING, "e:  return / dead:  jump e"),
    (Rule.BREAK, "e:  if c, a, m, merge m / a:  break m / m:  return"),
    (Rule.BREAK, LOOP + "h:  loop i, merge y / i:  break x / y:  continue h"),
    (Rule.BREAK, LOOP + "h:  switch 0, default: a, merge m / a:  break x / m:  continue h"),
    (Rule.CONTINUE, LOOP + "h:  loop i, merge y / i:  continue h / y:  break x"),
    (Rule.CONTINUE, "e:  continue a / a:  return"),
    (Rule.RAW_BRANCH, "e:  branch c, a, b / a:  return / b:  return"),
    (Rule.RAW_BRANCH, "e:  index 0, default: a / a:  return"),
    (Rule.RAW_BRANCH, "e:  return / dead:  branch c, e, e"),
    (Rule.RAW_BRANCH, LOOP + "h:  branch c, a, b / a:  continue h / b:  break x"),
]


@pytest.mark.parametrize("blocks", LEGAL.values(), ids=LEGAL)
def test_legal_forms(blocks):
    assert verify(module(blocks)).violations == ()


@pytest.mark.parametrize(("rule", "blocks"), BROKEN)
def test_each_rule_is_the_only_one_that_its_module_breaks(rule, blocks):
    assert {violation.rule for violation in verify(module(blocks)).violations} == {rule}
    assert not is_structured(module(blocks))


def test_boundary_conditionals_are_legal_and_counted():
    found = verify(module(LOOP + "h:  branch c, x, a / a:  branch c, h, x"))
    assert (found.violations, found.boundary_conditionals) == ((), 2)


def test_a_switch_captures_a_conditional_break_too():
    blocks = "h:  switch 0, default: a, merge m / a:  branch c, x, m / m:  continue h"
    assert Rule.RAW_BRANCH in {each.rule for each in verify(module(LOOP + blocks)).violations}


def test_only_cycles_with_two_entries_are_irreducible():
    def count(blocks):
        return [each.rule for each in verify(module(blocks)).violations].count(Rule.REDUCIBLE)

    assert count("e:  branch c, a, b / a:  jump b / b:  jump a") == 1
    assert count("e:  branch c, a, a / a:  jump b / b:  jump a") == 0
