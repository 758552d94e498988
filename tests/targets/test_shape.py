from itertools import permutations

import pytest

from cfgcut.targets.oracles import llvm_shape as shape


def graph(text):
    """`a:bc b:c c:` has the edges a to b, a to c and b to c."""
    edges = {part[0]: list(part[2:]) for part in text.split()}
    return shape.Shape(edges, {label: "br" if to else "ret" for label, to in edges.items()})


def test_the_graph_is_read_from_opts_text():
    text = """
define void @f(i32 %0) #0 {
  switch i32 %0, label %2 [
    i32 1, label %"a b"
  ]

2:                     ; preds = %1, %2
  %3 = phi i1 [ true, %1 ], [ false, %2 ]
  br i1 %3, label %2, label %"a b", !llvm.loop !0

dead:
  ret void

"a b":
  unreachable
}
"""
    ((name, found),) = shape.shapes(text)
    assert (name, found.graph) == ("f", {"": ["2", '"a b"'], "2": ["2", '"a b"'], '"a b"': []})
    assert (shape.no_switch(found), shape.one_return(found)) == ("a switch", None)


@pytest.mark.parametrize(
    ("promise", "keeps", "breaks"),
    [
        (shape.one_return, "a:bc b:c c:", "a:bc b: c:"),
        (shape.reducible, "a:b b:c c:bd d:", "a:bc b:c c:bd d:"),
        (shape.one_exit_per_loop, "a:b b:cd c:bd d:", "a:b b:cd c:be d:e e:"),
        (shape.one_exit_per_loop, "a:b b:c c:cd d:be e:", "a:b b:c c:df d:ce e:bf f:"),
        (shape.structured, "a:bf b:c c:de d:e e:cf f:", "a:bc b:cd c:d d:"),
        (shape.structured, "a:bc b:d c:d d:", "a:b b:ce c:df d:b e:f f:"),
    ],
)
def test_each_promise(promise, keeps, breaks):
    assert promise(graph(keeps)) is None
    assert promise(graph(breaks))


def test_no_structure_is_promised_around_an_endless_loop():
    assert shape.structured(graph("a:bc b:cd c:de d: e:e")) is None


def test_loops_that_share_a_header_are_nested_in_any_order_of_the_blocks():
    for order in permutations(["b:c", "c:dc", "d:ec", "e:bf", "f:"]):
        assert shape.nested(graph(" ".join(["a:bf", *order]))) is None, order
