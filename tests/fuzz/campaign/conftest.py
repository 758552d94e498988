from dataclasses import replace
from pathlib import Path

import pytest
from campaign_support import SMALL


@pytest.fixture
def compiler(tmp_path, monkeypatch):
    """Gives the settings for a shell script as the compiler. It reads "$1", and prints."""
    monkeypatch.chdir(tmp_path)

    def settings(script, keys='output = "ll"\nbatch = 8'):
        Path("mycc").write_text(f"{script}\n")
        Path("t.toml").write_text(f'input = "ll"\ncommand = "sh {{here}}/mycc {{input}}"\n{keys}')
        return replace(SMALL, targets=(str(tmp_path / "t.toml"),))

    return settings
