import sys
from array import array

import pytest
from arbitrary import arbitrary
from on_devices import COMPILED, device_or_skip

from cfgcut.compiler.devices import JUNK, BeyondLimits, Limits, Rejected, Work, open_device
from cfgcut.compiler.devices.dispatch import bind, dispatch
from cfgcut.compiler.devices.drivers.adapters import choose_adapter
from cfgcut.compiler.devices.guard import guard, stopped
from cfgcut.compiler.devices.ptx import architecture, nvptx_ir, to_ptx
from cfgcut.compiler.emit.shader import structured
from cfgcut.compiler.errors import MissingTool
from cfgcut.compiler.ir.text import parse
from cfgcut.compiler.oracle.interpreter import Status
from cfgcut.compiler.oracle.memory import MARKER
from cfgcut.compiler.structure import is_structured

EVERY = ["interp", *COMPILED]

FRAMED = """cfg 1
output out[2]
frame state[3]
var x: u32
entry:
  x = id
  state[2] = x
  x = state[1]
  out[1] = x
  return
"""

ENDINGS = """cfg 1
output out[1]
var x: u32
entry:
  x = id
  out[0] = x
  index x, 1: spin, 2: never, default: done
spin:
  jump spin
never:
  unreachable
done:
  return
"""


def results(device, modules, instances=40):
    return [dispatch(device, kernel, instances) for kernel in device.compile(modules)]


@pytest.mark.parametrize(
    ("name", "optimise", "count"),
    [
        ("cpu", False, 80),
        ("cpu", True, 40),
        ("wgpu", True, 24),
        pytest.param("cuda", False, 40, marks=pytest.mark.gpu),
        pytest.param("cuda", True, 40, marks=pytest.mark.gpu),
    ],
)
def test_every_operation_in_any_graph_means_what_the_interpreter_says(name, optimise, count):
    modules = [guard(arbitrary(seed), 12) for seed in range(count)]
    device = device_or_skip(name, optimise=optimise)
    assert results(device, modules) == results(open_device("interp"), modules)


@pytest.mark.parametrize("name", EVERY)
def test_one_kernel_serves_both_frame_layouts_and_touches_only_the_listed_instances(name):
    device = device_or_skip(name)
    (kernel,) = device.compile([parse(FRAMED)])
    for slot_stride, field_stride in ((3, 1), (1, 4)):
        memory = bind(device, kernel.buffers, 8) | {"state": device.upload(array("I", range(12)))}
        assert kernel.launch(Work([7, 2], [0, 3], slot_stride, field_stride), memory) == {}
        state, out = list(range(12)), [MARKER] * 16
        for instance, slot in ((7, 0), (2, 3)):
            state[slot * slot_stride + 2 * field_stride] = instance
            out[2 * instance + 1] = slot * slot_stride + field_stride
        assert (list(memory["state"].read()), list(memory["out"].read())) == (state, out)
        memory["state"].write(array("I", [99]), 5)
        assert list(memory["state"].read(4, 2)) == [state[4], 99]


@pytest.mark.parametrize("name", COMPILED)
def test_an_instance_that_never_returns_is_stopped_and_named(name):
    device = device_or_skip(name)
    (kernel,) = device.compile([parse(ENDINGS)])
    outputs, halted = dispatch(device, kernel, 4)
    assert list(outputs["out"]) == [0, 1, 2, 3]
    assert halted == {1: Status.OUT_OF_FUEL, 2: Status.UNREACHABLE}
    assert dispatch(device, kernel, 4, only=[0, 3])[1] == {}


@pytest.mark.parametrize("name", EVERY)
def test_memory_is_not_cleared_and_no_access_goes_past_its_end(name):
    device = device_or_skip(name)
    memory = device.allocate(3)
    assert list(memory.read()) == [JUNK] * 3
    with pytest.raises(IndexError):
        memory.write(array("I", [1, 2]), 2)
    (kernel,) = device.compile([parse(ENDINGS)])
    with pytest.raises(IndexError, match="buffer out needs 4 words"):
        kernel.launch(Work([3]), {"out": memory})


def test_the_interpreter_keeps_poison_in_memory():
    device = open_device("interp")
    assert results(device, [parse(FRAMED)], 1)[0][1] == {0: Status.UNDEFINED}


def test_a_guard_counts_iterations_and_keeps_structure():
    counting = "cfg 1\noutput out[1]\nvar n: u32\ne:\n n = 0\n jump l\n"
    module = guard(parse(counting + "l:\n n = add n, 1\n out[0] = n\n jump l\n"), 5)
    ((outputs, _),) = results(open_device("interp"), [module], 1)
    assert list(outputs["out"]) == [5]
    assert stopped(outputs["status"]) == {0: Status.OUT_OF_FUEL}
    assert all(is_structured(guard(structured(arbitrary(seed)), 5)) for seed in range(30))


def nested(depth):
    levels = "".join(
        f"b{k}:\n c = lt x, {10**9 - k}\n branch c, b{k + 1}, m{k}\n"
        f"m{k}:\n x = add x, 1\n jump m{k - 1}\n"
        for k in range(1, depth + 1)
    )
    last = f"b{depth + 1}:\n x = mul x, 3\n jump m{depth}\nm0:\n out[0] = x\n return\n"
    return parse(
        f"cfg 1\noutput out[1]\nvar x: u32\nvar c: bool\ne:\n x = id\n jump b1\n{levels}{last}"
    )


def test_wgpu_is_right_up_to_its_nesting_limit_and_refuses_more():
    device = device_or_skip("wgpu")
    limit = device.limits.nesting
    assert list(results(device, [nested(limit)], 2)[0][0]["out"]) == [limit, limit + 3]
    with pytest.raises(BeyondLimits, match="nests"):
        device.compile([nested(limit + 1)])


def test_a_loop_that_the_driver_cuts_short_is_never_a_result():
    """lavapipe counts an iteration even for a loop that no lane enters."""
    idle = "".join(
        f"i{k}:\n c = eq x, {k}\n branch c, l{k}, i{k + 1}\n"
        f"l{k}:\n x = mul x, 77\n x = add x, n\n c = lt x, 9999\n branch c, l{k}, i{k + 1}\n"
        for k in range(18)
    )
    module = parse(
        "cfg 1\ninput in[1]\noutput out[1]\nvar x, n: u32\nvar c: bool\n"
        f"e:\n x = in[0]\n n = 0\n jump i0\n{idle}"
        "i18:\n n = add n, 1\n c = lt n, 4000\n branch c, i0, z\nz:\n out[0] = n\n return\n"
    )
    try:
        ((outputs, halted),) = results(device_or_skip("wgpu"), [module], 2)
    except BeyondLimits as error:
        assert "the driver ends loops" in str(error)
    else:
        assert (list(outputs["out"]), halted) == ([4000, 4000], {})


@pytest.mark.parametrize(
    ("limits", "message"), [(Limits(u64=False), "64-bit"), (Limits(buffers=2), "binds 2 buffers")]
)
def test_a_missing_feature_is_a_limit(limits, message):
    with pytest.raises(BeyondLimits, match=message):
        limits.check(arbitrary(0), "wgpu")
    limits.check(parse(ENDINGS), "wgpu")


def test_llvm_ir_that_does_not_verify_is_rejected():
    with pytest.raises(Rejected, match="predecessors"):
        open_device("cpu").load("define void @f(i32 %id) {\ne:\n br label %e\n}", {"f": ()})


def test_ptx_needs_no_gpu():
    ptx = to_ptx(nvptx_ir({"first": arbitrary(1), "second": arbitrary(2)}), architecture(121))
    assert ".target sm_90" in ptx and ".entry first(" in ptx and ".entry second(" in ptx


def test_an_adapter_is_chosen_by_position_or_name():
    names = ["NVIDIA RTX 2080", "llvmpipe"]
    assert [choose_adapter(w, names) for w in ("", "1", "LLVM", "2080")] == [0, 1, 1, 0]
    with pytest.raises(RuntimeError, match="1: llvmpipe"):
        choose_adapter("2", names)


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "cuda.bindings", None)
    with pytest.raises(MissingTool, match=r"pip install 'cfgcut\[cuda\]'"):
        open_device("cuda")


def test_the_guards_fuel_is_never_the_trip_count_of_a_loop_to_unroll():
    def hints(test):
        loop = f"l: unroll\n n = add n, 1\n c = {test}\n branch c, l, e\ne:\n out[0] = n\n return\n"
        head = "cfg 2\noutput out[1]\nvar n, k: u32\nvar c: bool\na:\n n = 0\n k = id\n jump l\n"
        return [b.label for b in guard(parse(head + loop), 9).blocks if b.unroll is not None]

    assert hints("lt n, 4") == ["l"]
    assert hints("ne n, k") == []
