"""The table of languages: all that the printer writes differently for each."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Literal, NamedTuple

from ...ir import FULLY, NEVER, Inlining, Op, Type
from ...recipe import Idiom

BY_HELPER = "helper"
"""The spelling of an operation that the language lacks. The printer writes a function for it."""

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
    """A type's name and the suffix of its literals, and then those of its signed twin."""

    name: str
    suffix: str = ""
    signed: str = ""
    signed_suffix: str = ""


def _types(**scalars: Scalar) -> dict[Type, Scalar]:
    """Returns a language's types, given all but `bool` by their names in the IR."""
    return {Type.BOOL: Scalar("bool"), **{Type(name): row for name, row in scalars.items()}}


class Need(Enum):
    """What a program must use for one of the lines at its top to be written."""

    ALWAYS = auto()
    U64 = auto()
    LOOP_HINTS = auto()
    SUBGROUPS = auto()
    RECONVERGENCE = auto()


@dataclass(frozen=True, kw_only=True)
class UniformityRules:
    """What changes in a language whose compiler must prove that each barrier is uniform."""

    kernel: str
    """The head of an entry point that also takes the workgroup's number."""
    first_thread: str
    """The position in the work list of the workgroup's first thread, which is uniform."""
    binding: str
    """The declaration of a buffer that is only read, and whose words are therefore uniform."""


@dataclass(frozen=True, kw_only=True)
class Cooperation:
    """How a language writes convergent operations and shared arrays.

    In the templates, `{size}` is the size of a workgroup.
    """

    spellings: Mapping[Op, str]
    """A template for each convergent operation, with a place for each operand."""
    shared: str
    """The declaration of a shared array."""
    attribute: str = ""
    """The attribute that gives the kernel its workgroup size, if its head has none."""
    has_masks: bool = False
    """Whether each subgroup operation names its lanes. If not, control flow decides them."""
    thread: str | None = None
    """A thread's position in the work list, such that each instance runs in its own lane."""
    lacks: frozenset[Idiom] = frozenset()
    """The idioms that a cooperative kernel must do without."""
    uniformity: UniformityRules | None = None
    reconverges_after_continue: bool = True
    """Whether a barrier is defined in the iteration that follows a divergent `continue`."""


class OutParameter(NamedTuple):
    """The templates for a parameter through which a function gives a result."""

    declared: str
    assigned: str
    passed: str


_POINTER = OutParameter("{type} *{name}", "*{}", "&{}")


def _reductions(spell: Callable[[str], str]) -> dict[Op, str]:
    """Returns a template for each reduction. `spell` makes one from `add`, `min` and so on."""
    return {op: spell(op.partition(".")[2]) for op in Op if op.startswith("reduce.")}


@dataclass(frozen=True, kw_only=True)
class Language:
    """All that the printer needs to know of one language. The defaults are those of C."""

    suffix: str
    types: Mapping[Type, Scalar]
    lacks: frozenset[Idiom] = frozenset()
    """The idioms that it does not have."""
    heading: tuple[tuple[str, Need], ...] = ()
    """The lines at the top of a file, each with what makes it necessary."""

    # The kernel.
    entry: str
    kernel: str
    """The head of the entry point."""
    thread: str | None = None
    """A thread's position in the work list. With none, the caller says which instance to run."""
    thread_is_name: bool = False
    """Whether that is short enough to repeat. If not, it is first copied into a variable."""
    binding: str | None = None
    """The declaration of a buffer as a global. With none, buffers are the kernel's parameters."""
    pointer: str = "{const}{type} *{name}"
    """The declaration of a buffer as a parameter."""

    cooperation: Cooperation | None = None
    reconvergence: str | None = None
    """The attribute by which the kernel asks for maximal reconvergence."""

    # Expressions.
    spellings: Mapping[Op, str] = field(default_factory=dict)
    """Where it departs from `SPELLINGS`."""
    on_bools: Mapping[Op, str] = field(default_factory=lambda: {Op.NOT: "!", Op.XOR: "!="})
    """The spellings that differ when the operands are Booleans."""
    casts: bool = True
    """Whether a conversion is written `(int)x`, and not `int(x)`."""
    divides_by_zero: bool = False
    """Whether division at run time is total, and as the IR defines it."""
    signed_remainder: bool = True
    """Whether `%` is defined on negative numbers."""
    shift_amount: Literal["any", "u32", "alike"] = "any"
    """The type of a shift's amount: `alike` is signed if the value is."""

    # Declarations.
    function: str = "static {hint}{type} {name}({parameters})"
    inlining: Mapping[Inlining, str] = field(default_factory=dict)
    parameter: str = "{type} {name}"
    out: OutParameter = _POINTER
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
    """The line before a loop, by its hint. The key None stands for any factor."""
    must_unroll: bool = False
    """Whether a hint to unroll fully is an error on a loop whose trip count is not known."""


_ATTRIBUTES = {
    Inlining.ALWAYS: "inline __attribute__((always_inline)) ",
    Inlining.NEVER: "__attribute__((noinline)) ",
}
_PRAGMAS = {FULLY: "#pragma unroll", None: "#pragma unroll {}"}

C = Language(
    suffix=".c",
    types=_types(
        f32=Scalar("float", ".0f"),
        u32=Scalar("uint32_t", "u", "int32_t"),
        u64=Scalar("uint64_t", "ull", "int64_t", "ll"),
        u16=Scalar("uint16_t", "", "int16_t"),
        u8=Scalar("uint8_t", "", "int8_t"),
    ),
    lacks=frozenset({Idiom.HELPER}),
    heading=(("#include <stdbool.h>", Need.ALWAYS), ("#include <stdint.h>", Need.ALWAYS)),
    entry="kernel",
    kernel="void {name}({parameters})",
    spellings={op: BY_HELPER for op, text in SPELLINGS.items() if text in ("min", "max")},
    inlining=_ATTRIBUTES,
    unroll={None: "#pragma GCC unroll {}", FULLY: ""},
)
CUDA = Language(
    suffix=".cu",
    types=_types(
        f32=Scalar("float", ".0f"),
        u32=Scalar("unsigned", "u", "int"),
        u64=Scalar("unsigned long long", "ull", "long long", "ll"),
        u16=Scalar("unsigned short", "", "short"),
        u8=Scalar("unsigned char", "", "signed char"),
    ),
    entry="kernel",
    kernel='extern "C" __global__ void {attribute}{name}({parameters})',
    thread="blockIdx.x * blockDim.x + threadIdx.x",
    cooperation=Cooperation(
        spellings={
            Op.BARRIER: "__syncthreads()",
            Op.BALLOT: "__ballot_sync({}, {})",
            Op.ANY: "(bool)__any_sync({}, {})",
            Op.ALL: "(bool)__all_sync({}, {})",
            Op.SHUFFLE: "__shfl_sync({}, {}, ({}) & 31u)",
            **_reductions(lambda name: f"__reduce_{name}_sync({{}}, {{}})"),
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
    types=_types(
        f32=Scalar("float", ".0f"),
        u32=Scalar("uint", "u", "int"),
        u64=Scalar("ulong", "ul", "long", "l"),
        u16=Scalar("ushort", "", "short"),
        u8=Scalar("uchar", "", "char"),
    ),
    entry="compute",
    kernel="kernel {attribute}void {name}({parameters})",
    thread="get_global_id(0)",
    cooperation=Cooperation(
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
    types=_types(
        f32=Scalar("float", ".0"),
        u32=Scalar("uint", "u", "int"),
        u64=Scalar("uint64_t", "ul", "int64_t", "l"),
    ),
    lacks=frozenset({Idiom.GOTO}),
    heading=(
        ("#version 450", Need.ALWAYS),
        ("#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require", Need.U64),
        ("#extension GL_EXT_control_flow_attributes : require", Need.LOOP_HINTS),
        *(
            (f"#extension GL_KHR_shader_subgroup_{each} : require", Need.SUBGROUPS)
            for each in ("vote", "ballot", "shuffle", "arithmetic")
        ),
        ("#extension GL_EXT_maximal_reconvergence : require", Need.RECONVERGENCE),
        (
            "// Run it with full subgroups, and under SPV_KHR_maximal_reconvergence.",
            Need.SUBGROUPS,
        ),
        ("layout(local_size_x = {size}) in;", Need.ALWAYS),
    ),
    entry="main",
    kernel="void {name}()",
    thread="gl_GlobalInvocationID.x",
    thread_is_name=True,
    cooperation=Cooperation(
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
    out=OutParameter("out {type} {name}", "{}", "{}"),
    lists_zeros=True,
    precise="precise ",
    unroll={FULLY: "[[unroll]]", NEVER: "[[dont_unroll]]"},
)
HLSL = replace(
    GLSL,
    suffix=".hlsl",
    types=_types(
        f32=Scalar("float", ".0f"),
        u32=Scalar("uint", "u", "int"),
        u64=Scalar("uint64_t", "ull", "int64_t", "ll"),
    ),
    heading=(),
    cooperation=Cooperation(  # HLSL does not say who shares a wave, or when they reconverge
        spellings={Op.BARRIER: "GroupMemoryBarrierWithGroupSync()"},
        shared="groupshared uint {name}[{length}];",
        lacks=frozenset({Idiom.FALL_THROUGH}),
        reconverges_after_continue=False,
    ),
    reconvergence=None,
    kernel='[shader("compute")] [numthreads({size}, 1, 1)]\n'
    "void {name}(uint3 thread : SV_DispatchThreadID)",
    thread="thread.x",
    thread_is_name=True,
    binding="[[vk::binding({number})]] RWStructuredBuffer<uint> {name} : register(u{number});",
    casts=True,
    shift_amount="alike",
    inlining={Inlining.ALWAYS: "inline ", Inlining.NEVER: "[noinline] "},
    unroll={FULLY: "[unroll]", NEVER: "[loop]"},  # `[unroll(n)]` would end the loop after n trips
    must_unroll=True,
)
WGSL = Language(
    suffix=".wgsl",
    types=_types(
        f32=Scalar("f32", ".0f"),
        u32=Scalar("u32", "u", "i32", "i"),
        u64=Scalar("u64", "lu", "i64", "li"),
    ),
    lacks=frozenset({Idiom.GOTO, Idiom.FALL_THROUGH, Idiom.TERNARY}),
    entry="main",
    kernel="@compute @workgroup_size({size})\n"
    "fn {name}(@builtin(global_invocation_id) thread: vec3<u32>)",
    thread="thread.x",
    thread_is_name=True,
    cooperation=Cooperation(
        spellings={Op.BARRIER: "workgroupBarrier()"},
        shared="var<workgroup> {name}: array<u32, {length}>;",
        uniformity=UniformityRules(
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
    shift_amount="u32",
    function="fn {name}({parameters}){arrow}",
    parameter="{name}: {type}",
    out=OutParameter("{name}: ptr<function, {type}>", "*{}", "&{}"),
    variable="var {name}: {type}",
    array="var {name}: array<{type}, {length}>",
    dialect="wgsl",
)

LANGUAGES = {each.suffix: each for each in (GLSL, HLSL, WGSL, OPENCL, CUDA, C)}
