"""A rollout's first step records the Template's content as a revision, if it is a new one."""

from activities.read.revision import ledger_or_substitute
from activities.report.template import TemplateRecord
from activities.rollout.context import RolloutContext, report_refusal
from activities.runtime.contracts import RolloutView
from activities.runtime.failure import SubjectGone
from activities.runtime.toolbox import Toolbox
from activities.store.ledger import Ledger, LedgerStore, Progress
from activities.store.revision_copies import new_key
from activities.store.revisions import (
    discard_contents,
    discard_stray_copies,
    keep_copies,
    save_content,
)
from crds.base import Json
from crds.refs import Subject
from crds.rollout import (
    SUPERSEDED,
    Phase,
    content_digest,
    content_in,
    is_late_abort_asked,
    is_retry_asked,
    revision_key_of,
)
from kube.errors import Rejected


async def begin_rollout(tools: Toolbox, template: Subject) -> RolloutView:
    try:
        record = await TemplateRecord.load(tools.kube, template)
        return await _begin(tools, record) if "rollout" in record.raw["spec"] else RolloutView()
    except SubjectGone:
        return RolloutView()
    except Rejected as error:
        await report_refusal(tools, template, error)
        raise


async def _begin(tools: Toolbox, record: TemplateRecord) -> RolloutView:
    store, template = LedgerStore(tools, record.subject), record.raw
    ledger = ledger_or_substitute(await store.load(), template)
    if not ledger.revision_key:
        # The key is stored before it is used, so that no crash leaves a copy that nobody can open.
        ledger.revision_key = new_key()
        await store.save(ledger)
    if (baseline := ledger.baseline) is not None:
        ledger.adopt_baseline()
        await save_content(tools, record.subject, baseline)
    content, earlier = content_in(template["spec"]), ledger.progress
    ledger.generation = record.generation
    progress = ledger.progress = _progress_for(ledger, template)
    context = RolloutContext(tools, record, store, ledger)
    if progress is not earlier:
        await save_content(tools, record.subject, content)
        if progress.revision == ledger.stable:
            context.course.roll_back("")
    elif is_late_abort_asked(template, progress.id, progress.status.phase):
        context.course.roll_back("It was aborted.")
    dropped = ledger.trim(context.rollout.history_limit)
    # The copies come first, because the status lists their revisions for `undo`.
    await keep_copies(tools, record.subject, ledger)
    if not revision_key_of(template):
        await discard_stray_copies(tools, record.subject, ledger)
    await context.commit()
    await discard_contents(tools, record.subject, [*dropped], ledger, ledger.revision_key)
    return context.view()


def _progress_for(ledger: Ledger, template: Json) -> Progress:
    """Returns the try that is under way or over, unless an edit or a retry calls for another."""
    content, old = content_in(template["spec"]), ledger.progress
    digest = content_digest(content)
    if old and ledger.record(old.revision).digest == digest:
        if not is_retry_asked(template, old.id, old.status.phase):
            return old
        new = Progress.of(old.revision)
        new.unhealthy_before = [key for key in old.unhealthy_before if key in ledger.turns]
        ledger.record(new.revision).result = Phase.PREFLIGHT
    else:
        if old and old.status.is_under_way and old.revision != ledger.stable:
            ledger.record(old.revision).result = SUPERSEDED
        revision = ledger.record(ledger.stable)
        if revision.digest != digest:
            revision = ledger.add(content, ledger.generation, Phase.PREFLIGHT)
        new = Progress.of(revision.revision)
        if old and revision.revision == ledger.stable:
            new.unhealthy_before, new.returning = old.unhealthy_before, old.returning
    new.status.message = "The revision is being tried for each instance."
    return new
