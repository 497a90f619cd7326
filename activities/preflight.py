"""The preflight step deals the instances out to stages, and dry-runs the revision for each.

It writes no instance's object.
"""

import asyncio
from collections.abc import Iterator
from contextlib import aclosing

from activities.read.dependencies import unmet_dependency
from activities.read.revision import staged_template
from activities.report.template import TemplateRecord
from activities.rollout.context import RolloutContext, run_step
from activities.rollout.dry_run import Forecast, dry_run
from activities.rollout.member import MESSAGE_LIMIT, Member
from activities.rollout.stages import Candidate, deal
from activities.runtime.concurrency import each
from activities.runtime.contracts import RolloutView, Task
from activities.runtime.failure import Failure, UnlessItFails
from activities.runtime.toolbox import Toolbox
from activities.store.instance import Instance
from activities.store.ledger import key_of
from crds.base import Json, at_most
from crds.names import ABORT_ANNOTATION, API_VERSION, INSTANCE_KIND
from crds.refs import ObjectRef, Subject, template_ref_of
from crds.rollout import FAILURES_LISTED, InstanceFailure, Phase, PreflightSummary
from crds.template import Template
from kube.client import Selection
from objects.ownership import labels_of
from rendering.masking import plain_text
from rendering.selectors import namespace_permitted

_AT_ONCE = 4


async def preflight(tools: Toolbox, template: Subject) -> RolloutView:
    return await run_step(tools, template, Task.PREFLIGHT, _preflight)


async def _preflight(context: RolloutContext) -> None:
    await context.commit()  # The last rollout may have left an instance astray.
    trial = _Trial(context)
    trying = asyncio.create_task(trial.run())
    try:
        while not trying.done():
            if context.is_outdated:
                return
            if context.course.is_asked(ABORT_ANNOTATION):
                context.course.roll_back("It was aborted.")
                await context.commit()
                return
            news = asyncio.create_task(context.wait_for_news())
            try:
                await asyncio.wait([trying, news], return_when=asyncio.FIRST_COMPLETED)
            finally:  # This also runs if the step is cancelled, which a wait does not pass on.
                has_news = not news.cancel()
            if has_news:
                news.result()
        trying.result()
    except Failure as failure:
        if failure.outage:
            raise
        trial.refusal = f"The revision can't be used: {failure.message}"
    finally:
        trying.cancel()
    if not context.is_outdated:
        trial.conclude()
        await context.commit()


async def _lacks_dependency(tools: Toolbox, instance: Instance) -> bool:
    """Such an instance would not render the revision now, so its dry run says nothing of it."""
    with UnlessItFails():
        return await unmet_dependency(tools, instance) is not None
    return True


class _Trial:
    def __init__(self, context: RolloutContext) -> None:
        self.refusal = ""
        self._context = context
        self._progress = context.progress
        self._rollout = context.rollout
        self._summary = PreflightSummary()
        self._reachable: list[Json] = []
        self._failures: list[InstanceFailure] = []
        self._shared_crds: set[str] = set()
        self._budget = 0

    async def run(self) -> None:
        """Raises Failure."""
        context, raw = self._context, self._context.record.raw
        new = await staged_template(context.tools, raw, context.ledger, self._progress.revision)
        await self._deal(new)
        # Even without a preflight, one instance tells whether a shared CRD would change.
        few = 1 if new.spec.helm else 0
        tried = self._reachable if self._rollout.preflight else self._reachable[:few]
        await each(tried, lambda raw: self._try(Instance(raw), new), _AT_ONCE)

    def conclude(self) -> None:
        progress, status, course = self._progress, self._progress.status, self._context.course
        if self._rollout.preflight:
            status.preflight = self._summary
        if self._rollout.preflight and len(self._failures) > self._budget:
            status.failed, status.failures = len(self._failures), self._failures[:FAILURES_LISTED]
            first = self._failures[0]
            self.refusal = (
                f"Revision {progress.revision} would fail for {len(self._failures)} of the"
                f" {self._summary.instances} instances tried, first for {first.instance}:"
                f" {first.message.rstrip('.')}."
            )
        if self.refusal:
            return course.refuse(Phase.REJECTED, self.refusal)
        if not self._reachable:
            status.skipped = status.total
            return course.make_stable()
        progress.warnings = list(self._warnings())
        return course.begin_stages()

    async def _deal(self, template: Template) -> None:
        kube, ref = self._context.tools.kube, ObjectRef.of(self._context.record.raw)
        listed = await kube.list(Selection("v1", "Namespace", metadata_only=True))
        namespaces = {obj["metadata"]["name"]: labels_of(obj) for obj in listed}
        freezes = self._context.freezes
        candidates: list[Candidate] = []
        async with aclosing(kube.pages(Selection(API_VERSION, INSTANCE_KIND))) as pages:
            async for page in pages:
                for instance in (raw for raw in page["items"] if template_ref_of(raw) == ref):
                    member = Member.of(instance)
                    labels = namespaces.get(member.subject.namespace, {})
                    if namespace_permitted(template, member.subject.namespace, labels):
                        candidates.append((member, labels_of(instance), labels))
                        instance["metadata"].pop("managedFields", None)
                        self._reachable += [instance] * member.is_reachable(freezes=freezes)
        self._progress.stages = deal(self._rollout, candidates, freezes=freezes)
        self._progress.status.total = len(candidates)
        self._budget = at_most(self._rollout.max_failures, len(candidates))

    async def _try(self, instance: Instance, new: Template) -> None:
        is_settled = len(self._failures) > max(self._budget, FAILURES_LISTED - 1)
        if is_settled or await _lacks_dependency(self._context.tools, instance):
            return
        forecast = await dry_run(self._context.tools, instance, new)
        if (failure := forecast.failure) is None:
            self._count(key_of(instance.subject.uid), forecast)
        elif await self._fails_on_stable(instance, failure):
            self._summary.failing_already += 1
        else:
            name, message = str(instance.subject), plain_text(failure.message, MESSAGE_LIMIT)
            self._failures.append(
                InstanceFailure(instance=name, reason=failure.reason, message=message)
            )
        self._summary.instances += 1

    async def _fails_on_stable(self, instance: Instance, failure: Failure) -> bool:
        context = self._context
        # If the outage is the API server's, this raises and the step starts again.
        if failure.outage:
            await TemplateRecord.load(context.tools.kube, context.record.subject)
        if instance.status.phase == "Ready" and not failure.outage:
            return False
        stable = await staged_template(context.tools, context.record.raw, context.ledger, None)
        return (await dry_run(context.tools, instance, stable)).failure is not None

    def _count(self, key: str, forecast: Forecast) -> None:
        self._summary.created += forecast.created
        self._summary.changed += forecast.changed
        self._summary.deleted += forecast.deleted
        self._shared_crds.update(forecast.shared_crds)
        if forecast.large_prune:
            self._progress.large_prunes[key] = forecast.large_prune

    def _warnings(self) -> Iterator[str]:
        if self._shared_crds:
            some = ", ".join(sorted(self._shared_crds)[:FAILURES_LISTED])
            yield f"The first instance changes CRDs that all share: {some}."
        if count := len(self._progress.large_prunes):
            yield (
                f"More objects would go than the prune limit allows, in {count} of the instances"
                f" ({self._summary.deleted} in all)."
            )
