"""A report as JUnit XML, with one test case for each stop."""

from xml.etree import ElementTree

from harness.system.text import escaped
from harness.testing.report import StopReport


def as_junit(report: StopReport) -> bytes:
    cases: list[tuple[str, list[str]]] = [("uncut", report.problem)]
    for outcome in report.outcomes:
        stop, failure = outcome.stop, outcome.failure
        lines = (
            [failure.cause.title, *report.details(stop, failure, failure.rows)] if failure else []
        )
        cases.append((str(stop), lines))
    name = escaped(report.name)  # XML cannot hold a control character, even as an entity.
    counts = {"tests": str(len(cases)), "failures": str(sum(bool(lines) for _, lines in cases))}
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", counts, name=name, errors="0")
    for title, lines in cases:
        case = ElementTree.SubElement(suite, "testcase", classname=name, name=title)
        if lines:
            failed = ElementTree.SubElement(case, "failure", message=escaped(lines[0]))
            failed.text = "\n".join(map(escaped, lines))
    ElementTree.indent(root)
    written: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return written + b"\n"
