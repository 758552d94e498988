"""The manual's examples run, page by page, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT, needs

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
OUTSIDE_TOOL = re.compile(r"(?<![\w-])((?:opt|llc|lli|clang)-\d+|spirv-(?:val|as|dis))\b")
RUNNERS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}


def pages_with_examples():
    for page in PAGES:
        found = [each for each in FENCE.findall(page.read_text()) if each[0] in RUNNERS]
        tools = sorted({tool for _, code in found for tool in OUTSIDE_TOOL.findall(code)})
        if found:
            yield pytest.param(found, id=page.name, marks=needs(*tools))


@pytest.mark.parametrize("examples", list(pages_with_examples()))
def test_examples_run_in_order_in_an_empty_folder(examples, tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for language, code in examples:
        result = subprocess.run(
            [*RUNNERS[language], code],
            cwd=tmp_path,
            env=os.environ | {"PATH": path},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        assert result.returncode == 0, f"{code}\n{result.stdout}\n{result.stderr}"


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = FENCE.sub("", page.read_text())
    for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', text):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_worked_operation_is_in_the_source_as_shown():
    page = (ROOT / "docs" / "architecture.md").read_text()
    rows = re.findall(r"^\| `(\S+\.py)` \| `(.*FLE.*)` \|$", page, re.MULTILINE)
    mentions = {
        p for p in (ROOT / "compiler").rglob("*.py") if re.search(r"\bFLE\b", p.read_text())
    }
    assert mentions == {ROOT / "compiler" / name for name, _ in rows}
    assert all(line in (ROOT / "compiler" / name).read_text() for name, line in rows)
