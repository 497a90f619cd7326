"""Condition types and reasons of all kinds."""

from enum import StrEnum
from typing import Literal

from pydantic import Field

from crds.base import Model, Timestamp


class ConditionType(StrEnum):
    """Each docstring has a paragraph for each kind with that condition. `make docs` lists them."""

    TEMPLATE_RESOLVED = "TemplateResolved"
    """TemplateInstance: True with `Success`. False with `TemplateNotFound`, `RevisionLost` or
    `RevisionNotFound`."""
    TARGET_NAMESPACE_ALLOWED = "TargetNamespaceAllowed"
    """TemplateInstance: True with `Success`. False with `NamespaceNotPermitted`."""
    PARAMETERS_VALID = "ParametersValid"
    """TemplateInstance: True with `AllParametersResolved`. False with `InvalidParameter`,
    `OverrideNotAllowed`, `ParameterResolutionFailed`, `ParameterAccessDenied`,
    `NamespaceSelectorMatchedZero`, `ServiceAccountNotFound`, `ImpersonationNotPermitted` or
    `UnsafeParameter`.

    Template: True with `AllParametersResolved`. False with `InvalidParameter` if a default breaks
    its own rules."""
    PARAMETER_WATCHES_ACTIVE = "ParameterWatchesActive"
    """TemplateInstance: True with `WatchesActive` while all sources are watched. False with
    `WatchesPending` or `WatchesInactive`."""
    RENDERED = "Rendered"
    """TemplateInstance: True with `Success`. False with `TemplateExecutionFailed` or
    `GeneratedValueLost`."""
    APPLIED = "Applied"
    """TemplateInstance: True with `Success`. False with `ApplyFailed`, `InvalidDeletionPolicy`,
    `OwnershipConflict`, `ScopeNotPermitted`, `WaveFailed`, `DependencyCycle` or `HookFailed`.
    Unknown with `WaitingForWave`, `WaitingForHook`, `DependencyNotReady` or
    `WaitingForDeletion`."""
    SYNCED = "Synced"
    """TemplateInstance: True with `SyncActive`. False with `Frozen`, `Suspended`, `AwaitingTurn` or
    `DriftFight`."""
    OUTPUTS_RESOLVED = "OutputsResolved"
    """TemplateInstance: True with `OutputsResolved`. False with `OutputResolutionFailed` or
    `OutputsWatchFailed`."""
    HOOKS_RUN = "HooksRun"
    """TemplateInstance: True with `Success`. False with `HooksSkipped` or `HookFailed`."""
    LOOKUPS_ALLOWED = "LookupsAllowed"
    """TemplateInstance: True with `Success`. False with `LookupDenied`."""
    FIELDS_KNOWN = "FieldsKnown"
    """TemplateInstance: False with `UnknownFields` if fields were dropped under Helm 3."""
    PRUNED = "Pruned"
    """TemplateInstance: False with `PruneHeld` or `OrphansKept` while orphans stay."""
    REVERTED = "Reverted"
    """TemplateInstance: False with `FieldsKept` if a rollback could not undo some fields."""
    PINNED = "Pinned"
    """TemplateInstance: True with `Pinned`. False with `PinExpired`."""
    UP_TO_DATE = "UpToDate"
    """TemplateInstance: True with `RevisionApplied` or `RolledBack`. False with `Progressing`, or
    with `RevisionWaiting` at the latest once the rollout waits."""
    HEALTHY = "Healthy"
    """TemplateInstance: True with `AllHealthy`. False with `Progressing`, `Degraded`, `Missing` or
    `Suspended`."""
    READY = "Ready"
    """TemplateInstance: True with `Reconciled`. Otherwise it repeats the first step that fails or
    waits, or is false with `PruneHeld`, `DisposalFailed`, `DeletionBlocked` or `InternalError`. A
    deletion may wait with `WaitingForDependent`.

    TemplateInstanceSet: True with `Reconciled`. Unknown with `Progressing`. False with
    `MembersFailed`, `PruneHeld`, `NoMembers`, `TooManyMembers`, or `SurveyFailed` if members can't
    be listed."""
    VALID = "Valid"
    """Template: True with `ValidationSucceeded`. False with `InternalError`, or `ValidationFailed`
    for bad syntax, paths, output names, defaults or renders."""
    DRY_RUN_RENDERED = "DryRunRendered"
    """Template: True with `RenderSucceeded`. False with `RenderFailed`, or the harmless
    `DryRunSkipped` if a parameter has no value."""
    SOURCE_ACCESSIBLE = "SourceAccessible"
    """Template: True with `RepositoryReachable`. False with `RepositoryUnreachable`."""
    ENFORCEMENT_ACTIVE = "EnforcementActive"
    """Template: True with `PolicyActive` once the strict policy is seen to work. False with
    `PolicyInactive`."""
    PUBLISHED = "Published"
    """Template: True with `Listed`. False with `ListingFailed`."""
    DELETING = "Deleting"
    """Template: False with `DeletionBlocked` while admitted instances that are not being deleted
    use it."""
    ROLLED_OUT = "RolledOut"
    """Template: True with `Complete`, and false with any other phase. Unknown with `Pending` until
    the rollout sees the edit."""
    RECONCILING = "Reconciling"
    """Template: True while a rollout is under way."""
    STALLED = "Stalled"
    """Template: True once a rollout has failed."""


class Reason(StrEnum):
    SUCCESS = "Success"
    TEMPLATE_NOT_FOUND = "TemplateNotFound"
    REVISION_NOT_FOUND = "RevisionNotFound"
    PINNED = "Pinned"
    PIN_EXPIRED = "PinExpired"
    NAMESPACE_NOT_PERMITTED = "NamespaceNotPermitted"
    ALL_PARAMETERS_RESOLVED = "AllParametersResolved"
    INVALID_PARAMETER = "InvalidParameter"
    OVERRIDE_NOT_ALLOWED = "OverrideNotAllowed"
    PARAMETER_RESOLUTION_FAILED = "ParameterResolutionFailed"
    PARAMETER_ACCESS_DENIED = "ParameterAccessDenied"
    NAMESPACE_SELECTOR_MATCHED_ZERO = "NamespaceSelectorMatchedZero"
    SERVICE_ACCOUNT_NOT_FOUND = "ServiceAccountNotFound"
    IMPERSONATION_NOT_PERMITTED = "ImpersonationNotPermitted"
    UNSAFE_PARAMETER = "UnsafeParameter"
    WATCHES_ACTIVE = "WatchesActive"
    WATCHES_PENDING = "WatchesPending"
    WATCHES_INACTIVE = "WatchesInactive"
    TEMPLATE_EXECUTION_FAILED = "TemplateExecutionFailed"
    GENERATED_VALUE_LOST = "GeneratedValueLost"
    APPLY_FAILED = "ApplyFailed"
    INVALID_DELETION_POLICY = "InvalidDeletionPolicy"
    OWNERSHIP_CONFLICT = "OwnershipConflict"
    SCOPE_NOT_PERMITTED = "ScopeNotPermitted"
    WAITING_FOR_WAVE = "WaitingForWave"
    WAVE_FAILED = "WaveFailed"
    WAITING_FOR_DELETION = "WaitingForDeletion"
    DEPENDENCY_NOT_READY = "DependencyNotReady"
    DEPENDENCY_CYCLE = "DependencyCycle"
    WAITING_FOR_DEPENDENT = "WaitingForDependent"
    WAITING_FOR_HOOK = "WaitingForHook"
    HOOK_FAILED = "HookFailed"
    HOOKS_SKIPPED = "HooksSkipped"
    UNKNOWN_FIELDS = "UnknownFields"
    LOOKUP_DENIED = "LookupDenied"
    PRUNE_HELD = "PruneHeld"
    ORPHANS_KEPT = "OrphansKept"
    REVISION_LOST = "RevisionLost"
    REVISION_APPLIED = "RevisionApplied"
    REVISION_WAITING = "RevisionWaiting"
    ROLLED_BACK = "RolledBack"
    AWAITING_TURN = "AwaitingTurn"
    FIELDS_KEPT = "FieldsKept"
    DEADLINE_EXCEEDED = "ProgressDeadlineExceeded"
    PENDING = "Pending"
    SYNC_ACTIVE = "SyncActive"
    FROZEN = "Frozen"
    SUSPENDED = "Suspended"
    DRIFT_FIGHT = "DriftFight"
    OUTPUTS_RESOLVED = "OutputsResolved"
    OUTPUT_RESOLUTION_FAILED = "OutputResolutionFailed"
    OUTPUTS_WATCH_FAILED = "OutputsWatchFailed"
    ALL_HEALTHY = "AllHealthy"
    PROGRESSING = "Progressing"
    DEGRADED = "Degraded"
    MISSING = "Missing"
    RECONCILED = "Reconciled"
    DISPOSAL_FAILED = "DisposalFailed"
    DELETION_BLOCKED = "DeletionBlocked"
    VALIDATION_SUCCEEDED = "ValidationSucceeded"
    VALIDATION_FAILED = "ValidationFailed"
    RENDER_SUCCEEDED = "RenderSucceeded"
    RENDER_FAILED = "RenderFailed"
    DRY_RUN_SKIPPED = "DryRunSkipped"
    REPOSITORY_REACHABLE = "RepositoryReachable"
    REPOSITORY_UNREACHABLE = "RepositoryUnreachable"
    POLICY_ACTIVE = "PolicyActive"
    POLICY_INACTIVE = "PolicyInactive"
    LISTED = "Listed"
    LISTING_FAILED = "ListingFailed"
    # TemplateInstanceSet
    NO_MEMBERS = "NoMembers"
    TOO_MANY_MEMBERS = "TooManyMembers"
    MEMBERS_FAILED = "MembersFailed"
    INVALID_MEMBER = "InvalidMember"
    NAMESPACE_NOT_FOUND = "NamespaceNotFound"
    SURVEY_FAILED = "SurveyFailed"

    INTERNAL_ERROR = "InternalError"


class Condition(Model):
    """One aspect of the object's state."""

    type: str = Field(max_length=316)
    """What the condition is about."""
    status: Literal["True", "False", "Unknown"]
    """Whether it holds."""
    reason: str = ""
    """The cause, as one word."""
    message: str = ""
    """Names the object and the cause, and says what to do."""
    observed_generation: int | None = None
    """The generation that the condition describes."""
    last_transition_time: Timestamp | None = None
    """When the status last changed."""


def find_condition(conditions: list[Condition], type_: str) -> Condition | None:
    return next((condition for condition in conditions if condition.type == type_), None)
