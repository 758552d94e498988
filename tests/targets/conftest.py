import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture
def script(tmp_path):
    """Writes a program into a folder with an awkward name, and gives its path."""

    def write(name, body):
        path = tmp_path / "my 'tools' é" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return str(path)

    return write


@pytest.fixture
def reproduce(tmp_path_factory):
    """Runs a reproducer in a new folder, and gives its exit status."""

    def run(files, command):
        folder = tmp_path_factory.mktemp("reproducer")
        for name, data in files:
            (folder / name).write_bytes(data)
        assert "cfgcut" not in command
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        environment = os.environ | {"PATH": path, "LLVM_DISABLE_SYMBOLIZATION": "1"}
        done = subprocess.run(
            command, shell=True, cwd=folder, env=environment, capture_output=True, check=False
        )
        assert done.returncode not in (126, 127), done.stderr
        return done.returncode

    return run
