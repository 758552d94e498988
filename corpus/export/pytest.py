"""Exports a fixture as one pytest file, which holds its module and imports nothing of cfgcut."""

import textwrap

from ..fixture import Fixture
from ..record import file_name
from .script import (
    Exported,
    as_text,
    check_arguments,
    description,
    identifier,
    script_of,
)

_WITH_TARGET = '''\
import os
import shlex
import shutil
import subprocess
import sysconfig

FILES = {{
{files}}}
ARGUMENTS = {arguments!r}


def test_{name}(tmp_path):
    """CFGCUT_FLAGS adds flags, such as `--tool build/bin/opt` or `--fault F`."""
    for name, data in FILES.items():
        (tmp_path / name).write_bytes(data)
    cfgcut = shutil.which("cfgcut", path=sysconfig.get_path("scripts")) or "cfgcut"
    verb, module, *flags = ARGUMENTS
    flags += shlex.split(os.environ.get("CFGCUT_FLAGS", ""))
    result = subprocess.run(
        [cfgcut, verb, str(tmp_path / module), *flags], capture_output=True, errors="replace"
    )
    assert result.returncode == 0, result.stdout + result.stderr
'''

_WITH_SCRIPT = """\
import subprocess

FILES = {{
{files}}}
COMMAND = {command!r}


def test_{name}(tmp_path):
    for name, data in FILES.items():
        (tmp_path / name).write_bytes(data)
    result = subprocess.run(
        COMMAND, shell=True, cwd=tmp_path, capture_output=True, errors="replace", timeout=600
    )
    assert result.returncode == 0, result.stdout + result.stderr
"""


def as_pytest(fixture: Fixture, name: str) -> Exported:
    """Returns a test that runs `cfgcut check`, or if the fixture has no target, its own script."""
    name = identifier(name)
    if fixture.target:
        arguments = check_arguments(fixture)
        files = _entry(file_name("module", fixture.module), fixture.module.data)
        body = _WITH_TARGET.format(files=files, arguments=arguments, name=name)
        command = " ".join(["cfgcut", *arguments])
    else:
        script = script_of(fixture)
        files = "".join(_entry(*file) for file in script.files.items())
        body = _WITH_SCRIPT.format(files=files, command=script.command, name=name)
        command = script.shown
    # The description starts on line 3, since Python would obey a `coding:` in the first two.
    lines = ["A control-flow regression test.", "", *description(fixture)]
    comments = "".join(f"# {line}".rstrip() + "\n" for line in lines)
    return Exported(f"test_{name}.py", f"{comments}\n{body}", fixture.identity, "#", command)


def _entry(name: str, data: bytes) -> str:
    """Returns one file as an item of the test's `FILES`, in hexadecimal unless it is text."""
    text = as_text(data)
    if text is not None:
        escaped = text.replace("\\", "\\\\").replace('"""', '""\\"')
        return f'    {name!r}: """\\\n{escaped}""".encode(),\n'
    rows = "".join(f'        "{row}"\n' for row in textwrap.wrap(data.hex(), 80) or [""])
    return f"    {name!r}: bytes.fromhex(\n{rows}    ),\n"
