"""Writes the status of a Template or a set, of which its rollout's workflow has a part."""

from secrets import token_hex
from typing import Generic, TypeVar

from activities.runtime.failure import Failure, Superseded
from activities.store.conditions import Conditions
from activities.store.record import CONFLICT_ATTEMPTS, Record
from crds.base import Json
from crds.conditions import ConditionType as Type
from crds.conditions import Reason
from crds.rollout import Phase, RolledStatus, RolloutStatus
from crds.times import timestamp
from kube.client import Client
from kube.errors import Conflict, NotFound
from rendering.masking import plain_text

_ROLLOUT_CONDITIONS = (Type.ROLLED_OUT, Type.RECONCILING, Type.STALLED)
_OLD_CRD = "the CRDs are older than the operator. Upgrade them."

StatusT = TypeVar("StatusT", bound=RolledStatus)


class RolledRecord(Record, Generic[StatusT]):
    status_type: type[StatusT]

    def __init__(self, kube: Client, raw: Json) -> None:
        super().__init__(kube, raw)
        self.generation: int = raw["metadata"]["generation"]
        """The status reports on the generation that was first read, even after a reload."""

    @property
    def status(self) -> StatusT:
        return self.status_type.model_validate(self.raw.get("status", {}))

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

    async def _write(self, status: RolledStatus) -> None:
        _describe_rollout(status, self.raw)
        await self._replace_status(status.to_json())

    def _own_status(self, raw: Json) -> object:
        """Leaves out the part that the rollout's workflow writes."""
        status = raw.get("status", {})
        checks = [c for c in status.get("conditions", ()) if c["type"] not in _ROLLOUT_CONDITIONS]
        return status | {"rollout": None, "revisionKey": None, "conditions": checks}


def _describe_rollout(status: RolledStatus, template: Json) -> None:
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
