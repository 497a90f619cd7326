"""Prints a Helm release as manifests, or moves it over."""

from crds.base import Json
from crds.template import Template
from rendering import yaml
from template_operator import terminal
from template_operator.errors import CommandError
from template_operator.helm_import import moving
from template_operator.helm_import.release import read_release
from template_operator.inspection.instances import Scope
from template_operator.manifest_files import manifests_in
from template_operator.preview import report
from template_operator.preview.run import Assumptions, preview_manifests


async def printed(scope: Scope, name: str, repository: str) -> str:
    async with scope.connect() as (kube, namespace):
        release = await read_release(kube, namespace, name)
    if release.values:
        terminal.tell("note: the Template has the release's values. Move any secret to a Secret.")
    return _text(release.manifests(repository))


async def move(
    scope: Scope, name: str, repository: str, seconds: float | None, *, accepts_changes: bool
) -> None:
    async with scope.connect() as (kube, namespace):
        release = await read_release(kube, namespace, name)
        manifests = release.manifests(repository)
        files = list(manifests_in("<import>", _text(manifests)))
        await moving.require_free_names(kube, manifests)
        previews = await preview_manifests(
            files, scope, Assumptions(None, None, adopt_existing=True)
        )
        fails = any(each.fails for each in previews)
        if fails or moving.changes_more_than_marks(previews):
            terminal.show(report.as_lines(previews))
            if fails:
                raise CommandError("the instance would fail, so nothing was changed")
            if not accepts_changes:
                raise CommandError(
                    "more would change than labels and annotations, so nothing was changed;"
                    " to go on, add --accept-changes"
                )
        count = await moving.offer_for_adoption(kube, release)
        terminal.show([f"{terminal.counted(count, 'object')} marked for adoption"])
        instance = await moving.apply_and_wait(kube, manifests, seconds)
        terminal.show([f"templateinstance/{name} is Ready"])
        await moving.retire_records(kube, release, instance)
        terminal.show([f"{terminal.counted(len(release.records), 'record')} of Helm deleted"])


def _text(manifests: list[Json]) -> str:
    """Raises CommandError if the repository or the chart's version won't do for a Template."""
    text = "---\n".join(map(yaml.dump, manifests))
    next(manifests_in("<import>", text)).parse(Template, "")
    return text
