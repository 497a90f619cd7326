"""The names that we put on objects. Released ones never change: clusters hold them.

`make docs` lists each key that has a docstring. One that begins with "Set" is for users to set.
"""

import hashlib
import re

GROUP = "templates.v2.stakater.com"
VERSION = "v2alpha1"
API_VERSION = f"{GROUP}/{VERSION}"
TEMPLATE_KIND = "Template"
INSTANCE_KIND = "TemplateInstance"
SET_KIND = "TemplateInstanceSet"
LISTING_KIND = "TemplateListing"

MAX_NESTING = 10
"""An instance, its children and theirs may be this many levels deep."""

FIELD_MANAGER = "template-operator"
"""Owns the rendered fields. Bookkeeping is written as `template-operator-bookkeeping`."""
SHARED_MANAGER = f"{FIELD_MANAGER}-shared"
"""Owns a chart's shared CRDs."""
SET_MANAGER = f"{FIELD_MANAGER}-set"
"""Owns what a set writes to its instances."""

INSTANCE_LABEL = f"{GROUP}/instance"
"""Names a rendered object's instance. Past 63 characters, the name ends in a hash."""
INSTANCE_NAME_LABEL = f"{GROUP}/instance-name"
"""Has the same value."""
INSTANCE_NAMESPACE_LABEL = f"{GROUP}/instance-namespace"
"""Holds that instance's namespace."""
INSTANCE_UID_LABEL = f"{GROUP}/instance-uid"
"""Holds that instance's UID."""
TEMPLATE_UID_LABEL = f"{GROUP}/template-uid"
"""Holds its Template's UID."""
OWNERSHIP_LABELS = (
    INSTANCE_LABEL,
    INSTANCE_NAME_LABEL,
    INSTANCE_NAMESPACE_LABEL,
    INSTANCE_UID_LABEL,
    TEMPLATE_UID_LABEL,
)

INSTANCE_REF_ANNOTATION = f"{GROUP}/instance-ref"
"""Set it to `NAMESPACE/NAME` to let that instance adopt an unmanaged object. Every rendered object
has it."""
DELETION_POLICY_ANNOTATION = f"{GROUP}/deletion-policy"
"""Set `Orphan` to keep an object, or `Delete` to let it go even if it may hold data."""
APPLY_POLICY_ANNOTATION = f"{GROUP}/apply-policy"
"""Set `CreateOnly` for an object that is never updated, or `Recreate` to replace it when an
immutable field changes."""
WAVE_ANNOTATION = f"{GROUP}/wave"
"""Set it to a rendered object's wave, such as `"1"`."""
RELEASED_BY_ANNOTATION = f"{GROUP}/released-by"
"""Names the instance that released an object."""
CHART_ANNOTATION = f"{GROUP}/chart"
"""Names the chart that wrote a shared CRD."""
CHART_VERSION_ANNOTATION = f"{GROUP}/chart-version"
"""Holds that chart's version."""
EXCLUSIVE_ANNOTATION = f"{GROUP}/exclusive"
"""Marks a CRD that may be deleted, since no `crds` folder shares it."""
HOOK_RUN_ANNOTATION = f"{GROUP}/hook-run"
"""Names the run that made a hook."""
SKIP_DELETE_HOOKS_ANNOTATION = f"{GROUP}/skip-delete-hooks"
"""Set `"true"` on an instance to delete it without its delete hooks."""
TURN_ANNOTATION = f"{GROUP}/turn"
"""Tells an instance to look up its revision. It grants nothing."""
APPROVE_PRUNE_ANNOTATION = f"{GROUP}/approve-prune"
"""Set it to an instance's `heldOrphans` or a set's `heldRemovals` to approve them."""
GENERATED_ANNOTATION = f"{GROUP}/generated"
"""Says whether a Secret has a generated value."""
ROTATE_ANNOTATION = f"{GROUP}/rotate"
"""Holds a request of `rotate`, with the instance's UID so that no copy repeats it."""
APPROVE_ANNOTATION = f"{GROUP}/rollout-approve"
"""Set it on a Template or set to approve a stage."""
PAUSE_ANNOTATION = f"{GROUP}/rollout-pause"
"""Set it to `status.rollout.id` to pause."""
ABORT_ANNOTATION = f"{GROUP}/rollout-abort"
"""Set it to that ID to roll back."""
RETRY_ANNOTATION = f"{GROUP}/rollout-retry"
"""Set it to that ID to try again."""
FIRST_KINDS_ANNOTATION = f"{GROUP}/first-kinds"
"""Stands in for a missing `status.trackedGVKs`, while the first apply's kinds are the only ones."""
ENFORCES_ANNOTATION = f"{GROUP}/enforces"
"""Names an admission policy's Template."""
LOCKS_ANNOTATION = f"{GROUP}/locks"
"""Names an admission policy's set."""
LISTS_ANNOTATION = f"{GROUP}/lists"
"""Names a listing's Template."""
FROZEN_ANNOTATION = f"{GROUP}/frozen"
"""Keeps an instance frozen through a restore without its status."""
APPLIED_AS_ANNOTATION = f"{GROUP}/applied-as"
"""Stands in for a missing `status.appliedAs`."""
CHECKPOINT_ANNOTATION = f"{GROUP}/checkpoint"
"""Records the watcher's progress on its Lease."""
PROBLEM_ANNOTATION = f"{GROUP}/problem"
"""Records there what hinders the watcher."""
HELM_HOOK_ANNOTATION = "helm.sh/hook"
TOUCH_ANNOTATION = f"{GROUP}/touch"
"""Is added and at once removed, so that a late write fails."""
HELM_RESOURCE_POLICY_ANNOTATION = "helm.sh/resource-policy"
"""Set `keep` for the same effect as `Orphan`."""
CHANGE_CAUSE_ANNOTATION = "kubernetes.io/change-cause"
"""Set it to describe a new revision."""
RECONCILE_ANNOTATION = "reconcile.stakater.com/timestamp"
"""Set a new value on an instance to render it again. Any other annotation starts a pass too."""
AWAITED_SUFFIX = "/awaited"

TEMPLATE_FINALIZER = f"{GROUP}/finalizer"
"""Holds a Template while it is in use."""
SET_FINALIZER = f"{GROUP}/template-instance-set"
"""Holds a set until its cleanup ends."""
INSTANCE_FINALIZER = f"{GROUP}/template-instance"
"""Holds an instance until its cleanup ends."""
JOB_FINALIZER = f"{GROUP}/job-outcome"
"""Holds a hook or a Job with a TTL until it finishes."""
UPSTREAM_OBJECT_FINALIZER = f"{GROUP}/template-instance-resource"
"""Is never set, and is removed from objects that have it."""

SAVED_RENDER_LABEL = f"{GROUP}/saved-render"
"""Marks the Secret with an instance's saved render. It is an annotation and type too."""
REVISIONS_LABEL = f"{GROUP}/revisions"
"""Marks the Secrets with a Template's revisions likewise."""
SET_NAME_LABEL = f"{GROUP}/set-name"
"""Names an instance's set."""
SET_NAMESPACE_LABEL = f"{GROUP}/set-namespace"
"""Holds that set's namespace."""
SET_REF_ANNOTATION = f"{GROUP}/set-ref"
"""Set it to `NAMESPACE/NAME` to let that set adopt an instance. Members have it, and released ones
keep it."""
SET_STAMP_ANNOTATION = f"{GROUP}/set-stamp"
"""Records what a set last wrote to an instance."""
SET_TURN_ANNOTATION = f"{GROUP}/set-turn"
"""Records that a set's rollout has reached an instance."""
WATCH_ROLE_LABEL = f"{GROUP}/aggregate-to-watch"
"""Adds a ClusterRole to what the operator may watch."""

OPERATOR_EXTRA = f"{GROUP}/operator"
"""The user of each write that we impersonate has this extra field, which no token can have."""

SEAL_KEY_SECRET = "template-operator-seal-key"
LEASE = "template-operator"

_SAVED_RENDER_PREFIX = "template-operator-render-"
_REVISIONS_PREFIX = "template-operator-revisions-"
_ROSTER_PREFIX = "template-operator-roster-"
_RECORD_NAME = re.compile(
    f"({_SAVED_RENDER_PREFIX}|{_REVISIONS_PREFIX}|{_ROSTER_PREFIX})" + r"[0-9a-f]{8}-[-0-9a-f]{27,}"
)
_LABEL_LENGTH = 63
_HASH_LENGTH = 10


def label_value(name: str) -> str:
    """The name itself or, if a label can't hold it, its start and a hash."""
    if len(name) <= _LABEL_LENGTH:
        return name
    digest = hashlib.sha256(name.encode()).hexdigest()[:_HASH_LENGTH]
    return f"{name[: _LABEL_LENGTH - _HASH_LENGTH - 1]}-{digest}"


def awaited_reconcile(annotations: dict[str, str]) -> str | None:
    """The request for a pass, if someone waits for it. No other costs a write of the status."""
    value = annotations.get(RECONCILE_ANNOTATION, "")
    return value if value.endswith(AWAITED_SUFFIX) and len(value) <= _LABEL_LENGTH else None


def instance_ref(namespace: str, name: str) -> str:
    return f"{namespace}/{name}"


def ownership_labels(namespace: str, name: str, uid: str, template_uid: str) -> dict[str, str]:
    """The labels of every object that the instance `namespace/name` renders."""
    return {
        INSTANCE_LABEL: label_value(name),
        INSTANCE_NAME_LABEL: label_value(name),
        INSTANCE_NAMESPACE_LABEL: namespace,
        INSTANCE_UID_LABEL: uid,
        TEMPLATE_UID_LABEL: template_uid,
    }


def saved_render_name(instance_uid: str) -> str:
    """The Secret that holds the instance's saved render. Further parts add a suffix."""
    return _SAVED_RENDER_PREFIX + instance_uid


def revisions_name(template_uid: str, digest: str = "") -> str:
    """The Secret that holds the Template's ledger or, with a digest, one revision's content."""
    return _REVISIONS_PREFIX + template_uid + f"-{digest}" * bool(digest)


def roster_name(set_uid: str) -> str:
    """The Secret that holds a set's record of the members that are leaving or in trouble."""
    return _ROSTER_PREFIX + set_uid


def revision_copy_name(template_name: str, suffix: str) -> str:
    """The ControllerRevision beside the Template from which its readers get a revision."""
    return f"{label_value(template_name)}-{suffix}"


def is_operator_record(api_version: str, kind: str, name: str) -> bool:
    """Whether it is one of the operator's own Secrets, which no instance may read or write."""
    is_secret = (api_version, kind) == ("v1", "Secret")
    return is_secret and (name == SEAL_KEY_SECRET or bool(_RECORD_NAME.fullmatch(name)))


def group_of(api_version: str) -> str:
    return api_version.rpartition("/")[0]


def tracked_gvk(api_version: str, kind: str) -> str:
    """An entry of `status.trackedGVKs`: `apps/v1/Deployment` or `/v1/ConfigMap`."""
    return f"{api_version}/{kind}" if "/" in api_version else f"/{api_version}/{kind}"


def split_tracked_gvk(entry: str) -> tuple[str, str]:
    """The apiVersion and kind of an entry of `status.trackedGVKs`."""
    api_version, _, kind = entry.rpartition("/")
    return api_version.removeprefix("/"), kind
