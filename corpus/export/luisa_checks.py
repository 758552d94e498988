"""What an exported test asks of Luisa's passes: the checks of Luisa's own regression tests.

A check is left out where a sound pass could fail it on this module.
"""

from typing import NamedTuple

from ...base.graph import find_loops
from ...reducer.formats.ssa.model import Function, Program
from ...reducer.outline import Ending

_GROWTH = 3
"""Blocks out, for each block and edge in."""

_RESTRUCTURE = """\
for (auto mode : {{RestructureCFGMutationMode::TRANSACTIONAL,
                  RestructureCFGMutationMode::IN_PLACE_DISCARDABLE}}) {{
    auto m = build();
    expect(fatal(m != nullptr));
    expect(xir_verify_module(&*m).succeeded());
    auto count_blocks = [&] {{
        size_t count = 0u;
        for (auto *f : m->function_list()) {{
            if (auto *body = f->definition()) {{ count += body->basic_blocks().count_size(); }}
        }}
        return count;
    }};
    expect(count_blocks() == {blocks}u);
    luisa::vector<std::pair<Instruction *, BasicBlock *>> payload;
    for (auto *f : m->function_list()) {{
        if (f->definition() == nullptr) {{ continue; }}
        f->definition()->traverse_instructions([&](Instruction *inst) noexcept {{
            if (inst->isa<StoreInst>() || inst->isa<ResourceWriteInst>()) {{
                payload.emplace_back(inst, inst->parent_block());
            }}
        }});
    }}

    auto run = [&] {{
        return restructure_cfg_pass_run_on_module(&*m, nullptr, {{.mutation_mode = mode}});
    }};
    auto info = run();
    expect(info.irreducible_region_count == 0u);
    expect(info.unstructured_branch_count == 0u);
    expect(info.invalid_construct_count == 0u);
    expect(info.iteration_limit_count == 0u);
    for (auto [inst, block] : payload) {{
        expect(inst->is_linked() && inst->parent_block() == block);
    }}
    expect(count_blocks() <= {most}u);
    auto verified = xir_verify_module(&*m, {{.require_no_unstructured_control_flow = {strict},
                                            .require_unique_merge_blocks = true,
                                            .require_canonical_break_continue_targets = true}});
    expect(verified.succeeded());
    if (!info.succeeded() || !verified.succeeded()) {{ continue; }}
    for (auto *f : m->function_list()) {{
        if (f->definition() == nullptr) {{ continue; }}
        expect(xir_to_ast_translate(*f->definition(), {{}}) != nullptr);
    }}
    expect(!run().changed());
}}"""
_SPLIT = """\
auto m = build();
expect(fatal(m != nullptr));
expect(xir_verify_module(&*m).succeeded());
auto coroutine = m->function_list().begin();
{advance}auto cfg = coro_cfg_distill_pass_run_on_function(*coroutine);
auto split = coro_split_pass_run_on_module_with_cfg_and_frame_info(&*m, cfg, nullptr);
expect(fatal(!split.subroutines.empty()));
expect(split.subroutines.size() {relation} {stages}u);
static_cast<void>(coro_materialize_pass_run_on_module_with_cfg(&*m, cfg, split));

// A fresh frame is undefined past its 7 reserved fields, so the entry must not read it.
for (auto &stage : split.subroutines) {{
    if (stage.trigger_token != 0u) {{ continue; }}
    stage.callable->traverse_instructions([&](Instruction *inst) noexcept {{
        if (!inst->isa<LoadInst>()) {{ return; }}
        auto *address = static_cast<LoadInst *>(inst)->variable();
        while (address->isa<GEPInst>()) {{
            auto *gep = static_cast<GEPInst *>(address);
            address = gep->base();
            if (address == stage.frame_argument && gep->index(0u)->isa<Constant>()) {{
                expect(static_cast<Constant *>(gep->index(0u))->as<uint32_t>() < 7u);
            }}
        }}
    }});
}}"""


class Checks(NamedTuple):
    text: str
    headers: tuple[str, ...]


def checks_for(program: Program) -> Checks:
    for position, function in enumerate(program.functions):
        endings = [block.exit.ending for block in function.blocks.values()]
        if Ending.SUSPEND in endings:
            # Luisa prunes the suspends that cannot be reached.
            is_straight = not any(block.exit.decides for block in function.blocks.values())
            is_exact = is_straight and len(function.dominators().preorder) == len(endings)
            text = _SPLIT.format(
                advance="++coroutine;\n" * position,
                relation="==" if is_exact else "<=",
                stages=1 + endings.count(Ending.SUSPEND),
            )
            passes = ("passes/coro_cfg_distill", "passes/coro_materialize", "passes/coro_split")
            return Checks(text, passes)
    exits = [block.exit for _, block in program.blocks()]
    text = _RESTRUCTURE.format(
        blocks=len(exits),
        most=_GROWTH * sum(1 + len(exit_.targets) for exit_ in exits),
        strict=str(not any(map(_may_stay_raw, program.bodies().values()))).lower(),
    )
    return Checks(text, ("passes/restructure_cfg", "translators/xir2ast"))


def _may_stay_raw(function: Function) -> bool:
    """A conditional that tests a loop, or leads straight to a construct's boundary, is legal as it
    is. The strict verifier would refuse it all the same."""
    loops = find_loops(function.graph())
    boundaries = {role for block in function.blocks.values() for role in block.exit.roles}
    return any(
        target in boundaries
        or (label, target) in loops.back_edges
        or loops.depth_around(target) < loops.depth.get(loops.innermost.get(label, ""), 0)
        for label, block in function.blocks.items()
        if block.exit.ending is Ending.BRANCH and not block.exit.op
        for target in block.exit.targets
    )
