"""The manual keeps up with the product."""

import re
from pathlib import Path

import pytest

from crds.conditions import ConditionType, Reason
from crds.definitions import definitions

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "examples" / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def field_names(schema):
    for name, child in schema.get("properties", {}).items():
        yield name
        yield from field_names(child.get("items", child))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_reference_names_every_field_condition_and_reason():
    quoted = " ".join(re.findall(r"`([^`]+)`", (ROOT / "docs" / "api.md").read_text()))
    schemas = [each["spec"]["versions"][0]["schema"]["openAPIV3Schema"] for each in definitions()]
    wanted = {*ConditionType, *Reason, *(name for each in schemas for name in field_names(each))}
    assert wanted - set(re.findall(r"\w+", quoted)) == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    pages = [str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md")]
    assert [page for page in pages if page not in readme] == []
