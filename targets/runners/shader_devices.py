"""Vulkan drivers that run captured compute shaders, with whatever buffers those declare."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from math import prod
from pathlib import Path
from typing import Any

from ...base.errors import MissingTool
from ...base.process import Run
from ...base.programs import limited, locate
from ...compiler.devices import lavapipe
from ...compiler.devices.drivers import adapters, run_shader, vulkan
from ...compiler.devices.vulkan import INSTALL
from ...reducer.formats.spirv.words import text
from ...reducer.shaders import results
from ...reducer.shaders.blocks import Shader
from ...reducer.shaders.declarations import PUSH_CONSTANTS, Binding, enumerant
from ...reducer.shaders.devices import Mishap, NoResult
from ...reducer.shaders.execution import Execution
from ...reducer.shaders.inputs import Inputs
from ...reducer.shaders.loading import LoadedShader
from ..chain.stages import Shell, tool_failure
from .driver import DriverRunner, copy_of

DRIVER_CHOICE = ("VK_DRIVER_FILES", "VK_ICD_FILENAMES", "VK_LOADER_DRIVERS_SELECT")
"""The variables by which the loader is pointed at some drivers."""
_BROWSERS = ("/usr/lib/chromium", "/usr/lib64/chromium-browser", "/opt/google/chrome")
"""Each has SwiftShader, a software driver that shares no code with Mesa's."""
_RUN_SECONDS = 2.0
"""What the interpreter runs in seconds takes a driver milliseconds."""
_FEWEST_LOOP_STEPS = 3
"""An iteration takes at least a branch to the body, one to the continue target, and one back."""
_FEATURES = {
    "Float64": (0, 39),
    "Int64": (0, 40),
    "Int16": (0, 41),
    "StorageBuffer16BitAccess": (1, 0),
    "UniformAndStorageBuffer16BitAccess": (1, 1),
    "StoragePushConstant16": (1, 2),
    "VariablePointersStorageBuffer": (1, 7),
    "VariablePointers": (1, 8),
    "StorageBuffer8BitAccess": (2, 2),
    "UniformAndStorageBuffer8BitAccess": (2, 3),
    "StoragePushConstant8": (2, 4),
    "Int64Atomics": (2, 6),
    "Float16": (2, 7),
    "Int8": (2, 8),
    **{
        f"DotProduct{name}": (3, 13)
        for name in ("", "InputAll", "Input4x8Bit", "Input4x8BitPacked")
    },
}
"""The feature that a capability needs: the minor version of its structure, and its position."""
_SUBGROUP_OPERATIONS = [
    f"GroupNonUniform{name}"
    for name in (
        "",
        "Vote",
        "Arithmetic",
        "Ballot",
        "Shuffle",
        "ShuffleRelative",
        "Clustered",
        "Quad",
    )
]
"""In the order of their bits in VkSubgroupFeatureFlags."""
_EXTENSIONS = {
    "SPV_KHR_storage_buffer_storage_class": 1,
    "SPV_KHR_16bit_storage": 1,
    "SPV_KHR_variable_pointers": 1,
    "SPV_KHR_8bit_storage": 2,
    "SPV_KHR_non_semantic_info": 3,
    "SPV_KHR_integer_dot_product": 3,
}
"""The minor version of Vulkan that has each."""
_VULKAN_FOR_SPIRV = (0, 1, 1, 1, 2, 2, 3)
"""By minor version."""


def software_drivers() -> list[tuple[str, dict[str, str]]]:
    """Returns the adapter and the environment that open each, wherever the loader is pointed."""
    unset = dict.fromkeys(DRIVER_CHOICE, "")
    manifests = (Path(folder, "vk_swiftshader_icd.json") for folder in _BROWSERS)
    found = next((str(path) for path in manifests if path.is_file()), None)
    swiftshader = unset | dict.fromkeys(DRIVER_CHOICE[:2], found) if found else {}
    return [("SwiftShader", swiftshader), (lavapipe.NAME, unset)]


def only_lavapipe() -> dict[str, str]:
    """Returns an environment in which the loader leaves out the others, which cost time to load."""
    return {DRIVER_CHOICE[2]: os.environ.get(DRIVER_CHOICE[2], "*lvp*")}


@lru_cache(maxsize=16)  # a control run asks about the same two modules for each device
def invalidity(code: bytes) -> str | None:
    """Says why a module is not valid for Vulkan. Without spirv-val, none is known to be."""
    validator = locate("spirv-val")
    if validator is None:
        return "spirv-val is not installed, so that cannot be checked"
    run = validator.run(["--target-env", "vulkan1.3", "-"], code)
    return None if run.ok else run.messages.strip()


class ShaderDevice(DriverRunner):
    """One driver, in a child of its own. It is a `Device` for the shader interpreter."""

    name = "vulkan"
    script, remedy = vulkan, INSTALL
    compile_seconds = 10.0

    def __init__(self, adapter: str, environment: Mapping[str, str]) -> None:
        super().__init__(adapter, "capture", environment=environment)
        self._loaded: object = None
        self._too_slow = b""
        """The latest module that it could not compile in time, and is not given again."""
        self.death = Run(0)
        """How the driver last failed."""

    @property
    def title(self) -> str:
        return str(self.about["version"])

    def dispatch(self, module: LoadedShader, like: Execution) -> dict[Binding, bytes] | NoResult:
        shader, inputs = module.shader, like.inputs
        if not isinstance(shader, Shader):
            return NoResult(Mishap.UNFIT, f"cfgcut cannot bind {shader.reason}")
        slots, pushed = _slots(shader, inputs), _push_constants(inputs)
        wanted = (module.code, shader.entry_name, [*slots.values()], len(pushed))
        if lack := self._lack_for_inputs(shader, like):
            return NoResult(Mishap.UNFIT, lack)
        if self.is_worn:
            self.restart()
        contents = [_in_words(inputs.buffers[binding]) for binding in slots]
        request = ([*slots.values()], contents, pushed)
        if wanted != self._loaded or not self._child.calls:
            self._loaded = None
            if lack := self._lack_for_module(module.code, shader) or invalidity(module.code):
                return NoResult(Mishap.UNFIT, lack)
            seconds = self.seconds_to_compile(module.code)
            slow = f"its compiler needs over {seconds:.0f} s"
            if module.code == self._too_slow:
                return NoResult(Mishap.UNFIT, slow)
            death = self._call(seconds, _load, wanted, request)
            if death and death.timed_out:  # it may well be only slow, on a real shader
                self._too_slow = module.code
                return NoResult(Mishap.UNFIT, slow)
            if death:
                return self._mishap(Mishap.REFUSES, "its compiler fails", death)
            self._loaded = wanted
        after = self._call(_RUN_SECONDS, _run, *request, *inputs.workgroups)
        if not isinstance(after, Run):
            return dict(zip(slots, after, strict=True))
        if after.timed_out:
            self.death = after
            return NoResult(Mishap.HANGS, "the shader does not end")
        return self._mishap(Mishap.DIES, "the shader dies", after)

    def _mishap(self, mishap: Mishap, words: str, death: Run) -> NoResult:
        self.restart()
        self.death = death
        return NoResult(mishap, f"{words}: {tool_failure(death).signature}")

    def _lack_for_module(self, code: bytes, shader: Shader) -> str | None:
        limits = self.about["limits"]
        minor = limits["api_version"] >> 12 & 0x3FF
        if minor < _VULKAN_FOR_SPIRV[min(code[5], len(_VULKAN_FOR_SPIRV) - 1)]:
            return f"it does not take SPIR-V 1.{code[5]}"
        extensions = {name for name, since in _EXTENSIONS.items() if minor >= since}
        if self.about["subgroup_size"]:
            extensions.add("SPV_KHR_maximal_reconvergence")
        for op, words in shader.code:
            if op == "Capability" and not self._has(name := enumerant("Capability", words[0])):
                return f"cfgcut cannot enable the capability {name} on it"
            if op == "Extension" and text(words) not in extensions:
                return f"cfgcut cannot enable {text(words)} on it"
        storage = {block.binding for block in shader.blocks if block.is_storage}
        needs = dict(zip("xyz", shader.workgroup_size, strict=True)) | {
            "invocations": prod(shader.workgroup_size),
            "shared_bytes": sum(shader.layout(each.type).size for each in shader.shared),
            "sets": max((block.binding.set + 1 for block in shader.blocks), default=0),
            "storage_buffers": len(storage),
            "uniform_buffers": len({b.binding for b in shader.blocks} - storage - {PUSH_CONSTANTS}),
        }
        return self._beyond(needs)

    def _has(self, capability: str) -> bool:
        if capability in _SUBGROUP_OPERATIONS:
            bit = _SUBGROUP_OPERATIONS.index(capability)
            return bool(self.about["subgroup_operations"] >> bit & 1)
        if capability in _FEATURES:
            structure, position = _FEATURES[capability]
            features = self.about["features"]
            return structure < len(features) and bool(features[structure][position])
        return capability in ("Shader", "Matrix")

    def _lack_for_inputs(self, shader: Shader, like: Execution) -> str | None:
        inputs = like.inputs
        if inputs.subgroup_size not in (None, self.about["any_subgroup_size"]):
            return f"its subgroups are not of {inputs.subgroup_size}"
        for block in shader.blocks:
            if block.id in shader.used and not inputs.buffers.get(block.binding):
                return f"the input has nothing for {block.name}"
        if lavapipe.NAME in self.about["name"]:
            steps = like.steps // prod((*shader.workgroup_size, *inputs.workgroups))
            if steps > _FEWEST_LOOP_STEPS * lavapipe.ITERATIONS:
                return "lavapipe ends loops that run this long"
        slots = _slots(shader, inputs).items()
        uniform = [len(inputs.buffers[k]) for k, slot in slots if slot[2] == vulkan.UNIFORM_BUFFER]
        return self._beyond(
            {
                "uniform_bytes": max(uniform, default=0),
                "push_constant_bytes": len(_push_constants(inputs)),
            }
        )

    def _beyond(self, needs: Mapping[str, int]) -> str | None:
        for name, need in needs.items():
            if need > (most := self.about["limits"][name]):
                return f"the shader needs {need:,} for `{name}`, and its limit is {most:,}"
        return None


class ShaderDevices:
    """The drivers that confirm what the interpreter says. Each is opened when it is first needed.

    They are a `first` one, and then the software drivers. No GPU is used unasked.
    """

    objection = staticmethod(invalidity)

    def __init__(self, first: tuple[str, Mapping[str, str]] | None = None) -> None:
        self._choices = [first or (lavapipe.NAME, only_lavapipe()), *software_drivers()]
        self._opened: list[ShaderDevice] = []

    @cached_property
    def first(self) -> ShaderDevice:
        """Raises `MissingTool` if it does not open."""
        return ShaderDevice(*self._choices[0])

    def __iter__(self) -> Iterator[ShaderDevice]:
        with suppress(MissingTool):
            yield self.first
        yield from self.others()

    def others(self) -> Iterator[ShaderDevice]:
        yield from list(self._opened)
        while self._choices[1:]:
            with suppress(MissingTool):
                device = ShaderDevice(*self._choices.pop(1))
                known = (vars(self).get("first"), *self._opened)
                if all(device.title != each.title for each in known if each):
                    self._opened.append(device)
                    yield device


@cache
def software_devices() -> ShaderDevices:
    return ShaderDevices()


def scripted_run(file: str, adapter: str, shader: Shader, expected: Execution) -> Shell:
    """Returns a command that runs a file on the inputs of an interpreted run, without cfgcut."""
    inputs, buffers = expected.inputs, []
    for binding, slot in _slots(shader, inputs).items():
        digits, bounds = results.as_checks(expected.regions[binding])
        before = _in_words(inputs.buffers[binding]).hex()
        buffers.append({"slot": slot, "before": before, "expected": digits, "bounds": bounds})
    case = {
        "adapter": adapter,
        "entry": shader.entry_name,
        "workgroups": inputs.workgroups,
        "push_constants": _push_constants(inputs).hex(),
        "buffers": buffers,
    }
    scripts = map(copy_of, (vulkan, run_shader, adapters))
    files = (("case.json", json.dumps(case, indent=1).encode() + b"\n"), *scripts)
    return Shell(limited(f"python3 run_shader.py {file} case.json", 60), files)


def _slots(shader: Shader, inputs: Inputs) -> dict[Binding, vulkan.Slot]:
    slots = {}
    for block in sorted(shader.blocks, key=lambda block: block.id in shader.used):
        if block.binding != PUSH_CONSTANTS and inputs.buffers.get(block.binding):
            kind = vulkan.STORAGE_BUFFER if block.is_storage else vulkan.UNIFORM_BUFFER
            slots[block.binding] = (*block.binding, kind)
    return slots


def _push_constants(inputs: Inputs) -> bytes:
    return _in_words(inputs.buffers.get(PUSH_CONSTANTS, b""))


def _in_words(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)


def _load(opened: Any, shader: Sequence[Any], request: Sequence[Any]) -> None:
    """Some drivers compile at the first dispatch, so one of no workgroups is part of this."""
    opened.kernel = opened.driver.load_shader(*shader)
    _run(opened, *request, 0)


def _run(opened: Any, *request: Any) -> Any:
    return opened.driver.run_shader(opened.kernel, *request)
