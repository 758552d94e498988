"""What an exported test asks of Luisa's passes: the checks of Luisa's own regression tests.

A check is left out where a sound pass could fail it on this module.
"""

from typing import NamedTuple

from ...base.graph import find_loops
from ...reducer.formats.ssa.model import Function, Program
from ...reducer.outline import Ending

_GROWTH = 3
"""How many blocks the output may have for each block and each edge of the input. It is the bound
that the reference compiler is held to."""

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
    """The body of a test in C++, and the headers of Luisa's that it needs."""

    text: str
    headers: tuple[str, ...]


def checks_for(program: Program) -> Checks:
    """Returns the checks for the first coroutine, if there is one, or else for restructuring."""
    for position, function in enumerate(program.functions):
        if any(block.exit.ending is Ending.SUSPEND for block in function.blocks.values()):
            return _split_checks(function, position)
    exits = [block.exit for _, block in program.blocks()]
    may_stay_raw = any(map(_may_stay_raw, program.bodies().values()))
    text = _RESTRUCTURE.format(
        blocks=len(exits),
        most=_GROWTH * sum(1 + len(exit_.targets) for exit_ in exits),
        strict="false" if may_stay_raw else "true",
    )
    return Checks(text, ("passes/restructure_cfg", "translators/xir2ast"))


def _split_checks(coroutine: Function, position: int) -> Checks:
    """Returns the checks on splitting the coroutine at this position among the functions."""
    exits = [block.exit for block in coroutine.blocks.values()]
    # Luisa prunes the suspends that cannot be reached, so only a straight line has a known count.
    is_straight = not any(exit_.decides for exit_ in exits)
    is_exact = is_straight and len(coroutine.dominators().preorder) == len(exits)
    text = _SPLIT.format(
        advance="++coroutine;\n" * position,
        relation="==" if is_exact else "<=",
        stages=1 + [exit_.ending for exit_ in exits].count(Ending.SUSPEND),
    )
    return Checks(text, ("passes/coro_cfg_distill", "passes/coro_materialize", "passes/coro_split"))


def _may_stay_raw(function: Function) -> bool:
    """Whether the function has a conditional with no merge that a sound pass may leave so.

    One that tests a loop, or leads straight to a construct's boundary, is legal as it is. The
    strict verifier would refuse it all the same.
    """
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
