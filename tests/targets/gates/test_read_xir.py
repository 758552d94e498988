"""XIR is read back with its meaning, and what has none here is refused."""

import pytest
from restructuring_support import anonymous, xir, xir_function

from cfgcut.compiler.emit.xir import emit_xir
from cfgcut.compiler.errors import InvalidModule
from cfgcut.compiler.ir.text import parse
from cfgcut.compiler.oracle.interpreter import Interpreter, Status
from cfgcut.compiler.structure import restructure
from cfgcut.fuzz.generator import generate
from cfgcut.targets.oracles.expectation import expect
from cfgcut.targets.reading.xir import OtherInterface, UnsupportedXir, read_xir

LIKE = parse("cfg 2\noutput out[1]\na:\nreturn")
ID = "10 = arithmetic uint extract | 99 100"
RETURN = "return | -1"


def store(value):
    return f"resource_write void buffer_write | 90 10 {value}"


def results(data):
    """Returns what each of four instances stores, or None if it observes poison."""
    interpreter = Interpreter(read_xir(data, LIKE))
    traces = [interpreter.run(instance) for instance in range(4)]
    return [t.memory["out"][0] if t.status is Status.RETURNED else None for t in traces]


@pytest.mark.parametrize("seed", range(12))
def test_what_cfgcut_writes_means_the_same_without_its_names(seed):
    module = generate(seed, 12)
    written = restructure(module).module if seed % 2 else module
    back = read_xir(anonymous(emit_xir(written)).encode(), module)
    assert expect(back, fuel=10**6).outputs == expect(module).outputs


def test_phis_that_exchange_values_in_a_loop_with_an_update_block():
    data = xir(
        f"1: {ID}; loop | 2 | 3 4 5",
        "2: 11 = phi uint | 100 15 | 1 4; 12 = phi uint | 107 13 | 1 4;"
        "13 = phi uint | 109 12 | 1 4; 14 = arithmetic bool binary_greater | 10 11;"
        "conditional_branch | 14 3 5",
        "3: continue | 4",
        "4: 15 = arithmetic uint binary_add | 11 101; branch | 2",
        f"5: {store(12)}; {RETURN}",
    )
    assert results(data) == [7, 9, 7, 9]


def test_a_cast_to_bool_tests_for_zero_and_a_select_may_have_an_undefined_side():
    data = xir(
        f"1: {ID}; 11 = cast bool static_cast | 10; 12 = arithmetic uint select | 104 105 11;"
        f"13 = arithmetic uint select | 120 12 110; {store(13)}; {RETURN}",
        globals_=['undefined 120 "uint"'],
    )
    assert results(data) == [4, 5, 5, 5]


def test_a_switch_on_a_signed_byte():
    data = xir(
        f"1: {ID}; 11 = cast byte static_cast | 10; 12 = arithmetic byte unary_minus | 11;"
        "switch | 12 2 3 4 | 5 -1 254",
        f"2: {store(100)}; break | 5",
        f"3: {store(101)}; break | 5",
        f"4: {store(102)}; break | 5",
        f"5: {RETURN}",
    )
    assert results(data) == [0, 1, 2, 0]


def test_a_callable_with_a_reference_and_a_buffer_is_inlined_at_each_call():
    doubles = xir_function(
        '50 callable "uint" 0 0 0',
        ['51 reference "uint"', '52 resource "buffer<uint>"'],
        "60: 61 = load uint | 51; 62 = arithmetic uint binary_add | 61 61; store | 51 62;"
        "63 = arithmetic uint extract | 99 100; resource_write void buffer_write | 52 63 62;"
        "return | 61",
    )
    data = xir(
        f"1: {ID}; 11 = alloca uint local; store | 11 10; 12 = call uint | 50 11 90;"
        f"13 = call uint | 50 11 90; {RETURN}",
        callables=[doubles],
    )
    assert results(data) == [0, 4, 8, 12]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (f"11 = arithmetic uint binary_div | 106 10; {store(11)}", [None, 6, 3, 2]),
        (
            "11 = arithmetic uint binary_shift_left | 10 104;"
            f"12 = arithmetic uint binary_shift_left | 101 11; {store(12)}",
            [1, 65536, None, None],
        ),
        (
            f"11 = alloca array<uint,2> local; 12 = gep uint | 11 10; store | 12 107; {store(107)}",
            [7, 7, None, None],
        ),
        ("resource_write void buffer_write | 90 101 107", [None, 7, None, None]),
    ],
    ids=["division", "shift", "array", "another instance's word"],
)
def test_what_xir_leaves_undefined_is_poison(code, expected):
    assert results(xir(f"1: {ID}; {code}; {RETURN}")) == expected


def test_buffers_are_known_by_name_if_their_order_changes():
    like = parse("cfg 2\ninput in[1]\noutput out[1]\nvar x: u32\na:\nx = in[0]\nout[0] = x\nreturn")
    lines = emit_xir(like).splitlines()
    first = next(k for k, line in enumerate(lines) if "argument " in line)
    lines[first : first + 2] = lines[first + 1], lines[first]
    assert expect(read_xir("\n".join(lines).encode(), like)).outputs == expect(like).outputs


@pytest.mark.parametrize(
    ("code", "named"),
    [
        ("11 = clock ulong", "the instruction clock"),
        ("11 = arithmetic uint popcount | 10", "the arithmetic popcount"),
        ("11 = alloca vector<float,3> local", "vector<float,3>"),
        ("11 = alloca uint shared", "a shared alloca"),
        ("11 = cast float bitwise_cast | 10", "a bitwise_cast from uint to float"),
        ("11 = resource_read uint byte_buffer_read | 90 10", "byte_buffer_read"),
    ],
)
def test_what_is_not_known_is_refused_by_name(code, named):
    with pytest.raises(UnsupportedXir, match=named):
        read_xir(xir(f"1: {ID}; {code}; {RETURN}"), LIKE)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "truncated"),
        (
            xir("1: if | 110 2 3 | 3", f"2: {ID}; branch | 3", f"3: {store(10)}; {RETURN}"),
            "10 does not dominate",
        ),
        (xir("1: branch | 2", f"2: 11 = phi uint; {RETURN}"), "no value for the edge from 1"),
        (xir("1: conditional_branch | 101 2 2", f"2: {RETURN}"), "needs a bool"),
        (xir(f"1: 11 = arithmetic uint binary_add | 101 110; {RETURN}"), "wrong types"),
        (xir(f"1: 11 = load uint | 101; {RETURN}"), "no pointer"),
        (xir("1: indexed_branch | 101 2 2 2 | 4 4", f"2: {RETURN}"), "case 4 is given twice"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_invalid_xir_is_its_writers_fault(data, cause):
    with pytest.raises(InvalidModule, match=cause):
        read_xir(data, LIKE)


def test_another_interface_is_refused():
    with pytest.raises(OtherInterface):
        read_xir(xir(f"1: {RETURN}", arguments=()), LIKE)
