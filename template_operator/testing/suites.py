"""Finds and reads the test files."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from crds import names
from template_operator.errors import CommandError
from template_operator.manifest_files import (
    TEST_KIND,
    Manifest,
    is_manifest_file,
    read_manifests,
    read_with_tests,
)
from template_operator.offline.bindings import chart_names, templates_in
from template_operator.offline.charts import check_chart_names
from template_operator.offline.render import Assumptions
from template_operator.testing import snapshots
from template_operator.testing.format import Case, CaseInstance, TemplateTest

_SEED = 0
# Either sign is enough, so that a file with one of them misspelt is read, and refused.
_SIGNS = (
    re.compile(rf"""(?im)^[^#\n]*:\s*["']?{TEST_KIND}s?["']?\s*([,}}#]|$)""".encode()),
    re.compile(rb"(?m)^cases:"),
)


@dataclass(frozen=True)
class Suite:
    """One TemplateTest, with the files that it names."""

    manifest: Manifest
    test: TemplateTest
    files: list[Manifest]
    charts: Mapping[str, Path]

    def snapshot_of(self, case: Case) -> Path:
        return snapshots.folder_of(Path(self.manifest.file)) / f"{case.slug}.yaml"

    def assumptions_for(self, case: Case) -> Assumptions:
        return Assumptions(
            namespace=case.instance.namespace if case.instance else "default",
            trusted_namespaces=frozenset(self.test.trusted_namespaces),
            kube_version=self.test.kube_version,
            api_versions=tuple(self.test.api_versions),
            charts=self.charts,
            seed=_SEED,
        )

    def inputs_of(self, index: int) -> tuple[list[Manifest], list[Manifest]]:
        """Returns what a case renders, and what it only reads."""
        case = self.test.cases[index]
        sources = [
            replace(self.manifest, content=obj, within=("cases", index, "objects", number))
            for number, obj in enumerate(case.objects)
        ]
        if case.instance is None:
            return self.files, sources
        templates = [each for each in self.files if each.is_ours(names.TEMPLATE_KIND)]
        others = [each for each in self.files if not each.is_ours(names.TEMPLATE_KIND)]
        content = _instance(case.instance, templates)
        instance = replace(self.manifest, content=content, within=("cases", index, "instance"))
        return [*templates, instance], [*others, *sources]


def _instance(given: CaseInstance, templates: list[Manifest]) -> dict[str, object]:
    home, _, name = given.template.rpartition("/")
    homes = {
        metadata.get("namespace") or given.namespace
        for each in templates
        if isinstance(metadata := each.content.get("metadata"), dict)
        and metadata.get("name") == name
    }
    home = home or (str(homes.pop()) if len(homes) == 1 else given.namespace)
    return {
        "apiVersion": names.API_VERSION,
        "kind": names.INSTANCE_KIND,
        "metadata": {"name": given.name, "namespace": given.namespace, "labels": given.labels},
        "spec": {
            "templateRef": {"name": name}
            | ({"namespace": home} if home != given.namespace else {}),
            "parameters": [
                {"name": key, "value": value} for key, value in given.parameters.items()
            ],
        },
    }


def read_suites(paths: Sequence[Path], charts: Mapping[str, Path]) -> list[Suite]:
    """A folder is searched with its subfolders. Raises CommandError for a bad file or no test."""
    files = dict.fromkeys(file for path in paths for file in _test_files(path))
    suites = [suite for file in files for suite in _suites_in(file, charts)]
    check_chart_names(charts, {name for suite in suites for name in suite.charts})
    taken: set[Path] = set()
    for suite in suites:
        for index, case in enumerate(suite.test.cases):
            if case.snapshot and suite.snapshot_of(case) in taken:
                where = suite.manifest.location(["cases", index, "name"])
                raise CommandError(
                    f"{where}: another case has the snapshot {case.slug}; rename one"
                )
            taken.update([suite.snapshot_of(case)] * case.snapshot)
    return suites


def _test_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if not (found := sorted(filter(_looks_like_a_test, _walk(path)))):
        raise CommandError(f"{path}: no file in this folder holds a {TEST_KIND}")
    return found


def _walk(top: Path) -> Iterator[Path]:
    for folder, subfolders, files in os.walk(top):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        yield from filter(is_manifest_file, (Path(folder, name) for name in files))


def _looks_like_a_test(path: Path) -> bool:
    data = path.read_bytes().replace(b"\0", b"").replace(b"\r", b"\n")  # UTF-16 has the zeros.
    has_kind, has_cases = (sign.search(data) for sign in _SIGNS)
    return bool(has_kind or (has_cases and names.GROUP.encode() in data))


def _suites_in(file: Path, charts: Mapping[str, Path]) -> Iterator[Suite]:
    documents = read_with_tests([str(file)])
    if not (tests := [each for each in documents if each.is_ours(TEST_KIND)]):
        raise CommandError(f"{file}: the file holds no {TEST_KIND} of {names.API_VERSION}")
    for manifest in tests:
        if repeated := manifest.repeated_key():
            raise CommandError(repeated)
        test = manifest.validate(TemplateTest, manifest.content)
        files = read_manifests([os.path.normpath(file.parent / each) for each in test.files])
        own = {name: file.parent / path for name, path in test.charts.items()}
        used = chart_names(templates_in(files, "default"))
        yield Suite(manifest, test, files, own | {n: p for n, p in charts.items() if n in used})
