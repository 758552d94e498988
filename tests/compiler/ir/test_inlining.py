from cfgcut.compiler import Interpreter, parse, validate
from cfgcut.compiler.ir.calls import callees
from cfgcut.compiler.ir.inlining import inline

MODULE = parse("""cfg 2
function twice(x: u32): u32, u32 {
var a: u32[1]
entry:
  a[0] = x
  x = a[0]
  x = add x, x
  return x, 1
}
output out[2]
var x, a: u32
entry:
  x = id
  a, x = twice(x)
  x, a = twice(a)
  out[0] = x
  out[1] = a
  return
""")


def test_calls_share_one_copy_of_the_variables_and_clash_with_no_name():
    inlined, seams = inline(MODULE, MODULE.functions[0])
    validate(inlined)
    assert callees(inlined) == set() and len(seams) == 4
    assert [each.name for each in inlined.variables] == ["x", "a", "x.1", "a.1"]
    assert Interpreter(inlined).run(3).memory == {"out": [12, 1]}


def test_a_body_with_no_call_is_left_alone():
    (function,) = MODULE.functions
    assert inline(function.body, function) == (function.body, set())
