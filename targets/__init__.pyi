from .chain.chain import Chain
from .chain.gated import gated
from .chain.stages import Command, Stage, command
from .forms import FORMS, Form, LlvmIr, render_module
from .oracles.gates.paths import Node
from .own.graphs import GraphRestructurer
from .runners.cpu import Cpu
from .runners.vulkan import Vulkan
from .target import Capture, Reproducer, Target, TargetSpec
from .verdict import PASSED, Check, Failure, Kind, Outcome, Verdict, failure, invalid
from .workers.worker import Worker

__all__ = [
    "FORMS",
    "PASSED",
    "Capture",
    "Chain",
    "Check",
    "Command",
    "Cpu",
    "Failure",
    "Form",
    "GraphRestructurer",
    "Kind",
    "LlvmIr",
    "Node",
    "Outcome",
    "Reproducer",
    "Stage",
    "Target",
    "TargetSpec",
    "Verdict",
    "Vulkan",
    "Worker",
    "command",
    "failure",
    "gated",
    "invalid",
    "render_module",
]
