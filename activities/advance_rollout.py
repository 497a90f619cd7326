"""A rollout's main step makes one decision, stores it, and carries its actions out."""

import time
from contextlib import suppress
from functools import partial

from pydantic import ValidationError

from activities.members.contents import mark_of
from activities.outbound.outbox import hand_over
from activities.read.revision import stored_or_recovered
from activities.report.subjects import AnyRolled, load_rolled
from activities.runtime.concurrency import each
from activities.runtime.contracts.rollouts import AdvanceRequest, RolloutView
from activities.runtime.contracts.workflow_ids import rollout_workflow_id
from activities.runtime.failure import SubjectGone, failing_as
from activities.runtime.toolbox import Toolbox
from activities.store.ledger import LedgerStore
from activities.store.revision_copies import new_key
from activities.store.revisions import (
    discard_contents,
    discard_stray_copies,
    keep_copies,
    save_content,
)
from crds.base import Json
from crds.conditions import Reason
from crds.names import SET_KIND, SET_TURN_ANNOTATION, TEMPLATE_KIND, TURN_ANNOTATION
from crds.refs import ObjectRef
from crds.rollout import (
    Rollout,
    RolloutStatus,
    content_digest,
    content_in,
    edition_of,
    parameters_in,
    revision_key_of,
)
from crds.template import TemplateSpec
from kube.errors import Conflict, NotFound, Rejected
from objects.freezing import freezes, sync_mode_of
from objects.ownership import annotations_of
from rollouts.actions import Action, AskForReport, Measure, Tell, Try
from rollouts.decide import decide
from rollouts.ledger import Ledger, Step
from rollouts.report import Report
from rollouts.settings import Content, Settings

_SECONDS_AFTER_A_REFUSAL = 5
_TOO_LARGE = "the report on its instances is larger than Temporal takes. Split the fleet."


async def advance_rollout(tools: Toolbox, request: AdvanceRequest) -> RolloutView:
    with suppress(SubjectGone):
        record = await load_rolled(tools.kube, request.subject, request.kind)
        if "rollout" not in record.raw["spec"]:
            return RolloutView(is_over=True)
        if not request.report:
            await record.report_on_rollout(
                f"The rollout can't go on: {_TOO_LARGE}", is_stalled=True
            )
            return RolloutView()
        try:
            return await _advance(tools, record, request)
        except Rejected as error:
            await record.report_on_rollout(f"The rollout can't go on: {error}")
            return RolloutView(ask_in=_SECONDS_AFTER_A_REFUSAL)
    return RolloutView(is_over=True)


async def _advance(tools: Toolbox, record: AnyRolled, request: AdvanceRequest) -> RolloutView:
    store, report = LedgerStore(tools, record.subject), Report.unpack(request.report)
    before = stored_or_recovered(stored := await store.load(), record.raw, report.members)
    ledger, actions = decide(before, _settings(record.raw, before), report, request.event)
    if ledger is before:
        return RolloutView(ask_in=0)

    # Each write rests on the one before it: an instance that is told of its turn finds that in the
    # ledger, the ledger's revisions have their content, and the status lists those that `undo` has.
    status = ledger.status()
    ledger.revision_key = ledger.revision_key or revision_key_of(record.raw) or new_key()
    has_new_records = stored is None or not _is_shown(status, record)
    if has_new_records:
        await _save_contents(tools, record, before, ledger)
    await store.save(ledger)
    if has_new_records:
        await keep_copies(tools, record.subject, record.kind, ledger)
    if not revision_key_of(record.raw):
        await discard_stray_copies(tools, record.subject, ledger)
    status.workflow_id = rollout_workflow_id(record.subject)
    await record.write_rollout(status, ledger.revision_key)
    annotation = SET_TURN_ANNOTATION if record.kind == SET_KIND else TURN_ANNOTATION
    await each(
        [a for a in actions if isinstance(a, Tell)], partial(_tell, tools, report, annotation)
    )
    await discard_contents(tools, record.subject, [*before.revisions], ledger, ledger.revision_key)
    if ledger.notices:
        await hand_over(record.kind, record.subject, ledger)
        await store.save(ledger)
    return _view(ledger, status, actions)


def _settings(template: Json, ledger: Ledger) -> Settings:
    with failing_as(Reason.VALIDATION_FAILED, "spec.rollout"):
        rollout = Rollout.model_validate(template["spec"]["rollout"])
    is_set = template["kind"] == SET_KIND
    describe = _described_for_set if is_set else _described
    return Settings(
        rollout,
        describe(content_in(template["spec"])),
        template["metadata"]["generation"],
        edition_of(template),
        annotations_of(template),
        not is_set and freezes(sync_mode_of(template)),
        describe(ledger.baseline) if ledger.baseline else None,
        "set" if is_set else TEMPLATE_KIND,
        time.time(),
    )


def _described(content: Json) -> Content:
    mark = ""
    with suppress(ValidationError):  # Then no instance runs it, and its preflight says why.
        mark = TemplateSpec.model_validate(content).content_mark
    return Content(content_digest(content), mark, tuple(parameters_in(content)), "helm" in content)


def _described_for_set(content: Json) -> Content:
    digest = content_digest(content)
    return Content(digest, mark_of(digest))


def _is_shown(status: RolloutStatus, record: AnyRolled) -> bool:
    """Tells whether the Template's status has this try already, so that all its records exist."""
    shown = record.status.rollout
    return bool(revision_key_of(record.raw)) and shown is not None and shown.id == status.id


async def _save_contents(tools: Toolbox, record: AnyRolled, before: Ledger, ledger: Ledger) -> None:
    digests = {revision.digest for revision in ledger.revisions}
    for content in (before.baseline, content_in(record.raw["spec"])):
        if content and content_digest(content) in digests:
            await save_content(tools, record.subject, content)


async def _tell(tools: Toolbox, report: Report, annotation: str, tell: Tell) -> None:
    """The value only causes a look into the ledger, so it can do a namesake no harm."""
    member = report.members[tell.key]
    patch = {"metadata": {"annotations": {annotation: tell.turn}}}
    # One that refuses the annotation misses its deadline, and is named then.
    with suppress(NotFound, Conflict, Rejected):
        await tools.kube.merge(ObjectRef.instance(member.namespace, member.name), patch)


def _view(ledger: Ledger, status: RolloutStatus, actions: list[Action]) -> RolloutView:
    waits = [a.seconds for a in actions if isinstance(a, AskForReport)]
    waits += [_SECONDS_AFTER_A_REFUSAL] * bool(ledger.notices)
    return RolloutView(
        is_over=ledger.progress is not None
        and ledger.progress.step == Step.OVER
        and not ledger.notices,
        batch=next((a for a in actions if isinstance(a, Try)), None),
        ask_in=min(waits, default=None),
        phase=status.phase,
        revision=status.revision,
        stable_revision=status.stable_revision,
        stage=status.stage or "",
        message=status.message,
        stages=tuple((stage.name, stage.updated, stage.total) for stage in status.stages),
        failures=tuple((f.instance, f"{f.reason}: {f.message}") for f in status.failures),
        measure=next((a for a in actions if isinstance(a, Measure)), None),
        metrics=tuple(each.summary for each in status.analysis or ()),
    )
