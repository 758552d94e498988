"""Runs each `.cfg` file under `files/`. A line `# ---` starts another module, and comments say:

# run: COMMAND         `cfgcut COMMAND FILE`; a module with none has that of the one before
# check: PATTERN       a regular expression, found in the output after the one before it
# not: PATTERN         found nowhere in the output
# error: COLUMN: CAUSE on a line of the module: that is refused, with this place and cause
"""

import re
import shlex

import pytest
from typer.testing import CliRunner

from cfgcut.base.errors import UserError
from cfgcut.cli.main import app
from support import ROOT

DIRECTIVE = re.compile(r"# (\w+): (.*)")


def cases():
    for path in sorted((ROOT / "tests" / "files").glob("*.cfg")):
        command, line = None, 1
        for text in path.read_text().split("# ---\n"):
            command = dict(DIRECTIVE.findall(text)).get("run", command)
            yield pytest.param(command, text, id=f"{path.name}:{line}")
            line += text.count("\n") + 1


@pytest.mark.parametrize(("command", "text"), list(cases()))
def test_file(command, text, tmp_path):
    (path := tmp_path / "m.cfg").write_text(text)
    result = CliRunner().invoke(app, [*shlex.split(command), str(path)])
    lines = enumerate(text.splitlines(), 1)
    wanted = [(n, *found) for n, line in lines for found in DIRECTIVE.findall(line)]
    kinds = {kind for _, kind, _ in wanted}
    assert kinds - {"run"} and kinds <= {"run", "check", "not", "error"}
    if "error" not in kinds:
        assert result.exit_code == 0, result.exception
    position = 0
    for number, kind, pattern in wanted:
        if kind == "error":
            column, _, cause = pattern.partition(": ")
            assert isinstance(result.exception, UserError)
            assert re.match(rf".*m\.cfg:{number}:{column}: .*{cause}", str(result.exception))
        elif kind == "not":
            assert not re.search(pattern, result.stdout, re.M)
        elif kind == "check":
            found = re.compile(pattern, re.M).search(result.stdout, position)
            assert found, f"no {pattern} in:\n{result.stdout[position:]}"
            position = found.end()
