"""`rollout history` and `undo`."""

import difflib
import json
from collections.abc import Iterator

from activities.store.revision_copies import RevisionCopies
from crds.base import Json
from crds.refs import subject_of
from crds.rollout import (
    Phase,
    RevisionStatus,
    RolloutStatus,
    content_digest,
    content_in,
    revision_key_of,
)
from kube.client import Client
from objects.fields import patch_between
from rendering import yaml
from template_operator import terminal
from template_operator.errors import CommandError
from template_operator.inspection.edits import CLI_MANAGER
from template_operator.inspection.instances import Scope
from template_operator.rollouts.subjects import label_of, read_current, subject_ref


async def show_history(scope: Scope, argument: str, number: int | None) -> None:
    async with scope.connect() as (kube, namespace):
        template, status = await read_current(kube, subject_ref(namespace, argument))
        if number is None:
            rows = [_row(each, status) for each in status.history]
            header = "REVISION", "CREATED", "RESULT", "", "DIGEST", "CHANGE-CAUSE"
            return terminal.show(terminal.table([header, *rows]))
        revision = _revision(status, number)
        before = [each for each in status.history if each.revision < number][-1:]
        old = [await _content(kube, template, each) for each in before]
        new = await _content(kube, template, revision)
    return terminal.show(
        difflib.unified_diff(
            list(_lines(old[0])) if old else [],
            list(_lines(new)),
            f"revision {before[0].revision}" if before else "nothing",
            f"revision {number}",
            lineterm="",
        )
    )


async def write_back(scope: Scope, argument: str, number: int | None) -> None:
    async with scope.connect() as (kube, namespace):
        ref = subject_ref(namespace, argument)
        template, status = await read_current(kube, ref)
        revision = _revision(status, _previous(status) if number is None else number)
        wanted, present = await _content(kube, template, revision), content_in(template["spec"])
        if wanted == present:
            return terminal.show([f"{label_of(ref)} has revision {revision.revision} already"])
        await kube.merge(ref, {"spec": patch_between(present, wanted)}, manager=CLI_MANAGER)
    return terminal.show([f"{label_of(ref)} has the content of revision {revision.revision}"])


def _row(revision: RevisionStatus, status: RolloutStatus) -> tuple[str, ...]:
    marks = {"stable": status.stable_revision, "in the spec": status.revision}
    note = ", ".join(mark for mark, number in marks.items() if number == revision.revision)
    about = revision.digest, revision.change_cause or ""
    return str(revision.revision), revision.created_at, revision.result, note, *about


def _previous(status: RolloutStatus) -> int:
    completed = [each.revision for each in status.history if each.result == Phase.COMPLETE]
    if earlier := [number for number in completed if number < status.revision]:
        return earlier[-1]
    raise CommandError(f"no revision before {status.revision} has completed and is kept")


def _revision(status: RolloutStatus, number: int) -> RevisionStatus:
    if found := next((each for each in status.history if each.revision == number), None):
        return found
    kept = ", ".join(str(each.revision) for each in status.history)
    raise CommandError(f"there is no revision {number}; those that are kept are {kept}")


async def _content(kube: Client, template: Json, revision: RevisionStatus) -> Json:
    if content_digest(present := content_in(template["spec"])) == revision.digest:
        return present
    copies = RevisionCopies(kube, subject_of(template), revision_key_of(template))
    if (content := await copies.read(revision.digest)) is None:
        raise CommandError(
            f"the ControllerRevision with the content of revision {revision.revision} is missing"
            " or has been altered; check that the operator may create such objects"
        )
    return content


def _lines(value: object, indent: str = "") -> Iterator[str]:
    """As YAML, with each line of a program on a line of its own, whatever it holds."""
    if not isinstance(value, dict):
        yield from (indent + line for line in yaml.dump(value).splitlines())
        return
    for key, child in sorted(value.items()):
        if isinstance(child, str) and "\n" in child:
            yield f"{indent}{key}: |"
            yield from (f"{indent}  {line}" for line in child.splitlines())
        elif child and isinstance(child, dict | list):
            yield f"{indent}{key}:"
            yield from _lines(child, f"{indent}  ")
        else:
            yield f"{indent}{key}: {json.dumps(child)}"
