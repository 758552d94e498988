"""The keywords, attributes and metadata that may stay in a module whose compiler is blamed.

Each is here for one of three reasons: the interpreter checks it, a stand-in keeps it, or it gives
a compiler no licence to change a result. Whatever is not here is removed by `promises.py`, so an
attribute of a later LLVM is safe before anyone has read about it.
"""

import re

from ...base.text import word_set
from ..formats.llvm.instructions import OPCODES

CONVENTION = re.compile(
    r"\b(?:(?!ccc)\w+cc|cc ?\d+|(?:amdgpu|spir|ptx)_\w+|\w+_(?:vectorcall|vector_pcs))\b"
)
"""Any calling convention but the default."""

GRAMMAR = OPCODES | word_set(
    # The heads of functions and variables.
    "define declare global constant alias ifunc section partition comdat code_model personality gc "
    "prefix prologue addrspace ccc cc external extern_weak internal private weak weak_odr linkonce "
    "linkonce_odr common appending default hidden protected dllimport dllexport dso_local "
    "dso_preemptable unnamed_addr local_unnamed_addr externally_initialized thread_local "
    "localdynamic initialexec localexec any "
    # Types and constants.
    "void ptr half bfloat float double fp128 ppc_fp128 x86_fp80 x86_amx x86_mmx token label "
    "metadata target vscale x c true false null none undef poison zeroinitializer splat "
    "blockaddress dso_local_equivalent no_cfi ptrauth asm sideeffect inteldialect "
    # The other words of instructions.
    "to from within unwind caller cleanup catch filter uselistorder_bb volatile atomic syncscope "
    "unordered monotonic acquire release acq_rel seq_cst eq ne ugt uge ult ule sgt sge slt sle "
    "oeq ogt oge olt ole one ord ueq une uno"
)
"""The words that say what a module is. The interpreter follows each, or refuses the construct."""

_CHECKED = word_set(
    "nuw nsw nusw exact disjoint nneg samesign inbounds nnan ninf contract "
    "noundef nonnull range align dereferenceable dereferenceable_or_null byval byref sret"
)
_TRUE_OF_EVERY_JUDGED_RUN = word_set("nounwind mustprogress")
"""A run that throws, or that does not end, is never the ground for a verdict."""
_WITHOUT_LICENCE = word_set(
    # How values are passed.
    "zeroext signext noext inreg nest swiftself swiftasync elementtype immarg alignstack "
    # What a compiler may not do.
    "convergent noduplicate nomerge nobuiltin notail noinline optnone strictfp returns_twice "
    "noimplicitfloat null_pointer_is_valid presplitcoroutine "
    # What it should spend time and space on, and what code it should add.
    "alwaysinline inlinehint cold hot minsize optsize optdebug uwtable nonlazybind noredzone ssp "
    "sspreq sspstrong"
)
_REFUSED = ("inalloca", "preallocated", "swifterror", "naked", "prologue")
REFUSED = re.compile(rf"(?<![\w.])(?:{'|'.join(_REFUSED)})(?![\w.])")
"""These cannot be removed without changing the program, so a run that meets one is not judged."""

ANYWHERE = _CHECKED | _TRUE_OF_EVERY_JUDGED_RUN | _WITHOUT_LICENCE | frozenset(_REFUSED)

OF_A_DECLARED_FUNCTION = word_set(
    "nofree nosync norecurse nocallback willreturn noreturn readnone readonly memory"
)
"""A stand-in keeps these. `memory` stays only where it allows no write: without it, the calls to
a function that writes are traced, and so can be compared."""
OF_A_DECLARED_PARAMETER = word_set("noalias nocapture captures nofree readnone readonly writeonly")
"""A stand-in keeps these, since it neither writes through a pointer nor holds on to it."""

STRING_ATTRIBUTE = re.compile(
    # The processor, and the choices of a code generator.
    r"target-cpu|target-features|tune-cpu|frame-pointer|min-legal-vector-width|prefer-vector-width"
    r"|no-trapping-math|stack-protector-buffer-size|probe-stack|no-jump-tables|no-builtin[-\w]*"
    r"|amdgpu-waves-per-eu|hlsl\.shader|coroutine\.presplit"
    # The size of a launch. Only thread 0 runs in a module that bounds it.
    r"|uniform-work-group-size|amdgpu-flat-work-group-size|nvvm\.(?:max|req)ntid|hlsl\.numthreads"
)
ATTACHMENT = re.compile(
    # Checked.
    r"range|nonnull|noundef|reqd_work_group_size"
    # True of one thread.
    r"|amdgpu\.uniform|structurizecfg\.uniform"
    # Descriptions and likelihoods. A loop's own hints are listed below.
    r"|dbg|DIAssignID|srcloc|annotation|nosanitize|kernel_arg_\w+|prof|unpredictable|irr_loop"
    r"|nontemporal|hlsl\.controlflow\.hint|llvm\.loop"
)
LOOP_HINT = re.compile(
    r"llvm\.loop\.(?:mustprogress|isvectorized|peeled\.count|estimated_trip_count"
    r"|(?:unroll|unswitch)\.[\w.]+|licm_versioning\.disable|disable_nonforced)|llvm\.licm\.disable"
)
"""A hint to vectorise is not among these, since it lets LLVM reorder a sum of floats."""
NAMED_METADATA = re.compile(
    r"llvm\.(?:module\.flags|dbg\.cu|ident|linker\.options)|nvvm\.annotations|nvvmir\.version"
    r"|(?:opencl|spirv|dx)\.[\w.]+"
)
