"""Exports a fixture as one pytest file, which holds its module and imports nothing of cfgcut."""

import textwrap
from pathlib import Path

from ..fixture import Fixture
from ..paths import for_test
from ..record import file_name
from .finding import finder_source
from .script import (
    Exported,
    as_text,
    check_arguments,
    description,
    digest_of,
    identifier,
    script_of,
)

_WITH_TARGET = '''\
{start}
FILES = {{
{files}}}
ARGUMENTS = {arguments!r}


def test_{name}(tmp_path):
    """CFGCUT_FLAGS adds flags, such as `--tool build/bin/opt` or `--fault F`."""
    for name, data in FILES.items():
        (tmp_path / name).write_bytes(data)
    cfgcut = shutil.which("cfgcut", path=sysconfig.get_path("scripts")) or "cfgcut"
    verb, module, *flags = ARGUMENTS
{filling}    flags += shlex.split(os.environ.get("CFGCUT_FLAGS", ""))
    result = subprocess.run(
        [cfgcut, verb, str(tmp_path / module), *flags], capture_output=True, errors="replace"
    )
    assert result.returncode == 0, result.stdout + result.stderr
'''

_WITH_SCRIPT = """\
{start}
FILES = {{
{files}}}
COMMAND = {command!r}


def test_{name}(tmp_path):
    for name, data in FILES.items():
        (tmp_path / name).write_bytes(data)
{run}    assert result.returncode == 0, result.stdout + result.stderr
"""
_RUN = """\
    result = subprocess.run(
        {command}, shell=True, cwd=tmp_path, capture_output=True, errors="replace", timeout=600
    )
"""
_IN_CHECKOUT = "    with in_checkout(COMMAND, checkout_of(Path(__file__).parent)) as command:\n"
_FILLING = """\
    checkout = checkout_of(Path(__file__).parent)
    flags = [flag.replace(CHECKOUT, str(checkout)) for flag in flags]
"""


def as_pytest(fixture: Fixture, name: str, folder: Path | None = None) -> Exported:
    """Returns a test that runs `cfgcut check`, or if the fixture has no target, its own script."""
    fixture, name = for_test(fixture), identifier(name)
    finder = finder_source(fixture, folder) if fixture.checkout else ""
    if fixture.target:
        arguments = check_arguments(fixture)
        files = _entry(file_name("module", fixture.module), fixture.module.data)
        filling = _FILLING if finder else ""
        body = _WITH_TARGET.format(
            start=_start(["os", "shlex", "shutil", "subprocess", "sysconfig"], finder),
            files=files,
            arguments=arguments,
            name=name,
            filling=filling,
        )
        command = " ".join(["cfgcut", *arguments])
    else:
        script = script_of(fixture)
        files = "".join(_entry(*file) for file in script.files.items())
        run = _RUN.format(command="COMMAND")
        if finder:
            run = _IN_CHECKOUT + textwrap.indent(_RUN.format(command="command"), "    ")
        body = _WITH_SCRIPT.format(
            start=_start(["subprocess"], finder),
            files=files,
            command=script.command,
            name=name,
            run=run,
        )
        command = script.shown
    # The description starts on line 3, since Python would obey a `coding:` in the first two.
    lines = ["A control-flow regression test.", "", *description(fixture)]
    comments = "".join(f"# {line}".rstrip() + "\n" for line in lines)
    return Exported(
        f"test_{name}.py", f"{comments}\n{body}", digest_of(fixture, folder), "#", command
    )


def _start(modules: list[str], finder: str) -> str:
    """Returns the test's imports, joined with those of the `finder`, and then the rest of that."""
    own, _, rest = finder.partition("\n\n")
    lines = {*(f"import {module}" for module in modules), *own.splitlines()}
    imports = "\n".join(sorted(lines, key=lambda line: (line.startswith("from"), line)))
    return f"{imports}\n\n{rest}\n" if finder else f"{imports}\n"


def _entry(name: str, data: bytes) -> str:
    """Returns one file as an item of the test's `FILES`, in hexadecimal unless it is text."""
    text = as_text(data)
    if text is not None:
        escaped = text.replace("\\", "\\\\").replace('"""', '""\\"')
        return f'    {name!r}: """\\\n{escaped}""".encode(),\n'
    rows = "".join(f'        "{row}"\n' for row in textwrap.wrap(data.hex(), 80) or [""])
    return f"    {name!r}: bytes.fromhex(\n{rows}    ),\n"
