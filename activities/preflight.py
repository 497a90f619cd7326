"""The preflight step examines some of a rollout's members: their stages, and a dry run for each.

It writes nothing. It leaves members for its next run once it has taken a few seconds.
"""

import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import partial

from activities.members.contents import Contents
from activities.members.open_set import OpenSet
from activities.members.trials import SetTrials
from activities.plan.forecast import Forecast, dry_run
from activities.plan.trials import TemplateTrials, Trials
from activities.read.dependencies import unmet_dependency
from activities.read.revision import staged_template
from activities.report.instance_set import SetRecord
from activities.report.subjects import AnyRolled, load_rolled
from activities.runtime.concurrency import each
from activities.runtime.contracts.rollouts import PreflightRequest
from activities.runtime.failure import Failure, SubjectGone, Superseded, UnlessItFails, failing_as
from activities.runtime.toolbox import Toolbox
from activities.store.instance import Instance
from activities.store.ledger import LedgerStore
from crds.base import Json
from crds.conditions import Reason
from crds.refs import ObjectRef
from crds.rollout import Rollout, Stage
from kube.errors import Rejected, Unavailable
from objects.ownership import labels_of
from rendering.masking import plain_text
from rendering.selectors import matches
from rollouts.actions import Candidate, Try
from rollouts.events import DryRun, Examined, Tried
from rollouts.ledger import Ledger
from rollouts.member import MESSAGE_LIMIT, key_of
from sets.members import Namespace

_AT_ONCE = 4
_SECONDS = 10


async def preflight(tools: Toolbox, request: PreflightRequest) -> Tried:
    with suppress(SubjectGone):
        record = await load_rolled(tools.kube, request.subject, request.kind)
        try:
            return await _preflight(tools, record, request.batch)
        except Rejected as error:  # The step is tried again without end, so this has to show.
            await record.report_on_rollout(f"The rollout can't go on: {error}")
            raise
    return Tried(request.batch.rollout_id, generation=0)


async def _preflight(tools: Toolbox, record: AnyRolled, batch: Try) -> Tried:
    ledger = await LedgerStore(tools, record.subject).peek()
    is_current = ledger and ledger.progress and ledger.progress.id == batch.rollout_id
    if not (ledger and is_current and ledger.generation == record.generation):
        return Tried(batch.rollout_id, generation=0)
    try:
        trials = await _trials(tools, record, ledger, batch.revision)
        examiner = _Examiner(tools, record, ledger, trials, batch.failures_wanted)
        examined = await each(batch.candidates, examiner.examine, _AT_ONCE)
    except Failure as failure:
        if failure.outage:
            raise
        return Tried(batch.rollout_id, record.generation, refusal=failure.message)
    return Tried(batch.rollout_id, record.generation, tuple(filter(None, examined)))


async def _trials(tools: Toolbox, record: AnyRolled, ledger: Ledger, revision: int) -> Trials:
    if isinstance(record, SetRecord):
        the_set = OpenSet(tools, record)
        return SetTrials(the_set, Contents(the_set, ledger), ledger, revision)
    new = await staged_template(tools, record.raw, ledger, revision)
    return TemplateTrials(tools, record.raw, ledger, new)


class _Examiner:
    def __init__(
        self,
        tools: Toolbox,
        record: AnyRolled,
        ledger: Ledger,
        trials: Trials,
        failures_wanted: int,
    ) -> None:
        self._tools, self._record, self._ledger, self._trials = tools, record, ledger, trials
        with failing_as(Reason.VALIDATION_FAILED, "spec.rollout"):
            self._stages = Rollout.model_validate(record.raw["spec"]["rollout"]).stages
        self._failures_wanted = failures_wanted
        self._ends_at = time.monotonic() + _SECONDS
        self._namespaces: dict[str, Namespace] = {}

    async def examine(self, candidate: Candidate) -> Examined | None:
        """Returns None for one that is left for later."""
        if self._failures_wanted <= 0 or time.monotonic() > self._ends_at:
            return None
        ref = ObjectRef.instance(candidate.namespace, candidate.name)
        raw = await self._tools.kube.get_if_exists(ref)
        if raw is None or key_of(raw["metadata"]["uid"]) != candidate.key:
            return Examined(candidate.key)
        home = await self._namespace(candidate.namespace)
        if (standing := self._trials.standing_of(raw, home)) is None:
            return Examined(candidate.key)
        return Examined(
            candidate.key,
            tuple(s.name for s in self._stages if _selects(s, labels_of(raw), home.labels)),
            await self._try(raw, home) if candidate.needs_dry_run and standing.can_try else None,
            standing.foreign_parameters,
        )

    async def _namespace(self, name: str) -> Namespace:
        """Reads the namespace only if some selector asks for its labels."""
        is_needed = self._trials.needs_namespaces or any(s.namespace_selector for s in self._stages)
        if name not in self._namespaces:
            ref = ObjectRef("v1", "Namespace", "", name)
            live = await self._tools.kube.find(ref) if is_needed else None
            self._namespaces[name] = Namespace.of(live) if live else Namespace(name, {})
        return self._namespaces[name]

    async def _try(self, raw: Json, home: Namespace) -> DryRun | None:
        if await _lacks_dependency(self._tools, instance := Instance(raw)):
            return None
        forecast = await self._confirmed(partial(self._forecast, raw, home, on_stable=False))
        if (failure := forecast.failure) is None:
            return _counted(forecast)
        fails_already = False
        if self._ledger.stable and (instance.status.phase != "Ready" or failure.outage):
            stable = await self._confirmed(partial(self._forecast, raw, home, on_stable=True))
            fails_already = stable.failure is not None
        self._failures_wanted -= not fails_already
        message = plain_text(failure.message, MESSAGE_LIMIT)
        return DryRun(reason=failure.reason, message=message, fails_already=fails_already)

    async def _forecast(self, raw: Json, home: Namespace, *, on_stable: bool) -> Forecast:
        try:
            inputs = await self._trials.inputs(raw, home, on_stable=on_stable)
        except Failure as failure:
            if failure.reason == Reason.REVISION_LOST:  # There would be nothing to return to.
                raise
            return Forecast(failure)
        return await dry_run(self._tools, *inputs)

    async def _confirmed(self, run: Callable[[], Awaitable[Forecast]]) -> Forecast:
        """Only a failure that comes back is a verdict.

        An API server that is down fails every dry run, and so does one in its first moments. Then
        the read of the subject raises too, and the step starts again. So it does after a lost
        connection, since others may work meanwhile.
        """
        kube, record = self._tools.kube, self._record
        with suppress(Superseded):
            if (forecast := await run()).failure is None:
                return forecast
        await record.read(kube, record.subject)
        began, forecast = time.monotonic(), await run()
        if forecast.failure and forecast.failure.outage:
            if kube.transport.disconnected_at > began:
                raise Unavailable(forecast.failure.message)
            await record.read(kube, record.subject)
        return forecast


def _selects(stage: Stage, own: dict[str, str], namespace: Mapping[str, str]) -> bool:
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
