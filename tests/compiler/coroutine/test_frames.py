from itertools import combinations

import pytest

from cfgcut.compiler.analysis.bits import members
from cfgcut.compiler.coroutine import describe_frame, lower
from cfgcut.compiler.devices import open_device
from cfgcut.compiler.errors import InvalidModule
from cfgcut.compiler.ir import Load, Type
from cfgcut.compiler.ir.text import load, parse, render
from cfgcut.compiler.ir.validate import validate
from cfgcut.compiler.passes import STANDARD
from cfgcut.compiler.structure import is_structured
from cfgcut.fuzz.generator import generate
from cfgcut.targets.faults import find_fault
from cfgcut.targets.oracles.coroutines import check_coroutine
from cfgcut.targets.verdict import Outcome
from support import ROOT

SIX = load(ROOT / "corpus/fixtures/six-booleans/module.cfg")
DORMANT = load(ROOT / "corpus/fixtures/dormant-boolean/module.cfg")


def frame_loads(stage):
    frame = stage.module.buffers[-1].name
    instructions = (each for block in stage.module.blocks for each in block.instructions)
    return [
        each.index.value for each in instructions if type(each) is Load and each.source == frame
    ]


def test_six_booleans_take_one_word_that_the_entry_does_not_read():
    coroutine = lower(SIX)
    (word,) = coroutine.layout.fields[2:]
    assert (word.type, word.atoms.bit_count()) == (Type.BOOL, 6)
    assert sorted(coroutine.layout.lane_of.values()) == [0, 1, 2, 3, 4, 5]
    entry, resumed = coroutine.stages
    assert coroutine.projection.inputs(entry.scope) == []
    assert (frame_loads(entry), frame_loads(resumed)) == ([], [word.offset])


def test_with_packed_seed_the_entry_reads_its_fresh_word():
    coroutine = lower(SIX, find_fault("packed-seed").passes)
    assert coroutine.projection.inputs(coroutine.stages[0].scope) == [2]


def test_the_frame_report():
    assert (
        describe_frame(lower(DORMANT))
        == """\
3 stages, 4 fields, 16 bytes

field 0 (reserved, byte 0) u32: token
field 1 (reserved, byte 4) u32: hint
field 2 (slot 0, byte 8) u32: x, waits
field 3 (slot 1, byte 12) packed: 2 Booleans in 2 lanes
  lane 0: first
  lane 1: second

stage 0 at entry, 1 block
  loads nothing from its fresh frame
  entry suspends to stage 1
    stores fields 2, 3
    field 3 = 0 | lanes 0x1

stage 1 at write_second, 1 block
  loads fields 2, 3
  write_second suspends to stage 2
    stores fields 2, 3
    field 3 = old & 0x1 | lanes 0x2
    leaves first in place

stage 2 at wait, 3 blocks
  loads fields 2, 3
  again suspends to stage 2
    stores field 2
    leaves first, second in place
"""
    )


def test_a_word_whose_live_lanes_are_all_stored_is_not_loaded():
    module = parse(
        "cfg 1\noutput out[1]\nvar x: u32\nvar a: bool\n"
        "entry:\n x = id\n a = cast x\n suspend again\n"
        "again:\n x = id\n a = lt x, 5\n suspend end\n"
        "end:\n x = cast a\n out[0] = x\n return\n"
    )
    assert [frame_loads(stage) for stage in lower(module).stages] == [[], [], [2]]


def test_atoms_that_are_live_together_never_share_and_others_do():
    shared = 0
    for seed in range(40):
        coroutine = lower(generate(seed, 30, "coroutines"))
        layout = coroutine.layout
        place = {atom: (field, layout.lane_of.get(atom)) for atom, field in layout.field_of.items()}
        shared += len(place) - len(set(place.values()))
        for stage in coroutine.stages[1:]:
            assert all(place[a] != place[b] for a, b in combinations(members(stage.scope.live), 2))
    assert shared


def test_every_kernel_is_an_ordinary_structured_module():
    for seed in range(10):
        coroutine = lower(generate(seed, 30, "coroutines"))
        stages = [stage.module for stage in coroutine.stages]
        for module in (*stages, coroutine.state_machine, coroutine.tail):
            validate(module)
            assert is_structured(module)
            assert not module.is_coroutine
            assert parse(render(module)) == module


def test_a_stage_cannot_be_lowered_again():
    with pytest.raises(InvalidModule, match="lowered already"):
        lower(lower(SIX).stages[0].module)


def many_booleans(count):
    flags = [f"b{k}" for k in range(count)]
    return "\n".join(
        [
            f"var {', '.join(flags)}: bool\nentry:\n x = in[0]",
            *(f" x = mul x, 2654435761\n {flag} = lt x, 2147483648" for flag in flags),
            " suspend flip\nflip:\n b1 = not b1\n b40 = not b69\n suspend end\nend:\n x = id",
            *(f" y = cast {flag}\n x = mul x, 3\n x = add x, y" for flag in flags),
            " out[0] = x\n return",
        ]
    )


HEAD = "cfg 1\nset matrix on\nset compact on\ninput in[1]\noutput out[1]\nvar x, y: u32\n"
CASES = {
    "seventy Booleans": many_booleans(70),
    "a poison Boolean beside a defined one": """var valid, value: bool
entry:
  x = in[0]
  valid = cast x
  branch valid, define, wait
define:
  value = lt x, 2147483648
  jump wait
wait:
  suspend test
test:
  out[0] = 7
  branch valid, use, end
use:
  x = cast value
  out[0] = x
  jump end
end:
  return""",
    "a lane that is first written after the entry": """var early, late, c: bool
entry:
  suspend middle
middle:
  x = in[0]
  late = cast x
  suspend end
end:
  c = not early
  x = cast late
  out[0] = x
  return""",
    "u64 values and arrays": """var w: u64
var c: bool
var wides: u64[2]
var flags: bool[3]
entry:
  x = in[0]
  w = cast x
  w = mul w, 11400714819323198485
  wides[0] = w
  wides[1] = 1099511627776
  flags[0] = true
  flags[1] = false
  flags[2] = true
  suspend change
change:
  y = shr x, 3
  flags[y] = false
  wides[y] = 4294967296
  suspend end
end:
  w = wides[x]
  w = shr w, 20
  c = flags[x]
  x = cast w
  x = select c, x, 1
  out[0] = x
  return""",
    "a suspend in a loop that leaves an irreducible stage": """var c: bool
entry:
  x = in[0]
  y = and x, 7
  suspend resume
resume:
  c = cast x
  branch c, left, right
left:
  x = mul x, 3
  jump right
right:
  out[0] = x
  c = eq y, 0
  y = sub y, 1
  branch c, end, latch
latch:
  x = shr x, 1
  index y, 2: pause, default: left
pause:
  suspend resume
end:
  return""",
    "a suspend to the entry, unreachable, and an endless instance": """var c: bool
entry:
  x = id
  out[0] = x
  index x, 1: forever, 2: stop, default: end
forever:
  suspend entry
stop:
  suspend trap
trap:
  out[0] = 9
  unreachable
end:
  return""",
    "names that lowering would like for itself": """var frame, field.token, scratch.u32: u32
start:
  frame = in[0]
  field.token = id
  scratch.u32 = copy 3
  suspend leave, hint undef
leave:
  frame = add frame, field.token
  frame = add frame, scratch.u32
  jump dispatch
dispatch:
  out[0] = frame
  return""",
}


@pytest.mark.parametrize("name", CASES)
def test_lowering_keeps_the_meaning(name):
    module = parse(HEAD + CASES[name] + "\n")
    verdict = check_coroutine(module, STANDARD, [open_device("interp"), open_device("cpu")])
    assert verdict.outcome is Outcome.PASS, verdict
    assert dict(verdict.counters)["cpu_dispatches"] == 30


def test_lanes_go_on_into_further_words():
    fields = lower(parse(HEAD + many_booleans(70))).layout.fields[2:]
    assert [field.atoms.bit_count() for field in fields] == [32, 32, 6]


def test_a_frame_that_is_too_large_is_refused():
    arrays = [f"a{k}" for k in range(9)]
    text = f"cfg 1\nvar x: u32\nvar w: u64\nvar {', '.join(arrays)}: u64[256]\n"
    text += "entry:\n x = id\n suspend end\nend:\n"
    text += "".join(f" w = {name}[x]\n" for name in arrays) + " return\n"
    with pytest.raises(InvalidModule, match="frame needs 4,611 words"):
        lower(parse(text))


def test_stages_that_are_too_large_together_are_refused(monkeypatch):
    monkeypatch.setattr("cfgcut.compiler.coroutine.distill.MAX_STAGE_BLOCKS", 4)
    with pytest.raises(InvalidModule, match="over 4 blocks"):
        lower(DORMANT)
