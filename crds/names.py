"""The names that we put on objects. Released ones never change: clusters hold them."""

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
SHARED_MANAGER = f"{FIELD_MANAGER}-shared"
SET_MANAGER = f"{FIELD_MANAGER}-set"

INSTANCE_LABEL = f"{GROUP}/instance"
INSTANCE_NAME_LABEL = f"{GROUP}/instance-name"
INSTANCE_NAMESPACE_LABEL = f"{GROUP}/instance-namespace"
INSTANCE_UID_LABEL = f"{GROUP}/instance-uid"
TEMPLATE_UID_LABEL = f"{GROUP}/template-uid"
OWNERSHIP_LABELS = (
    INSTANCE_LABEL,
    INSTANCE_NAME_LABEL,
    INSTANCE_NAMESPACE_LABEL,
    INSTANCE_UID_LABEL,
    TEMPLATE_UID_LABEL,
)

INSTANCE_REF_ANNOTATION = f"{GROUP}/instance-ref"
DELETION_POLICY_ANNOTATION = f"{GROUP}/deletion-policy"
APPLY_POLICY_ANNOTATION = f"{GROUP}/apply-policy"
WAVE_ANNOTATION = f"{GROUP}/wave"
RELEASED_BY_ANNOTATION = f"{GROUP}/released-by"
CHART_ANNOTATION = f"{GROUP}/chart"
CHART_VERSION_ANNOTATION = f"{GROUP}/chart-version"
EXCLUSIVE_ANNOTATION = f"{GROUP}/exclusive"
HOOK_RUN_ANNOTATION = f"{GROUP}/hook-run"
SKIP_DELETE_HOOKS_ANNOTATION = f"{GROUP}/skip-delete-hooks"
TURN_ANNOTATION = f"{GROUP}/turn"
APPROVE_PRUNE_ANNOTATION = f"{GROUP}/approve-prune"
GENERATED_ANNOTATION = f"{GROUP}/generated"
ROTATE_ANNOTATION = f"{GROUP}/rotate"
APPROVE_ANNOTATION = f"{GROUP}/rollout-approve"
PAUSE_ANNOTATION = f"{GROUP}/rollout-pause"
ABORT_ANNOTATION = f"{GROUP}/rollout-abort"
RETRY_ANNOTATION = f"{GROUP}/rollout-retry"
FIRST_KINDS_ANNOTATION = f"{GROUP}/first-kinds"
ENFORCES_ANNOTATION = f"{GROUP}/enforces"
LISTS_ANNOTATION = f"{GROUP}/lists"
FROZEN_ANNOTATION = f"{GROUP}/frozen"
APPLIED_AS_ANNOTATION = f"{GROUP}/applied-as"
CHECKPOINT_ANNOTATION = f"{GROUP}/checkpoint"
PROBLEM_ANNOTATION = f"{GROUP}/problem"
HELM_HOOK_ANNOTATION = "helm.sh/hook"
TOUCH_ANNOTATION = f"{GROUP}/touch"
HELM_RESOURCE_POLICY_ANNOTATION = "helm.sh/resource-policy"
CHANGE_CAUSE_ANNOTATION = "kubernetes.io/change-cause"
RECONCILE_ANNOTATION = "reconcile.stakater.com/timestamp"
AWAITED_SUFFIX = "/awaited"

TEMPLATE_FINALIZER = f"{GROUP}/finalizer"
SET_FINALIZER = f"{GROUP}/template-instance-set"
INSTANCE_FINALIZER = f"{GROUP}/template-instance"
JOB_FINALIZER = f"{GROUP}/job-outcome"
UPSTREAM_OBJECT_FINALIZER = f"{GROUP}/template-instance-resource"

SAVED_RENDER_LABEL = f"{GROUP}/saved-render"
REVISIONS_LABEL = f"{GROUP}/revisions"
SET_NAME_LABEL = f"{GROUP}/set-name"
SET_NAMESPACE_LABEL = f"{GROUP}/set-namespace"
SET_REF_ANNOTATION = f"{GROUP}/set-ref"
SET_STAMP_ANNOTATION = f"{GROUP}/set-stamp"
SET_TURN_ANNOTATION = f"{GROUP}/set-turn"
WATCH_ROLE_LABEL = f"{GROUP}/aggregate-to-watch"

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
