import pytest

from cfgcut.compiler.ir.text import parse
from cfgcut.compiler.oracle.interpreter import Interpreter, Status
from cfgcut.compiler.oracle.memory import input_word

HEAD = """cfg 1
input in[2]
output out[2]
frame state[1]
var x, never: u32
var w: u64
var c: bool
var a: u32[3]
entry:
"""


def run(code, instance=5, **options):
    return Interpreter(parse(HEAD + code.replace(" / ", "\n"))).run(instance, **options)


def test_an_input_wraps_its_index():
    assert run("x = in[3] / out[2] = x / return").effects == [("out", 0, input_word(0, 5, 1))]


@pytest.mark.parametrize(
    ("code", "use"),
    [
        ("x = and never, 0 / out[0] = x / return", "a stored value"),
        ("x = select true, 1, undef / out[0] = x / return", "a stored value"),
        ("x = state[0] / out[0] = x / return", "a stored value"),
        ("x = a[0] / a[x] = 1 / return", "an index"),
        ("x = in[never] / return", "an index"),
        ("c = eq never, never / branch c, entry, entry", "a condition"),
        ("index undef, default: entry", "a condition"),
    ],
)
def test_poison_spreads_until_it_is_observed(code, use):
    trace = run(code)
    assert (trace.status, trace.poison) == (Status.UNDEFINED, use)


def test_fuel_bounds_an_endless_instance_and_keeps_its_effects():
    trace = run("out[0] = 1 / suspend entry", fuel=3)
    assert (trace.status, trace.path, len(trace.effects)) == (Status.OUT_OF_FUEL, ["entry"] * 3, 3)


def test_blocks_that_burn_no_fuel_cannot_spin_for_ever():
    module = parse("cfg 1\nentry:\n jump spin\nspin:\n jump spin")
    trace = Interpreter(module, counted={"entry"}).run(0)
    assert (trace.status, trace.path) == (Status.OUT_OF_FUEL, ["entry"])
