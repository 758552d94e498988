"""Do the devices agree, and does spirv-val accept our SPIR-V?

python bench/devices.py [--runs N] [--shaders N] [--validator PROGRAM]...
"""

import argparse
import shutil
import subprocess
from collections import Counter
from itertools import cycle

from measure import table

from cfgcut.compiler.compiling import Compilation
from cfgcut.compiler.devices import DEVICES, open_device
from cfgcut.compiler.errors import MissingTool
from cfgcut.compiler.ir.features import PROFILE_NAMES
from cfgcut.compiler.running import run
from cfgcut.fuzz.generator import generate
from cfgcut.targets.compiling import compile_to

SCHEDULERS = ("state-machine", "wavefront", "graph")


def modules(count):
    for seed, profile in zip(range(count), cycle(PROFILE_NAMES)):
        yield seed, generate(seed, 10 + seed * 7 % 91, profile)


def agreement(count):
    devices = []
    for name in DEVICES:
        try:
            devices.append(open_device(name))
        except MissingTool as error:
            print(f"skipped: {error}")
    runs, same = 0, Counter()
    for seed, module in modules(count):
        wanted = run(module, devices[0], settings={"scheduler": "none"})
        for settings in [{"scheduler": s} for s in SCHEDULERS] if module.is_coroutine else [{}]:
            runs += 1
            for device in devices:
                found = run(module, device, settings=settings)
                agrees = (found.outputs, found.stopped) == (wanted.outputs, wanted.stopped)
                same[device.name] += agrees
                if not agrees:
                    print(f"module {seed} differs on {device.name} {settings}")
    rows = [[each.name, each.version(), count, runs, same[each.name]] for each in devices]
    table(["device", "version", "modules", "runs", "same as the unsplit interpreter"], rows)


def validity(count, validators):
    for missing in [each for each in validators if not shutil.which(each)]:
        print(f"skipped: {missing} is not on the PATH")
        validators.remove(missing)
    valid = Counter()
    for _, module in modules(count if validators else 0):
        shader = compile_to(Compilation(module), "spv")
        for each in validators:
            command = [each, "--target-env", "vulkan1.3", "-"]
            valid[each] += subprocess.run(command, input=shader, check=False).returncode == 0
    rows = [
        [subprocess.check_output([v, "--version"], text=True).split()[1], count, valid[v]]
        for v in validators
    ]
    table(["spirv-val", "modules", "valid for Vulkan 1.3"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=30, help="modules to run on every device")
    parser.add_argument("--shaders", type=int, default=500, help="modules to validate")
    parser.add_argument("--validator", action="append")
    arguments = parser.parse_args()
    agreement(arguments.runs)
    validity(arguments.shaders, arguments.validator or ["spirv-val"])
