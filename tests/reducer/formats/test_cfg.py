"""The reducer takes each of the generator's ingredients away again."""

from random import Random

import pytest
from arbitrary import arbitrary

from cfgcut.compiler import Interpreter, Status, parse, render, validate
from cfgcut.fuzz import generate
from cfgcut.reducer import CfgDocument, reduce
from cfgcut.reducer.edits import Aspect, Simplify

CALLING = [m for seed in range(16) if (m := generate(seed, 12, "reducible")).functions]


def outputs(module):
    traces = [Interpreter(module).run(k, fuel=500) for k in range(4)]
    return [trace.effects for trace in traces if trace.status is Status.RETURNED]


OFFERED = {
    *(Aspect.FUNCTIONS, Aspect.GLOBALS, Aspect.ATTRIBUTES, Aspect.EFFECTS),
    *(Aspect.STATEMENTS, Aspect.OPERANDS, Aspect.ARGUMENTS, Aspect.NAMES),
}


@pytest.mark.parametrize("aspect", Aspect)
def test_every_simplification_gives_a_valid_module(aspect):
    changed = False
    for module in (*CALLING[:3], arbitrary(5, 4)):
        document = CfgDocument(module)
        parts = document.parts(aspect)
        for chosen in (*([p] for p in Random(0).sample(parts, min(len(parts), 6))), parts):
            if chosen and (edited := document.apply(Simplify(aspect, tuple(chosen)))):
                validate(edited.module)
                changed |= edited.module != module
    assert changed == (aspect in OFFERED)


def test_inlining_keeps_what_a_module_computes():
    assert len(CALLING) > 3
    for module in CALLING:
        document = CfgDocument(module)
        inlinings = document.parts(Aspect.FUNCTIONS)[len(module.functions) :]
        inlined = document.apply(Simplify(Aspect.FUNCTIONS, tuple(inlinings))).module
        assert len(outputs(module)) == 4
        assert not inlined.functions and outputs(inlined) == outputs(module)


VARIED = """cfg 2
function f(n: u8, unused: f32): u8, bool noinline {
var c: bool
head: unroll 2
  n = sdiv n, 3
  c = slt 9, n
  branch c, head, exit
exit:
  return n, c
}
uniform u[1]
output out[1]
var x: u32
var n: u8
var c: bool
entry:
  x = u[0]
  n = cast x
  n, c = f(n, 1)
  x = sext n
  out[0] = x
  return
"""


@pytest.mark.parametrize("needed", ["div", "sdiv"])
def test_only_what_a_failure_needs_is_left(needed):
    def fails(document):
        text, right = render(document.module), outputs(document.module)
        wrong = outputs(parse(text.replace(needed, needed.replace("div", "rem"))))
        return len(right) == len(wrong) == 4 and right != wrong

    text = render(reduce(CfgDocument(parse(VARIED)), fails).best.module)
    assert f"= {needed} " in text
    assert [word for word in ("function", "u8", "f32", "unroll", "uniform") if word in text] == []
