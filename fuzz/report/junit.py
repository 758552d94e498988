"""JUnit XML: a suite for each target, in which a new finding fails and a known one is skipped.

A finding's test is named by its kind and signature, so CI can follow it from night to night.
"""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ...targets.target import TargetSpec
from ...targets.triage.commands import check_command
from ..campaign.summary import Finding, Summary, Tally

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def junit_xml(summary: Summary) -> bytes:
    root = Element("testsuites", name="cfgcut", time=f"{summary.seconds:.1f}")
    for spec, tally in zip(summary.settings.specs(), summary.targets, strict=True):
        findings = [finding for finding in summary.findings if finding.target == spec.name]
        root.append(_suite(spec, tally, findings))
    for key in ("tests", "failures", "skipped", "errors"):
        root.set(key, str(sum(int(suite.attrib[key]) for suite in root)))
    indent(root)
    text = _NOT_XML.sub("\ufffd", tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'.encode()


def _suite(spec: TargetSpec, tally: Tally, findings: list[Finding]) -> Element:
    name = Path(spec.name).name
    known = sum(finding.known is not None for finding in findings)
    suite = Element("testsuite", name=name, tests=str(1 + len(findings)), errors="0")
    suite.attrib.update(failures=str(len(findings) - known), skipped=str(known))
    properties = SubElement(suite, "properties")
    for key in ("version", "cases", "invalid", "flaky"):
        SubElement(properties, "property", name=key, value=str(getattr(tally, key)))
    SubElement(suite, "testcase", classname=f"cfgcut.{name}", name="search")
    for finding in findings:
        title = f"{finding.kind}: {finding.signature}"
        case = SubElement(suite, "testcase", classname=f"cfgcut.{name}", name=title)
        if finding.known is not None:
            SubElement(case, "skipped", message=f"known and open: {finding.known}")
            continue
        SubElement(case, "failure", type=finding.kind, message=finding.signature).text = (
            f"Cases: {finding.count:,}. Blocks in the smallest: {finding.blocks}.\n"
            f"{check_command(spec, str(finding.module))}\n\n{finding.detail}"
        )
    return suite
