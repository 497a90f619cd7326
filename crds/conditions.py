"""Condition types and reasons of all kinds."""

from enum import StrEnum
from typing import Literal

from pydantic import Field

from crds.base import Model, Timestamp


class ConditionType(StrEnum):
    # TemplateInstance
    TEMPLATE_RESOLVED = "TemplateResolved"
    TARGET_NAMESPACE_ALLOWED = "TargetNamespaceAllowed"
    PARAMETERS_VALID = "ParametersValid"
    PARAMETER_WATCHES_ACTIVE = "ParameterWatchesActive"
    RENDERED = "Rendered"
    APPLIED = "Applied"
    SYNCED = "Synced"
    OUTPUTS_RESOLVED = "OutputsResolved"
    HOOKS_RUN = "HooksRun"
    LOOKUPS_ALLOWED = "LookupsAllowed"
    FIELDS_KNOWN = "FieldsKnown"
    PRUNED = "Pruned"
    REVERTED = "Reverted"
    PINNED = "Pinned"
    UP_TO_DATE = "UpToDate"
    HEALTHY = "Healthy"
    READY = "Ready"
    # Template, which has ParametersValid too
    VALID = "Valid"
    DRY_RUN_RENDERED = "DryRunRendered"
    SOURCE_ACCESSIBLE = "SourceAccessible"
    ENFORCEMENT_ACTIVE = "EnforcementActive"
    PUBLISHED = "Published"
    DELETING = "Deleting"
    ROLLED_OUT = "RolledOut"
    RECONCILING = "Reconciling"
    STALLED = "Stalled"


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
    """The object, the cause and what to do."""
    observed_generation: int | None = None
    """The generation that the condition describes."""
    last_transition_time: Timestamp | None = None
    """When the status last changed."""


def find_condition(conditions: list[Condition], type_: str) -> Condition | None:
    return next((condition for condition in conditions if condition.type == type_), None)
