"""JUnit XML: a suite for each target, in which a new cause fails and a known one is skipped.

A test is named by its kind and signature, so CI can follow it from night to night. Causes that
share those are told apart by their evidence. A finding that is not yet reduced is a test too.
"""

import re
from collections import Counter
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ...targets.target import TargetSpec
from ...targets.triage.commands import check_command
from ..campaign.summary import Summary, Tally

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def junit_xml(summary: Summary) -> bytes:
    root = Element("testsuites", name="cfgcut", time=f"{summary.seconds:.1f}")
    for spec, tally in zip(summary.settings.specs(), summary.targets, strict=True):
        root.append(_suite(spec, tally, summary))
    for key in ("tests", "failures", "skipped", "errors"):
        root.set(key, str(sum(int(suite.attrib[key]) for suite in root)))
    indent(root)
    text = _NOT_XML.sub("\ufffd", tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'.encode()


def _suite(spec: TargetSpec, tally: Tally, summary: Summary) -> Element:
    name = Path(spec.name).name
    rows = [(finding, cause) for finding, cause in summary.entries if finding.target == spec.name]
    known = sum(finding.known is not None for finding, _ in rows)
    suite = Element("testsuite", name=name, tests=str(1 + len(rows)), errors="0")
    suite.attrib.update(failures=str(len(rows) - known), skipped=str(known))
    properties = SubElement(suite, "properties")
    for key in ("version", "cases", "invalid", "flaky"):
        SubElement(properties, "property", name=key, value=str(getattr(tally, key)))
    SubElement(suite, "testcase", classname=f"cfgcut.{name}", name="search")
    uses = Counter((finding.kind, finding.signature) for finding, _ in rows)
    for finding, cause in rows:
        title = f"{finding.kind}: {finding.signature}"
        if cause and uses[finding.kind, finding.signature] > 1:
            title += f" ({'; '.join(cause.evidence.lines())})"
        case = SubElement(suite, "testcase", classname=f"cfgcut.{name}", name=title)
        if finding.known is not None:
            SubElement(case, "skipped", message=f"known and open: {finding.known}")
            continue
        whole, module = cause or finding, cause.shapes[0].module if cause else finding.module
        lines = [
            f"Cases: {whole.count:,}. Blocks in the smallest: {whole.blocks}.",
            *(cause.lines() if cause else ["Not yet reduced."]),
            check_command(spec, str(module)),
            *(["", finding.detail] if uses[finding.kind, finding.signature] == 1 else []),
        ]
        failure = SubElement(case, "failure", type=finding.kind, message=finding.signature)
        failure.text = "\n".join(lines)
    return suite
