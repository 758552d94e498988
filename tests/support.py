"""What tests in every folder share."""

import importlib.util
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).resolve().parent.parent
SAMPLES = ROOT / "tests" / "samples"
CFGCUT = str(Path(sys.executable).with_name("cfgcut"))


def needs(*tools):
    missing = [tool for tool in tools if shutil.which(tool) is None]
    return pytest.mark.skipif(bool(missing), reason=f"not on the PATH: {', '.join(missing)}")


def needs_package(name):
    return pytest.mark.skipif(
        importlib.util.find_spec(name) is None, reason=f"the {name} package is not installed"
    )


def cfgcut(*arguments, **options):
    """Runs the installed command, as a user would."""
    command = [CFGCUT, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def eventually(condition, patience=60):
    """Waits for another process. The patience only keeps a broken test from hanging."""
    deadline = time.monotonic() + patience
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return bool(condition())


def is_gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
