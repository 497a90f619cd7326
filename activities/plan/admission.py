"""Gets past admission where it refuses nothing new, or where the same render changes its rules."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from kubernetes.utils.quantity import parse_quantity

from activities.plan.decisions import Decision, Defer, Leave, Refuse
from crds.base import Json
from crds.raw import at
from crds.refs import NAMESPACE, ObjectRef
from objects.estimate import estimate_apply
from objects.fields import content_of

_ADMISSION = "admissionregistration.k8s.io"
_LIMITS = (("", "ResourceQuota"), ("", "LimitRange"))
_BACKENDS = {"Deployment", "StatefulSet", "DaemonSet", "Service", "Secret", "ConfigMap"}


def looks_unchanged(body: Json, live: Json, *, was_applied: bool) -> bool:
    """Estimates what a dry run would say. It knows no defaults, so the last write counts too."""
    if was_applied and _covers(live, body):
        return True
    return content_of(estimate_apply(live, body)) == content_of(live)


def _covers(live: Any, wanted: Any) -> bool:
    if isinstance(wanted, dict):
        return all(_covers(at(live, key), value) for key, value in wanted.items())
    if isinstance(wanted, list) and wanted:
        return isinstance(live, list) and all(
            any(_covers(item, one) for item in live) for one in wanted
        )
    if live == wanted or not (live or wanted):
        return True
    with suppress(ValueError, TypeError, ArithmeticError):
        return isinstance(live, str) and bool(parse_quantity(live) == parse_quantity(wanted))
    return False


def governors_of(refused: Refuse, unwritten: Sequence[Decision]) -> list[Decision]:
    """Returns those of the decisions whose writes may make admission accept the object."""
    message = refused.failure.message
    named = [
        each
        for each in unwritten
        if any(is_named_in(obj, message) for obj in (each.wanted.manifest, each.live) if obj)
    ]
    backends = {
        at(webhook, "clientConfig", "service", "namespace")
        for each in named
        for webhook in _webhooks(each.wanted.manifest)
    }
    return [
        each
        for each in unwritten
        if not isinstance(each, Defer | Leave)
        if each in named
        or _governs_namespace(each.wanted.ref, refused)
        or (each.wanted.ref.namespace in backends and each.wanted.ref.kind in _BACKENDS)
    ]


def _governs_namespace(ref: ObjectRef, refused: Refuse) -> bool:
    namespace = refused.wanted.ref.namespace
    if ref.group_kind in _LIMITS:
        return ref.namespace == namespace and not refused.is_by_webhook_or_policy
    return ref.group_kind == NAMESPACE and ref.name == namespace


def is_named_in(obj: Json, message: str) -> bool:
    """Tells whether the refusal is by this webhook configuration, policy or binding."""
    names = [f"'{obj['metadata']['name']}'", *(f'"{at(each, "name")}"' for each in _webhooks(obj))]
    return ObjectRef.of(obj).group_kind[0] == _ADMISSION and any(name in message for name in names)


def _webhooks(configuration: Json) -> Iterable[Any]:
    listed = configuration.get("webhooks")
    return listed if isinstance(listed, list) else []
