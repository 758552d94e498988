"""JUnit XML: a suite for each target, in which a new cause fails and a known one is skipped.

A test is named by its kind and signature, so CI can follow it from night to night. Causes that
share those are told apart by their evidence. A finding that is not yet reduced is a test too. The
test `search` is an error if trouble stopped the run, or if it tested next to nothing.
"""

import re
from collections import Counter
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ...targets.target import TargetSpec
from ...targets.triage.commands import check_command
from ..campaign.causes import Cause
from ..campaign.findings import Finding
from ..campaign.summary import Summary, TargetTotals
from .wording import unexamined

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def junit_xml(summary: Summary) -> bytes:
    root = Element("testsuites", name="cfgcut", time=f"{summary.seconds:.1f}")
    for spec, totals in zip(summary.settings.specs(), summary.targets, strict=True):
        root.append(_suite(spec, totals, summary))
    for key in ("tests", "failures", "errors"):  # the xUnit schema has no `skipped` here
        root.set(key, str(sum(int(suite.attrib[key]) for suite in root)))
    indent(root)
    text = _NOT_XML.sub("\ufffd", tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'.encode()


def _suite(spec: TargetSpec, totals: TargetTotals, summary: Summary) -> Element:
    """Returns the test suite of one target."""
    name = Path(spec.name).name
    suite = Element("testsuite", name=name)
    facts = {key: getattr(totals, key) for key in ("version", "cases", "invalid", "flaky")}
    facts["unexamined"] = sum(f.unexamined for f in summary.findings if f.target == spec.name)
    facts["checked"] = ", ".join(totals.checked)
    properties = SubElement(suite, "properties")
    for key, value in facts.items():
        SubElement(properties, "property", name=key, value=str(value))

    search = SubElement(suite, "testcase", classname=f"cfgcut.{name}", name="search")
    if trouble := summary.stopped_by or totals.trouble:
        error = SubElement(search, "error", type="trouble", message=trouble.partition("\n")[0])
        error.text = trouble

    rows = [(finding, cause) for finding, cause in summary.entries if finding.target == spec.name]
    uses = Counter((finding.kind, finding.signature) for finding, _ in rows)
    for finding, cause in rows:
        title = f"{finding.kind}: {finding.signature}"
        is_shared = uses[finding.kind, finding.signature] > 1
        if is_shared:
            title += f" ({'; '.join(cause.evidence.lines()) if cause else 'not examined'})"
        case = SubElement(suite, "testcase", classname=f"cfgcut.{name}", name=title)
        if cause and cause.known:
            SubElement(case, "skipped", message=f"known and open: {cause.fixture}")
            continue
        failure = SubElement(case, "failure", type=finding.kind, message=finding.signature)
        lines = _about(spec, finding, cause, summary.folder)
        failure.text = "\n".join(lines if is_shared else [*lines, "", finding.detail])

    suite.set("tests", str(1 + len(rows)))
    for key, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(key, str(len(suite.findall(f"testcase/{tag}"))))
    return suite


def _about(spec: TargetSpec, finding: Finding, cause: Cause | None, folder: Path) -> list[str]:
    """Returns the lines of a failed test: its size, its evidence and the command that shows it."""
    if cause is None and not finding.is_new:
        return [unexamined(finding, folder)]
    whole, smallest = cause or finding, cause.shapes[0] if cause else finding
    return [
        f"Cases: {whole.count:,}. Blocks in the smallest: {whole.blocks}.",
        *(cause.lines() if cause else ["Not yet reduced."]),
        check_command(spec, str(smallest.module), smallest.limits),
    ]
