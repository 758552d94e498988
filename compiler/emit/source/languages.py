"""The table of languages: all that the printer writes differently for each."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from ...ir import FULLY, NEVER, Inlining, Op, Type
from ...recipe import Idiom

HELPER = "helper"
"""As a spelling: the language lacks the operation, and the printer writes a function for it."""

SPELLINGS: dict[Op, str | None] = {
    # An operator, or a function's name. A signed operation is given signed operands.
    **dict.fromkeys((Op.ID, Op.COPY, Op.FREEZE)),  # these leave no trace in an expression
    **dict.fromkeys((Op.CAST, Op.SEXT, Op.ITOF, Op.FTOI)),  # conversions
    Op.SELECT: "?:",
    Op.NOT: "~",
    Op.FNEG: "-",
    Op.AND: "&",
    Op.OR: "|",
    Op.XOR: "^",
    Op.SHL: "<<",
    Op.NE: "!=",
    **dict.fromkeys((Op.ADD, Op.FADD), "+"),
    **dict.fromkeys((Op.SUB, Op.FSUB), "-"),
    **dict.fromkeys((Op.MUL, Op.FMUL), "*"),
    **dict.fromkeys((Op.DIV, Op.SDIV), "/"),
    **dict.fromkeys((Op.REM, Op.SREM), "%"),
    **dict.fromkeys((Op.SHR, Op.SAR), ">>"),
    **dict.fromkeys((Op.MIN, Op.SMIN, Op.FMIN), "min"),
    **dict.fromkeys((Op.MAX, Op.SMAX, Op.FMAX), "max"),
    **dict.fromkeys((Op.EQ, Op.FEQ), "=="),
    **dict.fromkeys((Op.LT, Op.SLT, Op.FLT), "<"),
    **dict.fromkeys((Op.LE, Op.SLE, Op.FLE), "<="),
}


@dataclass(frozen=True, slots=True)
class Scalar:
    """A type's name and the ending of its literals, and then those of its signed twin."""

    name: str
    suffix: str = ""
    signed: str = ""
    signed_suffix: str = ""


def _types(*scalars: str) -> dict[Type, Scalar]:
    """For f32, u32, u64, and then u16 and u8 if it has them."""
    order = (Type.F32, Type.U32, Type.U64, Type.U16, Type.U8)
    rows = {type_: Scalar(*text.split(",")) for type_, text in zip(order, scalars, strict=False)}
    return {Type.BOOL: Scalar("bool"), **rows}


@dataclass(frozen=True, kw_only=True)
class Uniform:
    """For a language whose compiler must prove that a workgroup reaches each barrier together."""

    kernel: str
    first_thread: str
    """The position in the work list of the workgroup's first."""
    binding: str
    """A buffer that is only read, and so gives every instance the same words."""


@dataclass(frozen=True, kw_only=True)
class Groups:
    """How instances meet in a language. `{size}` is the workgroup's."""

    spellings: Mapping[Op, str]
    """Templates for the operands."""
    shared: str
    attribute: str = ""
    """Stands before the kernel."""
    has_masks: bool = False
    """Each subgroup operation names its lanes. Otherwise the statements around it decide them."""
    thread: str | None = None
    """The position in the work list that puts an instance in the lane of its number."""
    lacks: frozenset[Idiom] = frozenset()
    uniform: Uniform | None = None
    reconverges_after_continue: bool = True
    """Whether a barrier is defined in the iteration that follows a divergent `continue`."""


def _reductions(spell: Callable[[str], str]) -> dict[Op, str]:
    return {op: spell(op.partition(".")[2]) for op in Op if op.startswith("reduce.")}


@dataclass(frozen=True, kw_only=True)
class Language:
    """The defaults are C's."""

    suffix: str
    types: Mapping[Type, Scalar]
    lacks: frozenset[Idiom] = frozenset()
    heading: tuple[tuple[str, str], ...] = ()
    """Each first line, and a text that the program must hold for the line to be needed."""

    # The kernel.
    entry: str
    kernel: str
    thread: str | None = None
    """Its position in the work list. With none, the caller says which instance is to run."""
    binding: str | None = None
    """A buffer as a global. With none, buffers are the kernel's parameters."""
    pointer: str = "{const}{type} *{name}"

    groups: Groups | None = None
    reconvergence: str | None = None
    """The attribute by which the kernel asks for maximal reconvergence."""

    # Expressions.
    spellings: Mapping[Op, str] = field(default_factory=dict)
    on_bools: Mapping[Op, str] = field(default_factory=lambda: {Op.NOT: "!", Op.XOR: "!="})
    casts: bool = True
    """`(int)x`, and not `int(x)`."""
    divides_by_zero: bool = False
    """Whether division at run time is total, and as the IR defines it."""
    signed_remainder: bool = True
    """Whether `%` is defined on negative numbers."""
    amounts: Literal["any", "u32", "alike"] = "any"
    """The type of a shift's amount: `alike` is signed if the value is."""

    # Declarations.
    function: str = "static {hint}{type} {name}({parameters})"
    inlining: Mapping[Inlining, str] = field(default_factory=dict)
    parameter: str = "{type} {name}"
    out: tuple[str, str, str] = ("{type} *{name}", "*{}", "&{}")
    """A parameter for a result: how it is declared, assigned and passed."""
    variable: str = "{type} {name}"
    array: str = "{type} {name}[{length}]"
    lists_zeros: bool = False
    """Whether an array's initialiser must give every element."""
    precise: str = ""
    """The qualifier that forbids rearranging the arithmetic which is assigned to a float."""

    # Statements.
    dialect: Literal["c", "wgsl"] = "c"
    """WGSL has its own loops and cases, parameters are constant, and variables start as zero."""
    unroll: Mapping[int | None, str] = field(default_factory=dict)
    """By hint. None stands for any factor."""
    must_unroll: bool = False
    """A loop that is to be unrolled fully is an error unless its trip count is known."""


_ATTRIBUTES = {
    Inlining.ALWAYS: "inline __attribute__((always_inline)) ",
    Inlining.NEVER: "__attribute__((noinline)) ",
}
_PRAGMAS = {FULLY: "#pragma unroll", None: "#pragma unroll {}"}

C = Language(
    suffix=".c",
    types=_types(
        "float,.0f",
        "uint32_t,u,int32_t",
        "uint64_t,ull,int64_t,ll",
        "uint16_t,,int16_t",
        "uint8_t,,int8_t",
    ),
    lacks=frozenset({Idiom.HELPER}),
    heading=(("#include <stdbool.h>", ""), ("#include <stdint.h>", "")),
    entry="kernel",
    kernel="void {name}({parameters})",
    spellings={op: HELPER for op, text in SPELLINGS.items() if text in ("min", "max")},
    inlining=_ATTRIBUTES,
    unroll={None: "#pragma GCC unroll {}", FULLY: ""},
)
CUDA = Language(
    suffix=".cu",
    types=_types(
        "float,.0f",
        "unsigned,u,int",
        "unsigned long long,ull,long long,ll",
        "unsigned short,,short",
        "unsigned char,,signed char",
    ),
    entry="kernel",
    kernel='extern "C" __global__ void {attribute}{name}({parameters})',
    thread="blockIdx.x * blockDim.x + threadIdx.x",
    groups=Groups(
        spellings={
            Op.BARRIER: "__syncthreads()",
            Op.BALLOT: "__ballot_sync({}, {})",
            Op.ANY: "(bool)__any_sync({}, {})",
            Op.ALL: "(bool)__all_sync({}, {})",
            Op.SHUFFLE: "__shfl_sync({}, {}, ({}) & 31u)",
            **_reductions("__reduce_{}_sync({{}}, {{}})".format),
        },
        shared="__shared__ unsigned {name}[{length}];",
        attribute="__launch_bounds__({size}) ",
        has_masks=True,
    ),
    spellings={Op.FMIN: "fminf", Op.FMAX: "fmaxf"},
    function="static __device__ {hint}{type} {name}({parameters})",
    inlining={Inlining.ALWAYS: "__forceinline__ ", Inlining.NEVER: "__noinline__ "},
    unroll=_PRAGMAS,
)
OPENCL = Language(
    suffix=".cl",
    types=_types("float,.0f", "uint,u,int", "ulong,ul,long,l", "ushort,,short", "uchar,,char"),
    entry="compute",
    kernel="kernel {attribute}void {name}({parameters})",
    thread="get_global_id(0)",
    groups=Groups(
        spellings={Op.BARRIER: "barrier(CLK_LOCAL_MEM_FENCE)"},
        shared="local uint {name}[{length}];",
        attribute="__attribute__((reqd_work_group_size({size}, 1, 1))) ",
    ),
    pointer="global {const}{type} *{name}",
    spellings={Op.FMIN: "fmin", Op.FMAX: "fmax"},
    inlining=_ATTRIBUTES,
    unroll=_PRAGMAS,
)
GLSL = Language(
    suffix=".glsl",
    types=_types("float,.0", "uint,u,int", "uint64_t,ul,int64_t,l"),
    lacks=frozenset({Idiom.GOTO}),
    heading=(
        ("#version 450", ""),
        ("#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require", "int64_t"),
        ("#extension GL_EXT_control_flow_attributes : require", "unroll]]"),
        *(
            (f"#extension GL_KHR_shader_subgroup_{each} : require", "subgroup")
            for each in ("vote", "ballot", "shuffle", "arithmetic")
        ),
        ("#extension GL_EXT_maximal_reconvergence : require", "[[maximally_reconverges]]"),
        ("// Run it with full subgroups, and under SPV_KHR_maximal_reconvergence.", "subgroup"),
        ("layout(local_size_x = {size}) in;", ""),
    ),
    entry="main",
    kernel="void {name}()",
    thread="gl_GlobalInvocationID.x",
    groups=Groups(
        spellings={
            Op.BARRIER: "barrier()",
            Op.BALLOT: "subgroupBallot({}).x",
            Op.ANY: "subgroupAny({})",
            Op.ALL: "subgroupAll({})",
            Op.SHUFFLE: "subgroupShuffle({}, ({}) % gl_SubgroupSize)",
            **_reductions(lambda name: f"subgroup{name.title()}({{}})"),
        },
        shared="shared uint {name}[{length}];",
        thread="gl_WorkGroupID.x * {size}u + gl_SubgroupID * gl_SubgroupSize"
        " + gl_SubgroupInvocationID",
        lacks=frozenset({Idiom.FALL_THROUGH}),  # instances need not reconverge in the next case
        reconverges_after_continue=False,
    ),
    reconvergence="[[maximally_reconverges]]",
    binding="layout(std430, binding = {number}) buffer B{number} {{ uint {name}[]; }};",
    on_bools={Op.NOT: "!", Op.XOR: "!=", Op.AND: "&&", Op.OR: "||"},
    casts=False,
    signed_remainder=False,
    function="{hint}{type} {name}({parameters})",
    out=("out {type} {name}", "{}", "{}"),
    lists_zeros=True,
    precise="precise ",
    unroll={FULLY: "[[unroll]]", NEVER: "[[dont_unroll]]"},
)
HLSL = replace(
    GLSL,
    suffix=".hlsl",
    types=_types("float,.0f", "uint,u,int", "uint64_t,ull,int64_t,ll"),
    heading=(),
    groups=Groups(  # HLSL does not say which threads share a wave, or when they reconverge
        spellings={Op.BARRIER: "GroupMemoryBarrierWithGroupSync()"},
        shared="groupshared uint {name}[{length}];",
        lacks=frozenset({Idiom.FALL_THROUGH}),
        reconverges_after_continue=False,
    ),
    reconvergence=None,
    kernel='[shader("compute")] [numthreads({size}, 1, 1)]\n'
    "void {name}(uint3 thread : SV_DispatchThreadID)",
    thread="thread.x",
    binding="[[vk::binding({number})]] RWStructuredBuffer<uint> {name} : register(u{number});",
    casts=True,
    amounts="alike",
    inlining={Inlining.ALWAYS: "inline ", Inlining.NEVER: "[noinline] "},
    unroll={FULLY: "[unroll]", NEVER: "[loop]"},  # `[unroll(n)]` would end the loop after n trips
    must_unroll=True,
)
WGSL = Language(
    suffix=".wgsl",
    types=_types("f32,.0f", "u32,u,i32,i", "u64,lu,i64,li"),
    lacks=frozenset({Idiom.GOTO, Idiom.FALL_THROUGH, Idiom.TERNARY}),
    entry="main",
    kernel="@compute @workgroup_size({size})\n"
    "fn {name}(@builtin(global_invocation_id) thread: vec3<u32>)",
    thread="thread.x",
    groups=Groups(
        spellings={Op.BARRIER: "workgroupBarrier()"},
        shared="var<workgroup> {name}: array<u32, {length}>;",
        uniform=Uniform(
            kernel="@compute @workgroup_size({size})\n"
            "fn {name}(@builtin(global_invocation_id) thread: vec3<u32>, "
            "@builtin(workgroup_id) group: vec3<u32>)",
            first_thread="group.x * {size}u",
            binding="@group(0) @binding({number}) var<storage, read> {name}: array<u32>;",
        ),
    ),
    binding="@group(0) @binding({number}) var<storage, read_write> {name}: array<u32>;",
    spellings={Op.SELECT: "select"},
    casts=False,
    divides_by_zero=True,
    signed_remainder=False,  # it is defined, but wrong through wgpu on NVIDIA's Vulkan driver
    amounts="u32",
    function="fn {name}({parameters}){arrow}",
    parameter="{name}: {type}",
    out=("{name}: ptr<function, {type}>", "*{}", "&{}"),
    variable="var {name}: {type}",
    array="var {name}: array<{type}, {length}>",
    dialect="wgsl",
)

LANGUAGES = {each.suffix: each for each in (GLSL, HLSL, WGSL, OPENCL, CUDA, C)}
