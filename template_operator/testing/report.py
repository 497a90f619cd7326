"""Reports the results, for people and as JUnit XML."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from template_operator.terminal import counted, printable
from template_operator.testing.running import Result


def lines_of(result: Result) -> Iterator[str]:
    yield f"{'FAIL' if result.problems else 'ok  '} {result.file}: {result.name}"
    yield from (f"     {line}" for line in _details(result))


def total(results: Sequence[Result]) -> str:
    failed = sum(bool(each.problems) for each in results)
    return f"{counted(len(results), 'case')}: {len(results) - failed} passed, {failed} failed."


def junit(results: Sequence[Result]) -> bytes:
    """XML can't hold control characters, so they are spelled out as for a terminal."""
    root = Element("testsuites", _counts(results))
    for file, group in groupby(results, lambda result: printable(result.file)):
        cases = list(group)
        suite = SubElement(root, "testsuite", _counts(cases), name=file)
        for result in cases:
            name, seconds = printable(result.name), f"{result.seconds:.3f}"
            case = SubElement(suite, "testcase", classname=file, name=name, time=seconds)
            if details := list(map(printable, _details(result))):
                SubElement(case, "failure", message=details[0]).text = "\n".join(details)
    indent(root)
    return bytes(tostring(root, "utf-8", xml_declaration=True))


def _counts(results: Sequence[Result]) -> dict[str, str]:
    return {
        "tests": str(len(results)),
        "failures": str(sum(bool(each.problems) for each in results)),
        "time": f"{sum(each.seconds for each in results):.3f}",
    }


def _details(result: Result) -> Iterator[str]:
    for first, *rest in result.problems:
        yield first
        yield from (f"  {line}" for line in rest)
