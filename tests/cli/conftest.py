import shutil
from pathlib import Path

import pytest

from support import SAMPLES


@pytest.fixture
def samples(tmp_path, monkeypatch):
    """Works in a copy of the samples, and gives a way to add a script."""
    shutil.copytree(SAMPLES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def script(name, body):
        Path(name).write_text(f"#!/bin/sh\n{body}\n")
        Path(name).chmod(0o755)
        return str(Path(name).absolute())

    return script
