import pytest

from cfgcut.compiler.interpreter import Interpreter, Status
from cfgcut.compiler.ir.text import parse
from cfgcut.compiler.memory import MARKER, input_word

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


@pytest.mark.parametrize(
    ("code", "value"),
    [
        ("x = id", 5),
        ("x = in[3]", input_word(0, 5, 1)),
        ("x = out[1]", MARKER),
        ("x = sub 1, 2", 2**32 - 1),
        ("x = mul 0x10001, 0x10001", 0x20001),
        ("x = div 7, 0", 7),
        ("x = rem 7, 0", 0),
        ("x = shl 1, 33", 2),
        ("w = shl 1, 33 / w = shr w, 31 / x = cast w", 4),
        ("c = cast 6 / x = cast c", 0),
        ("c = not false / x = select c, 3, 4", 3),
        ("c = le 0xffffffff, 1 / x = cast c", 0),
        ("a[4] = 9 / x = a[1]", 9),
        ("x = freeze never / x = and x, 0", 0),
        ("state[0] = never / x = add never, 1 / x = 2", 2),
    ],
)
def test_values(code, value):
    trace = run(f"{code} / out[2] = x / return")
    assert (trace.status, trace.effects) == (Status.RETURNED, [("out", 0, value)])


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
