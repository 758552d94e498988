"""Keeps a module importable under the name that it had in an earlier release.

The old name gives a stand-in, which holds the names of the modules that took its place.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType

# A row also covers the modules below it, as long as they kept their own names.
_MOVED = {
    "cli.terminal": "base.text",
    "compiler.devices.webgpu.lavapipe": "compiler.devices.lavapipe",
    "compiler.emit.llvm.style": "compiler.recipe",
    "reducer.files": "base.files",
    "reducer.formats.limits": "base.limits",
    "reducer.passes.surgery": "reducer.passes.planning",
    "fuzz.convert": "targets.convert",
    "fuzz.convert.rendering": "targets.forms",
    "fuzz.faults": "targets.faults",
    "fuzz.generator.dressing": "compiler.dressing.dress",
    **{
        f"fuzz.generator.{name}": f"compiler.dressing.{name}"
        for name in ("coroutines", "mix", "payload", "steering", "topology")
    },
    "fuzz.survey": "targets.survey",
    "fuzz.targets": "targets",
    "fuzz.targets.base": "targets.target",
    **{
        f"fuzz.targets.llvm.{name}": "targets.llvm.chains"
        for name in ("amdgpu", "coro", "o2", "spirv", "wasm")
    },
    "fuzz.targets.preconditions": "targets.expectation targets.chain",
    "fuzz.targets.spirv.validator": "targets.spirv.tools",
    "fuzz.targets.spirv.vulkan": "compiler.devices.vulkan.binding",
    "fuzz.targets.tools": "base",
    "fuzz.targets.tools.run": "base.process targets.stages",
    "fuzz.triage": "targets.triage",
    "fuzz.triage.fixtures": "targets.triage.diagnosis",
    "fuzz.triage.shape": "fuzz.campaign.shape",
    "fuzz.workers": "targets.workers",
    "fuzz.workers.crew": "targets.workers.cache",
}
_OLD_NAMES = {"Planner": "Surgeon", "WorkerCache": "Crew"}


class _Finder:
    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        own = name.removeprefix("cfgcut.")
        rows = [old for old in _MOVED if own != name and f"{own}.".startswith(f"{old}.")]
        if old := max(rows, key=len, default=None):
            homes = [f"cfgcut.{new}{own.removeprefix(old)}" for new in _MOVED[old].split()]
            if all(map(find_spec, homes)):
                return ModuleSpec(name, self, loader_state=homes, is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        for home in map(import_module, module.__spec__.loader_state):
            names = {k: v for k, v in vars(home).items() if not isinstance(v, ModuleType)}
            names |= {old: names[new] for new, old in _OLD_NAMES.items() if new in names}
            vars(module).update({k: v for k, v in names.items() if not k.startswith("__")})


def install() -> None:
    if not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Finder())
