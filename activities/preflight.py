"""The preflight step examines some of a rollout's members: their stages, and a dry run for each.

It writes nothing. It leaves members for its next run once it has taken a few seconds.
"""

import time
from contextlib import suppress

from activities.plan.forecast import Forecast, dry_run
from activities.read.dependencies import unmet_dependency
from activities.read.revision import StagedTemplate, staged_template
from activities.report.template import TemplateRecord
from activities.runtime.concurrency import each
from activities.runtime.contracts import PreflightRequest
from activities.runtime.failure import Failure, SubjectGone, Superseded, UnlessItFails
from activities.runtime.toolbox import Toolbox
from activities.store.instance import Instance
from activities.store.ledger import LedgerStore
from crds.refs import ObjectRef, template_ref_of
from crds.rollout import Stage
from kube.errors import Rejected, Unavailable
from objects.freezing import applied_content_of
from objects.ownership import labels_of
from rendering.masking import plain_text
from rendering.selectors import matches, namespace_permitted
from rollouts.actions import Candidate, Try
from rollouts.events import DryRun, Examined, Tried
from rollouts.ledger import Ledger
from rollouts.member import MESSAGE_LIMIT, key_of

_AT_ONCE = 4
_SECONDS = 10


async def preflight(tools: Toolbox, request: PreflightRequest) -> Tried:
    with suppress(SubjectGone):
        record = await TemplateRecord.load(tools.kube, request.subject)
        try:
            return await _preflight(tools, record, request.batch)
        except Rejected as error:  # The step is tried again without end, so this has to show.
            await record.report_on_rollout(f"The rollout can't go on: {error}")
            raise
    return Tried(request.batch.rollout_id, generation=0)


async def _preflight(tools: Toolbox, record: TemplateRecord, batch: Try) -> Tried:
    ledger = await LedgerStore(tools, record.subject).peek()
    is_current = ledger and ledger.progress and ledger.progress.id == batch.rollout_id
    if not (ledger and is_current and ledger.generation == record.generation):
        return Tried(batch.rollout_id, generation=0)
    try:
        new = await staged_template(tools, record.raw, ledger, batch.revision)
        examiner = _Examiner(tools, record, ledger, new, batch.failures_wanted)
        examined = await each(batch.candidates, examiner.examine, _AT_ONCE)
    except Failure as failure:
        if failure.outage:
            raise
        return Tried(batch.rollout_id, record.generation, refusal=failure.message)
    return Tried(batch.rollout_id, record.generation, tuple(filter(None, examined)))


class _Examiner:
    def __init__(
        self,
        tools: Toolbox,
        record: TemplateRecord,
        ledger: Ledger,
        new: StagedTemplate,
        failures_wanted: int,
    ) -> None:
        self._tools, self._record, self._ledger, self._new = tools, record, ledger, new
        self._stages = new.spec.rollout.stages if new.spec.rollout else []
        self._failures_wanted = failures_wanted
        self._ends_at = time.monotonic() + _SECONDS
        self._namespaces: dict[str, dict[str, str]] = {}

    async def examine(self, candidate: Candidate) -> Examined | None:
        """Returns None for one that is left for later."""
        if self._failures_wanted <= 0 or time.monotonic() > self._ends_at:
            return None
        ref = ObjectRef.instance(candidate.namespace, candidate.name)
        raw = await self._tools.kube.get_if_exists(ref)
        is_same = raw and key_of(raw["metadata"]["uid"]) == candidate.key
        if not (raw and is_same and template_ref_of(raw) == ObjectRef.of(self._record.raw)):
            return Examined(candidate.key)
        labels = await self._labels_of(candidate.namespace)
        is_permitted = namespace_permitted(self._new, candidate.namespace, labels)
        if not is_permitted and applied_content_of(raw) is None:
            return Examined(candidate.key)
        given = {parameter["name"] for parameter in raw["spec"].get("parameters", ())}
        declared = {parameter.name for parameter in self._new.spec.parameters}
        return Examined(
            candidate.key,
            tuple(stage.name for stage in self._stages if _selects(stage, labels_of(raw), labels)),
            await self._try(Instance(raw)) if candidate.needs_dry_run and is_permitted else None,
            tuple(sorted((given - declared) & self._new.staging.known_parameters)),
        )

    async def _labels_of(self, namespace: str) -> dict[str, str]:
        """Reads the namespace only if some selector asks for its labels."""
        targets = self._new.spec.target_namespaces
        is_needed = (targets and targets.selector) or any(
            s.namespace_selector for s in self._stages
        )
        if is_needed and namespace not in self._namespaces:
            live = await self._tools.kube.find(ObjectRef("v1", "Namespace", "", namespace))
            self._namespaces[namespace] = labels_of(live) if live else {}
        return self._namespaces.get(namespace, {})

    async def _try(self, instance: Instance) -> DryRun | None:
        if await _lacks_dependency(self._tools, instance):
            return None
        forecast = await self._confirmed(instance, self._new)
        if (failure := forecast.failure) is None:
            return _counted(forecast)
        fails_already = await self._fails_on_stable(instance, failure)
        self._failures_wanted -= not fails_already
        message = plain_text(failure.message, MESSAGE_LIMIT)
        return DryRun(reason=failure.reason, message=message, fails_already=fails_already)

    async def _fails_on_stable(self, instance: Instance, failure: Failure) -> bool:
        if not self._ledger.stable or (instance.status.phase == "Ready" and not failure.outage):
            return False
        stable = await staged_template(self._tools, self._record.raw, self._ledger, None)
        return (await self._confirmed(instance, stable)).failure is not None

    async def _confirmed(self, instance: Instance, template: StagedTemplate) -> Forecast:
        """Only a failure that comes back is a verdict.

        An API server that is down fails every dry run, and so does one in its first moments. Then
        the read of the Template raises too, and the step starts again. So it does after a lost
        connection, since others may work meanwhile.
        """
        with suppress(Superseded):
            if (forecast := await dry_run(self._tools, instance, template)).failure is None:
                return forecast
        await TemplateRecord.load(self._tools.kube, self._record.subject)
        began, forecast = time.monotonic(), await dry_run(self._tools, instance, template)
        if forecast.failure and forecast.failure.outage:
            if self._tools.kube.transport.disconnected_at > began:
                raise Unavailable(forecast.failure.message)
            await TemplateRecord.load(self._tools.kube, self._record.subject)
        return forecast


def _selects(stage: Stage, own: dict[str, str], namespace: dict[str, str]) -> bool:
    pairs = (stage.selector, own), (stage.namespace_selector, namespace)
    return all(selector is None or matches(selector, labels) for selector, labels in pairs)


def _counted(found: Forecast) -> DryRun:
    counts = found.created, found.changed, found.deleted
    return DryRun(*counts, found.large_prune, found.shared_crds, unchecked=found.unchecked)


async def _lacks_dependency(tools: Toolbox, instance: Instance) -> bool:
    """Such an instance would not render the revision now, so its dry run says nothing of it."""
    with UnlessItFails():
        return await unmet_dependency(tools, instance) is not None
    return True
