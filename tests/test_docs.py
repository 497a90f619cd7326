"""The manual keeps up with the product."""

import re
import tomllib
from pathlib import Path

import pytest
import yaml

from crds import names
from crds.conditions import ConditionType, Reason
from crds.definitions import definitions
from crds.rollout import Phase
from references.cli import all_commands
from references.pages import pages
from tests.support.pages import blocks

ROOT = Path(__file__).parents[1]
PAGES = [
    *sorted(ROOT.glob("*.md")),
    ROOT / "examples" / "README.md",
    *sorted(ROOT.glob("docs/**/*.md")),
]
GUIDES = sorted(ROOT.glob("docs/guides/*.md"))


def field_names(schema):
    for name, child in schema.get("properties", {}).items():
        yield name
        yield from field_names(child.get("items", child))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_references_are_current():
    for path, text in pages().items():
        assert path.read_text() == text, "run `make docs`"


def test_the_reference_has_every_command():
    explained = re.findall(r"^\*\*`([a-z -]*[a-z])", (ROOT / "docs" / "cli.md").read_text(), re.M)
    assert sorted(explained) == sorted(all_commands())


def test_the_reference_has_every_key_of_ours():
    page = (ROOT / "docs" / "api.md").read_text()
    sorts = ("_ANNOTATION", "_LABEL", "_FINALIZER")
    keys = {key for name, key in vars(names).items() if name.endswith(sorts)}
    missing = {key for key in keys if f"- `{key}`" not in page}
    assert missing == {names.HELM_HOOK_ANNOTATION}, "give it a docstring in crds/names.py"


def test_the_conditions_list_no_reason_that_does_not_exist():
    page = (ROOT / "docs" / "api.md").read_text()
    rows = re.findall(r"^\| `\w+` \| (?:True|False) with .*", page, re.M)
    named = set(re.findall(r"`([A-Z]\w+)`", "".join(rows)))
    assert named - {*ConditionType, *Reason} == {Phase.COMPLETE}


def test_the_reference_names_every_field_condition_and_reason():
    quoted = " ".join(re.findall(r"`([^`\n]+)`", (ROOT / "docs" / "api.md").read_text()))
    schemas = [each["spec"]["versions"][0]["schema"]["openAPIV3Schema"] for each in definitions()]
    wanted = {*ConditionType, *Reason, *(name for each in schemas for name in field_names(each))}
    assert wanted - set(re.findall(r"\w+", quoted)) == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_no_guide_is_left_out():
    tested = "".join(path.read_text() for path in ROOT.glob("tests/**/test_guide*.py"))
    named = set(re.findall(r'(?:"|guides/)([\w-]+)(?:"|\.md)', tested))
    assert [page.name for page in GUIDES if page.stem not in named] == []


@pytest.mark.parametrize(
    "page", [*GUIDES, ROOT / "docs/testing.md", ROOT / "docs/self-service.md"], ids=lambda p: p.stem
)
def test_a_guide_shows_the_result_of_each_step(page):
    """`follow` compares each such result with what the step prints."""
    languages = [language for language, _ in blocks(page)]
    assert languages == ["sh", "text"] * max(len(languages) // 2, 1)


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    paths = [str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md")]
    assert [path for path in paths if path not in readme] == []


def test_the_chart_and_the_manual_have_the_version_of_the_package():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    chart = yaml.safe_load((ROOT / "deploy" / "chart" / "Chart.yaml").read_text())
    manual = "".join(page.read_text() for page in PAGES)
    in_names = re.findall(r"template[-_]operator[:-](\d+\.\d+\.\d+)", manual)

    assert {chart["version"], chart["appVersion"], *in_names} == {version}, "run `make version`"
    assert f"\n## {version}\n" in (ROOT / "CHANGELOG.md").read_text()
