"""Finds the revision that an instance runs, if its Template has a rollout."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from activities.read.pins import Pin, pin_for
from activities.runtime.failure import Failure, failing_as
from activities.runtime.toolbox import Toolbox
from activities.store.instance import Instance
from activities.store.ledger import LedgerStore
from activities.store.revisions import read_content
from crds.base import Json
from crds.conditions import Reason
from crds.raw import at
from crds.refs import ObjectRef, subject_of
from crds.rollout import (
    RolloutStatus,
    content_digest,
    content_in,
    newest_revision_of,
    parameters_in,
    revision_key_of,
    settings_in,
)
from crds.template import Template
from kube.errors import Forbidden, Unavailable
from objects.freezing import applied_content_of
from rollouts.ledger import NO_REVISION, Ledger
from rollouts.member import Member, key_of


@dataclass(frozen=True)
class Staging:
    number: int
    stable: int
    completed: frozenset[int]
    """These revisions are or were stable."""
    known_parameters: frozenset[str]
    """Some revision has declared each of these."""
    approved_prune: str = ""
    """An approval of the rollout has let the orphans with this digest go."""
    is_granted: bool = True
    """The instance has had a turn, or the revision has been rolled out."""
    stays: bool = False
    """Nothing shows that the instance may have this revision, so it stays as it is."""
    pin: Pin | None = None
    newest: int = 0
    """The rollout is to bring this revision to all instances that are not pinned."""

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


def stored_or_recovered(
    stored: Ledger | None, template: Json, members: Mapping[str, Member]
) -> Ledger:
    if stored:
        return stored
    status = RolloutStatus.model_validate(at(template, "status", "rollout") or {})
    ledger = Ledger.recovered(status, members)
    ledger.revision_key = revision_key_of(template)
    return ledger


async def revision_for(tools: Toolbox, template: Json, instance: Instance) -> StagedTemplate:
    """Raises Failure."""
    with failing_as(Reason.REVISION_LOST, "can't read the Template's revisions"):
        try:
            stored = await LedgerStore(tools, subject_of(template)).peek()
        except Forbidden as error:  # A guess could undo a rollout, or skip one.
            raise Unavailable(str(error)) from None
    key, running = key_of(instance.subject.uid), applied_content_of(instance.raw)
    place = instance.subject.namespace, instance.subject.name
    member = Member(*place, content=running, applied=instance.status.applied_revision)
    ledger = stored_or_recovered(stored, template, {key: member})
    if (pin := pin_for(template, ledger, instance)) and pin.holds:
        staged = await staged_template(tools, template, ledger, number := pin.record.revision)
        # To this instance the revision is the stable one, and no rollout has approved a prune.
        staged.staging = replace(
            staged.staging, stable=number, approved_prune="", pin=pin, newest=0
        )
        return staged
    staged = await staged_template(tools, template, ledger, ledger.turns.get(key), key)
    staged.staging = replace(staged.staging, pin=pin)
    if key in ledger.turns or (ledger.stable != NO_REVISION and not ledger.is_stable_adopted):
        return staged
    mark, generation = staged.spec.content_mark, template["metadata"]["generation"]
    stays = ledger.revision_for(key, running, mark, generation) is None
    staged.staging = replace(staged.staging, is_granted=key in ledger.admitted, stays=stays)
    return staged


async def staged_template(
    tools: Toolbox, template: Json, ledger: Ledger, number: int | None, key: str = ""
) -> StagedTemplate:
    """Returns that revision, or the stable one, for the instance with `key`. Raises Failure.

    While none is stable, the latest content stands in.
    """
    content, metadata = content_in(template["spec"]), template["metadata"]
    stable = ledger.default_revision
    number, progress = number or stable, ledger.progress
    staging = Staging(
        number,
        stable,
        ledger.ever_stable | {stable},
        ledger.known_parameters.union(parameters_in(content)),
        progress.large_prunes.get(key, "") if progress and progress.revision == number else "",
        newest=newest_revision_of(template),
    )
    revision = next((each for each in ledger.revisions if each.revision == number), None)
    if revision and revision.digest != content_digest(content):
        metadata = metadata | {"generation": revision.generation}
        with failing_as(Reason.REVISION_LOST, f"can't read revision {number}"):
            kept = await read_content(
                tools, subject_of(template), revision.digest, ledger.revision_key
            )
        if kept is None:
            raise Failure(
                Reason.REVISION_LOST,
                f"revision {number} of {ObjectRef.of(template)} is lost; edit the Template back to"
                " it, or remove spec.rollout to give every instance the latest content",
            )
        content = kept
    fields = {"metadata": metadata, "spec": content | settings_in(template["spec"])}
    with failing_as(Reason.TEMPLATE_EXECUTION_FAILED, ObjectRef.of(template)):
        return StagedTemplate.model_validate(template | fields | {"staging": staging})
