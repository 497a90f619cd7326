"""Finds the revision that an instance runs, if its Template has a rollout."""

from dataclasses import dataclass

from activities.runtime.failure import Failure, failing_as
from activities.runtime.toolbox import Toolbox
from activities.store.instance import Instance
from activities.store.ledger import Ledger, LedgerStore, key_of, parameters_in
from activities.store.revisions import read_content
from crds.base import Json
from crds.conditions import Reason
from crds.refs import ObjectRef, subject_of
from crds.rollout import (
    Phase,
    RolloutStatus,
    content_digest,
    content_in,
    revision_key_of,
    settings_in,
)
from crds.template import Template
from kube.errors import Forbidden, Unavailable
from objects.fields import at


@dataclass(frozen=True)
class Staging:
    number: int
    stable: int
    completed: frozenset[int]
    """These kept revisions are or were stable."""
    known_parameters: frozenset[str]
    """Some kept revision declares each of these."""
    approved_prune: str = ""
    """An approval of the rollout has let the orphans with this digest go."""

    @property
    def on_trial(self) -> int | None:
        """Gives the number, unless the revision is the stable one."""
        return None if self.number == self.stable else self.number

    def has_left(self, revision: int | None) -> bool:
        """Tells whether the instance is back on the stable revision from one that never was."""
        return not self.on_trial and revision is not None and revision not in self.completed


class StagedTemplate(Template):
    """Combines one revision's content with the settings that the Template has now."""

    staging: Staging


def staging_of(template: Template | None) -> Staging | None:
    return template.staging if isinstance(template, StagedTemplate) else None


def ledger_or_substitute(stored: Ledger | None, template: Json) -> Ledger:
    ledger = stored or _substitute(template)
    ledger.revision_key = ledger.revision_key or revision_key_of(template)
    return ledger


def _substitute(template: Json) -> Ledger:
    if at(template, "status", "rollout", "history"):
        return Ledger.recovered(RolloutStatus.model_validate(template["status"]["rollout"]))
    generation = template["metadata"]["generation"]
    return Ledger(generation=generation, baseline=content_in(template["spec"]))


async def revision_for(tools: Toolbox, template: Json, instance: Instance) -> StagedTemplate:
    """Raises Failure."""
    with failing_as(Reason.REVISION_LOST, "can't read the Template's revisions"):
        try:
            stored = await LedgerStore(tools, subject_of(template)).load()
        except Forbidden as error:  # A guess could undo a rollout, or skip one.
            raise Unavailable(str(error)) from None
    ledger, key = ledger_or_substitute(stored, template), key_of(instance.subject.uid)
    number = ledger.turns.get(key)
    if not tools.namespace:  # `diff` can't read the ledger.
        applied = instance.status.applied_revision
        number = applied if any(each.revision == applied for each in ledger.revisions) else None
    return await staged_template(tools, template, ledger, number, key)


async def staged_template(
    tools: Toolbox, template: Json, ledger: Ledger, number: int | None, key: str = ""
) -> StagedTemplate:
    """Returns that revision, or the stable one, for the instance with `key`. Raises Failure."""
    latest, content = content_in(template["spec"]), ledger.baseline
    ledger.adopt_baseline()
    revision, metadata = ledger.record(number or ledger.stable), template["metadata"]
    if revision.digest == content_digest(latest):
        content = latest
    else:
        metadata = metadata | {"generation": revision.generation}
        with failing_as(Reason.REVISION_LOST, f"can't read revision {revision.revision}"):
            content = content or await read_content(
                tools, subject_of(template), revision.digest, ledger.revision_key
            )
    if content is None:
        raise Failure(
            Reason.REVISION_LOST,
            f"revision {revision.revision} of {ObjectRef.of(template)} is lost; edit the Template"
            " back to it, or remove spec.rollout to give every instance the latest content",
        )
    kept, progress = ledger.revisions, ledger.progress
    is_current = progress is not None and progress.revision == revision.revision
    staging = Staging(
        revision.revision,
        ledger.stable,
        frozenset({ledger.stable, *(r.revision for r in kept if r.result == Phase.COMPLETE)}),
        frozenset(parameters_in(latest)).union(*(each.parameters for each in kept)),
        progress.large_prunes.get(key, "") if progress and is_current else "",
    )
    fields = {"metadata": metadata, "spec": content | settings_in(template["spec"])}
    with failing_as(Reason.TEMPLATE_EXECUTION_FAILED, ObjectRef.of(template)):
        return StagedTemplate.model_validate(template | fields | {"staging": staging})
