"""Holds a status while it is worked out, with the rules that keep its conditions consistent."""

from activities.read.pins import Pin
from activities.report.inventory import InventoryDraft
from activities.report.revisions import revision_verdict
from activities.runtime.contracts.instances import Obstacle, Revision, WatchState
from activities.runtime.contracts.workflow_ids import instance_workflow_id
from activities.runtime.failure import Failure
from activities.store.conditions import Conditions
from activities.store.instance import Instance
from activities.store.inventory import NOT_READY_WHILE_HELD
from crds.conditions import Condition, Reason, find_condition
from crds.conditions import ConditionType as Type
from crds.instance import WHOLE_OBJECT, Lookup, ResolvedTemplateRef, TemplateInstanceStatus, Wait
from crds.refs import INSTANCE
from rendering.masking.plain import some_of

# These are the steps of a pass in order, each with its reason for success and those for failure.
_STEPS: dict[Type, tuple[Reason, ...]] = {
    Type.TEMPLATE_RESOLVED: (
        Reason.SUCCESS,
        Reason.TEMPLATE_NOT_FOUND,
        Reason.REVISION_LOST,
        Reason.REVISION_NOT_FOUND,
    ),
    Type.TARGET_NAMESPACE_ALLOWED: (Reason.SUCCESS, Reason.NAMESPACE_NOT_PERMITTED),
    Type.PARAMETERS_VALID: (
        Reason.ALL_PARAMETERS_RESOLVED,
        Reason.INVALID_PARAMETER,
        Reason.OVERRIDE_NOT_ALLOWED,
        Reason.PARAMETER_RESOLUTION_FAILED,
        Reason.PARAMETER_ACCESS_DENIED,
        Reason.NAMESPACE_SELECTOR_MATCHED_ZERO,
        Reason.SERVICE_ACCOUNT_NOT_FOUND,
        Reason.IMPERSONATION_NOT_PERMITTED,
        Reason.UNSAFE_PARAMETER,
    ),
    Type.RENDERED: (Reason.SUCCESS, Reason.TEMPLATE_EXECUTION_FAILED, Reason.GENERATED_VALUE_LOST),
    Type.APPLIED: (
        Reason.SUCCESS,
        Reason.APPLY_FAILED,
        Reason.INVALID_DELETION_POLICY,
        Reason.OWNERSHIP_CONFLICT,
        Reason.SCOPE_NOT_PERMITTED,
        Reason.DEPENDENCY_CYCLE,
        Reason.HOOK_FAILED,
    ),
}
_STEP_OF = {reason: step for step, reasons in _STEPS.items() for reason in reasons[1:]}

_LOOKUPS_KEPT = 100
_NAMED = 12
_SYNC_MESSAGES = {
    Reason.SYNC_ACTIVE: "",
    Reason.FROZEN: "Applied once, as sync.mode is off. Set revert or strict to apply changes.",
    Reason.SUSPENDED: "Nothing is applied or pruned until spec.suspend is false.",
    Reason.AWAITING_TURN: (
        "It stays as it is until its turn in the Template's rollout, since no record shows which"
        " revision it may run. See: template-operator rollout status."
    ),
    Reason.DRIFT_FIGHT: (
        "Something keeps changing {fight_over}, so repairs are slowed down. Find its field"
        " manager with kubectl get --show-managed-fields; stop it, or use sync.ignoreFields. If it"
        " is this instance, a parameter reads what the instance writes: break that loop."
    ),
}
_NEWER_TEMPLATE = (
    "A newer Template is waiting: generation {0.generation} of {0.namespace}/{0.name}. "
)
_FIELDS_KEPT = (
    "The API server refuses to take these back, so they are as the revision left them: {}. Put"
    " their values into the Template, or delete the object to have it created again."
)
_HOLD_MESSAGES = {
    "Limit": (
        "{count} orphans are more than the prune limit allows, so none is deleted: {names}. Render"
        " them again, or run template-operator approve-prune. Unless sync.pruneLimit is 100%, that"
        " also holds for an empty render, and for more than a quarter of the child instances."
    ),
    "Data": (
        "These are no longer rendered, but may hold data, so they are not deleted: {names}. Render"
        " them again, or run template-operator approve-prune."
    ),
    "Rollback": (
        "These are from a revision that was rolled back, and may hold data: {names}. To delete"
        " them, run template-operator approve-prune."
    ),
    "Rollout": "These may hold data, so they stay until the rollout's last approval: {names}.",
}
_WATCH_CONDITIONS = {
    WatchState.ACTIVE: (Reason.WATCHES_ACTIVE, ""),
    WatchState.PENDING: (Reason.WATCHES_PENDING, "A source's kind is not watched or served yet."),
    WatchState.INACTIVE: (
        Reason.WATCHES_INACTIVE,
        "The operator may not list and watch a source's kind, so it is read again every minute.",
    ),
}


class Draft:
    def __init__(self, instance: Instance, now: str) -> None:
        self.instance = instance
        self.now = now
        self.status = status = instance.copy_of_status()
        self.inventory = InventoryDraft(status)
        status.held_orphans = self.inventory.approval_request
        if status.workflow_id and not status.workflow_id.endswith(instance.subject.uid):
            _count_generations_anew(status)
        first_step = find_condition(status.conditions, Type.TEMPLATE_RESOLVED)
        self.generation = (first_step and first_step.observed_generation) or instance.generation
        """A step that has not read the spec reports on the generation of the last pass."""
        status.workflow_id = instance_workflow_id(instance.subject)

    @property
    def conditions(self) -> Conditions:
        return Conditions(self.status.conditions, self.generation, self.now)

    def passed(self, last: Type) -> None:
        """The steps up to `last` succeeded."""
        if last == Type.APPLIED:
            self._end_wait()
        for step, (success, *_) in _STEPS.items():
            self.conditions.set(step, True, success)
            if step == last:
                return

    def failed(self, failure: Failure, reached: Type | None) -> None:
        """Marks the failing step, and as passed those up to `reached` that came before it.

        Steps that the pass did not get to are dropped. A frozen instance keeps their last success,
        since it has no further pass that would set them again.
        """
        failing = _STEP_OF.get(failure.reason, Type.RENDERED)
        steps = list(_STEPS)
        position = steps.index(failing)
        self._end_wait()
        self.status.in_outage = failure.outage or None
        passed = steps[: min(position, steps.index(reached) + 1)] if reached else []
        if passed:
            self.passed(passed[-1])
        unseen = [step for step in steps if step not in passed and step != failing]
        self._forget_failures(unseen)
        synced = self.conditions.get(Type.SYNCED)
        for step in () if synced and synced.reason == Reason.FROZEN else unseen:
            self.conditions.drop(step)
        self.conditions.set(failing, False, failure.reason, failure.message)
        if failure.reason == Reason.HOOK_FAILED:
            self.conditions.set(Type.HOOKS_RUN, False, failure.reason, failure.message)
        self.conclude()

    def waiting(self, wait: Wait, obstacle: Obstacle) -> None:
        """A pass that waits for a dependency has not rendered, so older failures are moot."""
        self.status.wait = wait
        self._forget_failures([Type.PARAMETERS_VALID, Type.RENDERED])
        holds = False if obstacle.has_failed else None
        self.conditions.set(Type.APPLIED, holds, obstacle.reason, obstacle.message)
        if obstacle.reason == Reason.WAITING_FOR_HOOK:
            self.conditions.set(Type.HOOKS_RUN, None, obstacle.reason, obstacle.message)
        self.conclude()

    def hooks(self, *, ran: bool, skipped: list[str]) -> None:
        if skipped:
            message = (
                f"These hooks were skipped: {some_of(skipped, _NAMED)}. Unless helm.hooks is Skip,"
                " hooks run from the next change on."
            )
            self.conditions.set(Type.HOOKS_RUN, False, Reason.HOOKS_SKIPPED, message)
        elif ran:
            self.conditions.set(Type.HOOKS_RUN, True, Reason.SUCCESS)
        else:
            self.conditions.drop(Type.HOOKS_RUN)

    def stray_fields(self, message: str) -> None:
        if message:
            self.conditions.set(Type.FIELDS_KNOWN, False, Reason.UNKNOWN_FIELDS, message)
        else:
            self.conditions.drop(Type.FIELDS_KNOWN)

    def lookups(self, made: list[Lookup], out_of_bounds: list[str]) -> None:
        self.status.lookups = made[:_LOOKUPS_KEPT] or None
        if out_of_bounds:
            message = (
                f"The chart may not look up {some_of(out_of_bounds, _NAMED)}, so it found nothing"
                " there. If it needs that, set spec.serviceAccountRef to an account that may read"
                " it."
            )
            self.conditions.set(Type.LOOKUPS_ALLOWED, False, Reason.LOOKUP_DENIED, message)
        elif made:
            self.conditions.set(Type.LOOKUPS_ALLOWED, True, Reason.SUCCESS)
        else:
            self.conditions.drop(Type.LOOKUPS_ALLOWED)

    def pin(self, pin: Pin | None) -> None:
        self.status.pin = pin.record if pin else None
        if pin is None:
            self.conditions.drop(Type.PINNED)
        elif pin.holds:
            message = f"It runs revision {pin.record.revision}, and rollouts skip it."
            self.conditions.set(Type.PINNED, True, Reason.PINNED, message)
        else:
            message = (
                f"Revision {pin.record.revision} is no longer supported, so it follows the stable"
                f" revision. The oldest that can be pinned is {pin.oldest}."
            )
            self.conditions.set(Type.PINNED, False, Reason.PIN_EXPIRED, message)

    def awaiting_turn(self) -> None:
        """The number of the revision that it runs, if it has one, is from a ledger that is lost."""
        self.status.applied_revision = None
        self._end_wait()
        self._forget_failures([Type.PARAMETERS_VALID, Type.RENDERED])

    def frozen(self) -> None:
        """Drops the failures that no longer matter once frozen: all but a half-done apply."""
        self._end_wait()
        self._forget_failures([Type.PARAMETERS_VALID, Type.RENDERED])
        if not (self.conditions.failed(Type.APPLIED) and self.inventory.failed()):
            self._forget_failures([Type.APPLIED])
            for entry in self.inventory.failed():
                entry.status = entry.message = None

    def synced(self, reason: Reason, fight_over: str = "", latest: Revision | None = None) -> None:
        if reason == Reason.SYNC_ACTIVE and fight_over:
            reason = Reason.DRIFT_FIGHT
        message = _SYNC_MESSAGES[reason].format(fight_over=fight_over)
        if reason == Reason.FROZEN and latest and self._is_newer(latest):
            message = _NEWER_TEMPLATE.format(latest) + message
        self.conditions.set(Type.SYNCED, reason == Reason.SYNC_ACTIVE, reason, message)

    def fight(self, fight_over: str) -> None:
        synced = self.conditions.get(Type.SYNCED)
        if synced and synced.reason in (Reason.SYNC_ACTIVE, Reason.DRIFT_FIGHT):
            self.synced(Reason.SYNC_ACTIVE, fight_over)

    def source_watches(self, state: WatchState | None) -> None:
        if state is None:
            self.conditions.drop(Type.PARAMETER_WATCHES_ACTIVE)
        else:
            holds = state == WatchState.ACTIVE
            self.conditions.set(Type.PARAMETER_WATCHES_ACTIVE, holds, *_WATCH_CONDITIONS[state])

    def used(self, revision: Revision | None) -> None:
        if revision:
            before = self.status.resolved_template_ref
            if before and (before.namespace, before.name) != (revision.namespace, revision.name):
                self.status.applied_content, self.status.applied_revision = "", None
                self.status.rolled_back_from = None
            elif before and before.revision != revision.number:
                is_back = (
                    0 < (revision.number or 0) < (before.revision or 0) and not self.status.pin
                )
                self.status.rolled_back_from = before.revision if is_back else None
            self.status.resolved_template_ref = ResolvedTemplateRef(
                namespace=revision.namespace,
                name=revision.name,
                generation=revision.generation,
                revision=revision.number,
            )
            self.status.in_outage = None
            self.answered(revision.turn, revision.set_turn, revision.reconcile)

    def answered(self, turn: str | None, set_turn: str | None, reconcile: str | None) -> None:
        self.status.observed_turn, self.status.observed_set_turn = turn, set_turn
        self.status.observed_reconcile = reconcile or self.status.observed_reconcile

    def applied(self, revision: Revision | None) -> None:
        """Records that the revision is applied in full, and that its orphans are dealt with."""
        self.used(revision)
        if revision:
            self.status.applied_revision = revision.number
            self.status.applied_content = revision.content

    def clean_pass(self) -> None:
        """Ends a pass. A held prune puts the first apply off, or the instance would freeze."""
        if not self.inventory.held(*NOT_READY_WHILE_HELD):
            self.status.first_applied_at = self.status.first_applied_at or self.now
        self.conclude()

    def conclude(self) -> None:
        """Ends a pass: sets Ready and the phase from the steps and the inventory."""
        self.status.observed_generation = self.generation
        self._describe_holds()
        self._describe_kept_fields()
        self._describe_revision()
        synced = self.conditions.get(Type.SYNCED)
        if failed := failed_step(self.status) or self.bug_in(Type.HEALTHY):
            self.not_ready(failed.reason, failed.message)
        elif self.status.wait and (applied := self.conditions.get(Type.APPLIED)):
            self.progressing(applied.reason, applied.message)
        elif (held := self.conditions.get(Type.PRUNED)) and held.reason == Reason.PRUNE_HELD:
            self.not_ready(held.reason, held.message)
        elif self.inventory.failed():
            self.not_ready(Reason.DISPOSAL_FAILED, self.inventory.obstacles())
        elif self.status.first_applied_at:
            self.conditions.set(Type.READY, True, Reason.RECONCILED, "All objects are applied.")
            self.status.phase = "Ready"
        elif synced and synced.reason == Reason.AWAITING_TURN:
            self.progressing(synced.reason, synced.message)
        else:
            self.conditions.drop(Type.READY)
            self.status.phase = None

    def bug_in(self, type_: Type) -> Condition | None:
        """Returns the condition, if it reports an internal error."""
        condition = self.conditions.failed(type_)
        return condition if condition and condition.reason == Reason.INTERNAL_ERROR else None

    def not_ready(self, reason: Reason | str, message: str) -> None:
        self.conditions.set(Type.READY, False, reason, message)
        self.status.phase, self.status.observed_generation = "Failed", self.generation

    def progressing(self, reason: Reason | str, message: str) -> None:
        self.conditions.set(Type.READY, None, reason, message)
        self.status.phase, self.status.observed_generation = "Progressing", self.generation

    def _is_newer(self, latest: Revision) -> bool:
        """An instance that version 0.1.0 has applied has only a generation to compare."""
        used, content = self.status.resolved_template_ref, self.status.applied_content
        if content:
            return content != latest.content
        place = latest.namespace, latest.name, latest.generation
        return used is not None and (used.namespace, used.name, used.generation) != place

    def _describe_holds(self) -> None:
        said = [
            message.format(count=len(refs), names=some_of(list(map(str, refs)), _NAMED))
            for cause, message in _HOLD_MESSAGES.items()
            if (refs := self.inventory.held(cause))
        ]
        if any(ref.group_kind == INSTANCE for ref in self.inventory.held("Data")):
            said.append("No approval deletes a child while it has spec.deletionProtection.")
        if said:
            is_awaited = self.inventory.held(*NOT_READY_WHILE_HELD)
            reason = Reason.PRUNE_HELD if is_awaited else Reason.ORPHANS_KEPT
            self.conditions.set(Type.PRUNED, False, reason, " ".join(said))
        else:
            self.conditions.drop(Type.PRUNED)

    def _describe_revision(self) -> None:
        status = self.status
        if (status.newer_revision or 0) <= (status.applied_revision or 0):
            status.newer_revision = None
        if verdict := revision_verdict(status):
            self.conditions.set(Type.UP_TO_DATE, *verdict)
        else:
            self.conditions.drop(Type.UP_TO_DATE)

    def _describe_kept_fields(self) -> None:
        kept = [
            f"{entry.ref}" if fields == [WHOLE_OBJECT] else f"{entry.ref} ({some_of(fields, 3)})"
            for entry in self.inventory.entries
            if (fields := entry.kept_fields)
        ]
        if kept:
            message = _FIELDS_KEPT.format(some_of(kept, _NAMED))
            self.conditions.set(Type.REVERTED, False, Reason.FIELDS_KEPT, message)
        else:
            self.conditions.drop(Type.REVERTED)

    def _end_wait(self) -> None:
        if self.status.wait:
            self.status.wait = None
            self.inventory.mark_awaited(())
            self.conditions.drop(Type.APPLIED)

    def _forget_failures(self, steps: list[Type]) -> None:
        for step in steps:
            if self.conditions.failed(step):
                self.conditions.drop(step)


def _count_generations_anew(status: TemplateInstanceStatus) -> None:
    """A restored instance begins at generation 1, with the spec that its status speaks of."""
    status.observed_generation = status.observed_generation and 1
    for condition in status.conditions:
        condition.observed_generation = condition.observed_generation and 1


def failed_step(status: TemplateInstanceStatus) -> Condition | None:
    steps = filter(None, (find_condition(status.conditions, step) for step in _STEPS))
    return next((step for step in steps if step.status == "False"), None)
