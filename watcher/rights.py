"""Watches roles and bindings, so that an instance goes on as soon as its identity gets a right."""

from crds.base import Json
from crds.conditions import Reason
from crds.principals import OPERATOR
from crds.refs import BINDINGS, ROLES
from kube.client import Selection
from watcher.directory import Directory
from watcher.known import KnownInstance
from workflows.signals import Cause

RBAC_KINDS = [
    Selection(f"{group}/v1", kind, metadata_only=True) for group, kind in (*ROLES, *BINDINGS)
]


def rights_changed(directory: Directory, role_or_binding: Json) -> None:
    """Only metadata is watched, so this signals all instances in trouble that it may concern."""
    namespace = role_or_binding["metadata"].get("namespace")

    def may_concern(known: KnownInstance) -> bool:
        template = directory.template_of(known)
        is_anywhere = template is None or template.apply_as is not None
        return is_anywhere or namespace in (None, known.subject.namespace)

    uids = [
        uid
        for uid, known in directory.instances.items()
        if known.phase == "Failed" or known.health == Reason.MISSING
        if not known.applied_as.startswith(f"{OPERATOR.user} ") and known.applied_as
        if may_concern(known)
    ]
    directory.signal_instances(uids, Cause.CHANGE, "a role or a binding changed", paced=True)
