from dataclasses import replace

import pytest

from cfgcut.compiler.coroutine import lower
from cfgcut.compiler.devices import native, open_device
from cfgcut.compiler.emit.llvm import emit_llvm
from cfgcut.compiler.ir import Type
from cfgcut.compiler.ir.text import load, parse
from cfgcut.compiler.passes import STANDARD
from cfgcut.compiler.settings import Schedule
from cfgcut.fuzz.generator import PROFILES, generate
from cfgcut.targets.faults import find_fault
from cfgcut.targets.oracles.coroutines import check_coroutine, diagnose
from cfgcut.targets.verdict import Kind, Outcome
from support import ROOT

SIX = load(ROOT / "corpus/fixtures/six-booleans/module.cfg")
DORMANT = load(ROOT / "corpus/fixtures/dormant-boolean/module.cfg")
PACKED_SEED = find_fault("packed-seed").passes
INTERP, CPU = open_device("interp"), open_device("cpu")


def under(module, **settings):
    return replace(module, settings=Schedule(**settings).settings())


def test_generated_coroutines_pass():
    for seed in range(120):
        devices = [INTERP, CPU] if seed % 12 == 0 else [INTERP]
        verdict = check_coroutine(generate(seed, 5 + seed % 40, "coroutines"), STANDARD, devices)
        assert verdict.outcome is Outcome.PASS, (seed, verdict)


def test_the_matrix_runs_forty_compiled_dispatches_and_sixteen_tails():
    verdict = check_coroutine(DORMANT, STANDARD, [CPU])
    counters = dict(verdict.counters)
    assert verdict.outcome is Outcome.PASS
    assert (counters["cpu_dispatches"], counters["cpu_tail_runs"]) == (40, 16)


def test_a_required_tail_that_does_not_run_is_a_failure():
    module = under(SIX, pool=12, tail=1, require_tail=True)
    assert "the tail does not run" in check_coroutine(module, STANDARD, [INTERP]).signature


def test_observed_poison_is_a_failure_and_poison_in_a_frame_is_not():
    assert check_coroutine(SIX, PACKED_SEED, [INTERP]).kind is Kind.UNDEFINED_VALUE
    entry, resume = SIX.blocks
    silent = replace(SIX, blocks=(entry, replace(resume, instructions=resume.instructions[:-1])))
    assert check_coroutine(silent, PACKED_SEED, [INTERP]).outcome is Outcome.PASS


@pytest.mark.parametrize("use", ["x = cast c", "c = freeze c\n x = cast c"])
def test_a_program_that_is_undefined_by_itself_is_invalid(use):
    module = parse(
        "cfg 1\noutput out[1]\nvar c: bool\nvar x: u32\n"
        f"entry:\n suspend end\nend:\n {use}\n out[0] = x\n return\n"
    )
    assert check_coroutine(module, PACKED_SEED, [INTERP]).outcome is Outcome.INVALID


def test_the_matrix_fails_in_compiled_code_first():
    verdict = check_coroutine(DORMANT, PACKED_SEED, [INTERP, CPU])
    assert verdict.failed
    assert verdict.signature.endswith("on cpu")
    assert "interp_dispatches" not in dict(verdict.counters)


def test_llvm_deletes_the_store_of_a_word_that_is_built_on_poison():
    def stores(passes):
        llvm = native.binding()
        machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(opt=2)
        module = native.parse(
            emit_llvm({"entry": lower(DORMANT, passes).stages[0].module}), machine
        )
        before = str(module).count("store ")
        native.optimise(module, machine)
        return before, str(module).count("store ")

    (right, right_at_o2), (wrong, wrong_at_o2) = stores(STANDARD), stores(PACKED_SEED)
    assert right == right_at_o2 == wrong
    assert wrong_at_o2 == wrong - 1


@pytest.mark.parametrize("scheduler", ["wavefront", "graph"])
def test_the_deleted_store_makes_a_dispatch_depend_on_the_one_before(scheduler):
    """The entry's store is lost, so `first` reads what the slot's last instance left there."""
    module = parse(f"""cfg 1
set scheduler {scheduler}
set pool 12
input in[1]
output out[2]
var x: u32
var seen: bool
entry:
  seen = copy false
  suspend first
first:
  x = cast seen
  out[0] = x
  x = in[0]
  seen = cast x
  suspend second
second:
  x = cast seen
  out[1] = x
  return
""")
    assert check_coroutine(module, STANDARD, [CPU]).outcome is Outcome.PASS
    assert check_coroutine(module, PACKED_SEED, [CPU]).kind is Kind.REPLAY_MISMATCH


def large_coroutine():
    for seed in range(200):
        module = generate(seed, 60, mix=replace(PROFILES["coroutines"], dormant=78))
        if len(module.variables) < 130:
            coroutine = lower(module)
            if len(coroutine.stages) == 7 and 85 <= len(coroutine.layout.fields) <= 95:
                return module
    raise AssertionError("no generated coroutine has 7 stages and about 90 fields")


def test_the_diagnosis_names_the_stale_packed_field_among_ninety():
    module = large_coroutine()
    diagnosis = diagnose(module, PACKED_SEED, [INTERP])
    (stale,) = diagnosis.stale
    assert lower(module).layout.fields[stale].type is Type.BOOL
    assert "hides the failure" in str(diagnosis)
    assert f"field {stale} (slot {stale - 2}, " in str(diagnosis)
    assert "lane 0: " in str(diagnosis)


def test_the_diagnosis_works_on_compiled_code():
    module = under(DORMANT, pool=4, sort=True, tail="auto", instances=32)
    text = str(diagnose(module, PACKED_SEED, [CPU]))
    assert "field 3 (slot 1, byte 12) packed" in text
    assert "lane 0: first\n    lane 1: second" in text


def test_the_diagnosis_tells_which_settings_matter():
    module = under(DORMANT, layout="soa", pool=4, sort=True, selective=True, tail=4)
    diagnosis = diagnose(module, find_fault("early-tail").passes, [INTERP])
    assert diagnosis.stale is None
    assert diagnosis.needed == ["scheduler graph", "pool 4", "tail 4"]
    assert diagnosis.idle == ["layout soa", "sort on", "selective on", "replays 3"]


def test_a_module_that_passes_has_no_diagnosis():
    assert diagnose(SIX, STANDARD, [INTERP]) is None
