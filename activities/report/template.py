"""Writes a Template's status, of which its own workflow and its rollout's each have a part."""

from dataclasses import dataclass, field
from secrets import token_hex

from activities.runtime.failure import Failure, Superseded
from activities.store.conditions import Conditions
from activities.store.record import CONFLICT_ATTEMPTS, Record
from crds.base import Json
from crds.conditions import ConditionType as Type
from crds.conditions import Reason
from crds.names import TEMPLATE_FINALIZER, TEMPLATE_KIND
from crds.rollout import Phase, RolloutStatus
from crds.template import TemplateStatus
from crds.times import timestamp
from kube.client import Client
from kube.errors import Conflict, NotFound
from objects.freezing import sync_mode_of
from rendering.masking import plain_text

_ROLLOUT_CONDITIONS = (Type.ROLLED_OUT, Type.RECONCILING, Type.STALLED)
_OLD_CRD = "the CRDs are older than the operator. Upgrade them."
_CHECKS = (
    Type.VALID,
    Type.PARAMETERS_VALID,
    Type.SOURCE_ACCESSIBLE,
    Type.DRY_RUN_RENDERED,
    Type.ENFORCEMENT_ACTIVE,
    Type.DELETING,
)


@dataclass
class Checks:
    phase: str = "Valid"
    results: dict[Type, tuple[bool, Reason, str]] = field(default_factory=dict)

    def passed(self, check: Type, reason: Reason) -> None:
        self.results[check] = (True, reason, "")

    def failed(self, check: Type, reason: Reason, message: str, phase: str | None = None) -> None:
        self.results[check], self.phase = (False, reason, message), phase or self.phase
        if phase == "Invalid":
            self.results[Type.VALID] = (False, Reason.VALIDATION_FAILED, message)

    @property
    def failures(self) -> list[Type]:
        failed = {check: why for check, (holds, why, _) in self.results.items() if not holds}
        return [c for c in _CHECKS if c in failed and failed[c] != Reason.DRY_RUN_SKIPPED]

    @property
    def worth_retrying(self) -> bool:
        may_mend = {Type.ENFORCEMENT_ACTIVE, Type.DELETING}.intersection(self.failures)
        return self.phase == "Error" or bool(may_mend)


class TemplateRecord(Record):
    kind = TEMPLATE_KIND
    finalizer = TEMPLATE_FINALIZER

    def __init__(self, kube: Client, raw: Json) -> None:
        super().__init__(kube, raw)
        self.generation: int = raw["metadata"]["generation"]
        """The status reports on the generation that was first read, even after a reload."""

    @property
    def status(self) -> TemplateStatus:
        return TemplateStatus.model_validate(self.raw.get("status", {}))

    async def write_checks(self, checks: Checks) -> None:
        """Writes the status if it has changed. What it says of the rollout stays as it is."""
        await self._retrying(lambda: self._write(self._with_checks(checks)))

    async def write_rollout(self, rollout: RolloutStatus, revision_key: str = "") -> None:
        """Raises Superseded if another step has written the rollout's status since it was read."""
        known = self.status.rollout
        if known and not rollout.report_request:
            rollout.report_request = known.report_request
        for remaining in reversed(range(CONFLICT_ATTEMPTS)):
            status = self.status
            if status.rollout not in (known, None):
                raise Superseded("another writer changed the status of the rollout")
            status.rollout, status.revision_key = rollout, revision_key or status.revision_key
            try:
                return await self._write(status)
            except (Conflict, NotFound):
                if not remaining:
                    raise
                self.raw = await self.read(self.kube, self.subject)
        return None

    async def ask_for_report(self) -> None:
        """Raises Failure if the request is dropped, since nothing would ever answer it."""
        rollout = self.status.rollout or RolloutStatus()
        rollout.report_request = token_hex(4)
        await self.write_rollout(rollout)
        if (written := self.status.rollout) and not written.report_request:
            await self.report_on_rollout(f"The rollout can't go on: {_OLD_CRD}", is_stalled=True)
            raise Failure(Reason.VALIDATION_FAILED, _OLD_CRD)

    async def report_on_rollout(self, trouble: str, *, is_stalled: bool = False) -> None:
        """Reports for a step that can't even read the ledger. The next one writes over this."""
        rollout = self.status.rollout or RolloutStatus()
        if not rollout.is_under_way or rollout.observed_generation != self.generation:
            rollout.phase, rollout.approval = Phase.PREFLIGHT, None
        rollout.observed_generation, rollout.is_stalled = self.generation, is_stalled or None
        rollout.message = plain_text(trouble)
        await self.write_rollout(rollout)

    def _with_checks(self, checks: Checks) -> TemplateStatus:
        status = self.status
        status.phase, status.observed_generation = checks.phase, self.generation
        conditions = Conditions(status.conditions, self.generation, timestamp())
        for check in _CHECKS:
            if check in checks.results:
                conditions.set(check, *checks.results[check])
            else:
                conditions.drop(check)
        # The columns of `kubectl get` show the first check that failed.
        shown = conditions.get(next(iter(checks.failures), Type.VALID))
        status.reason = shown.reason if shown else None
        status.message = shown.message or None if shown else None
        status.sync_mode = sync_mode_of(self.raw)
        return status

    async def _write(self, status: TemplateStatus) -> None:
        _describe_rollout(status, self.raw)
        await self._replace_status(status.to_json())

    def _own_status(self, raw: Json) -> object:
        """Leaves out the part that the rollout's workflow writes."""
        status = raw.get("status", {})
        checks = [c for c in status.get("conditions", ()) if c["type"] not in _ROLLOUT_CONDITIONS]
        return status | {"rollout": None, "revisionKey": None, "conditions": checks}


def _describe_rollout(status: TemplateStatus, template: Json) -> None:
    """Repeats `status.rollout` as conditions, for `kubectl wait`, Flux and Argo CD."""
    generation = template["metadata"]["generation"]
    conditions, rollout = Conditions(status.conditions, generation, timestamp()), status.rollout
    holding: dict[Type, bool | None] = {}
    reason, message = str(Reason.PENDING), "The rollout has yet to see this generation."
    if "rollout" not in template["spec"]:
        status.rollout = status.revision_key = None
    elif rollout is None or rollout.observed_generation != generation:
        holding = {Type.ROLLED_OUT: None, Type.RECONCILING: True}
    else:
        reason, message = rollout.phase, rollout.message
        holding[Type.ROLLED_OUT] = rollout.phase == Phase.COMPLETE
        if rollout.is_stalled:
            holding[Type.STALLED] = True
        elif rollout.is_under_way:
            holding[Type.RECONCILING] = True
    for type_ in _ROLLOUT_CONDITIONS:
        if type_ in holding:
            conditions.set(type_, holding[type_], reason, message)
        else:
            conditions.drop(type_)
