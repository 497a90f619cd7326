"""Writes a Template's status, of which its own workflow and its rollout's each have a part."""

from dataclasses import dataclass, field

from activities.report.rolled import RolledRecord
from activities.store.conditions import Conditions
from crds.conditions import ConditionType as Type
from crds.conditions import Reason
from crds.names import TEMPLATE_FINALIZER, TEMPLATE_KIND
from crds.template import TemplateStatus
from crds.times import timestamp
from objects.freezing import sync_mode_of

_CHECKS = (
    Type.VALID,
    Type.PARAMETERS_VALID,
    Type.SOURCE_ACCESSIBLE,
    Type.DRY_RUN_RENDERED,
    Type.ENFORCEMENT_ACTIVE,
    Type.PUBLISHED,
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
        may_mend = {Type.ENFORCEMENT_ACTIVE, Type.PUBLISHED, Type.DELETING}.intersection(
            self.failures
        )
        return self.phase == "Error" or bool(may_mend)


class TemplateRecord(RolledRecord[TemplateStatus]):
    kind = TEMPLATE_KIND
    finalizer = TEMPLATE_FINALIZER
    status_type = TemplateStatus

    async def write_checks(self, checks: Checks) -> None:
        """Writes the status if it has changed. What it says of the rollout stays as it is."""
        await self._retrying(lambda: self._write(self._with_checks(checks)))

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
