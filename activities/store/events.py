"""Writes Kubernetes Events: one for each change of state, and one for each pass that writes."""

from contextlib import suppress

import structlog

from crds.base import Json
from crds.conditions import ConditionType, Reason
from crds.names import FIELD_MANAGER
from crds.rollout import REFUSED, Phase
from crds.times import timestamp
from kube.client import Client
from kube.errors import KubeError
from rendering.masking.plain import plain_text

_ALWAYS = {ConditionType.READY, ConditionType.VALID}
# Other conditions get an Event when they reach one of these reasons, or leave it.
_WARNINGS = {
    Reason.DRIFT_FIGHT,
    Reason.HOOKS_SKIPPED,
    Reason.LOOKUP_DENIED,
    Reason.UNKNOWN_FIELDS,
    Reason.FIELDS_KEPT,
    Reason.PIN_EXPIRED,
    Reason.DEGRADED,
    Reason.MISSING,
    Reason.OUTPUT_RESOLUTION_FAILED,
    Reason.OUTPUTS_WATCH_FAILED,
    Reason.WATCHES_INACTIVE,
    Reason.REPOSITORY_UNREACHABLE,
    Reason.RENDER_FAILED,
    Reason.POLICY_INACTIVE,
    Reason.LISTING_FAILED,
    Reason.DELETION_BLOCKED,
}
_NOTABLE = _WARNINGS | {Reason.SUSPENDED, Reason.PINNED, Reason.ORPHANS_KEPT}
_FAILED_ROLLOUT = {*REFUSED, Phase.ROLLING_BACK}
_MESSAGE_LIMIT = 1024

log = structlog.get_logger()


async def announce_changes(kube: Client, before: Json, after: Json) -> None:
    old = {each["type"]: each.get("reason") for each in _conditions(before)}
    told = {each["type"]: each.get("message") for each in _conditions(before)}
    for condition in _conditions(after):
        type_, reason = condition["type"], condition.get("reason", "")
        if type_ == ConditionType.UP_TO_DATE:  # Its message names the revisions.
            is_news = told.get(type_) not in (None, condition["message"])
            if is_news and reason != Reason.PROGRESSING:
                await announce(kube, after, reason, condition["message"])
            continue
        if reason == old.get(type_):
            continue
        is_phase = type_ == ConditionType.ROLLED_OUT and reason != Reason.PENDING
        if is_phase or type_ in _ALWAYS or reason in _NOTABLE or old.get(type_) in _NOTABLE:
            log.info("state changed", condition=type_, reason=reason, message=condition["message"])
            failed = type_ in _ALWAYS and condition["status"] == "False"
            failed |= is_phase and reason in _FAILED_ROLLOUT
            message = condition["message"] or type_
            await announce(kube, after, reason, message, warning=failed or reason in _WARNINGS)


async def announce(
    kube: Client, obj: Json, reason: str, message: str, *, warning: bool = False
) -> None:
    """An Event that can't be written is dropped, since the log has the same facts."""
    with suppress(KubeError):
        await kube.create(_event(obj, "Warning" if warning else "Normal", reason, message))


def _conditions(obj: Json) -> list[Json]:
    return list(obj.get("status", {}).get("conditions", []))


def _event(obj: Json, type_: str, reason: str, message: str) -> Json:
    metadata, now = obj["metadata"], timestamp()
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {
            "namespace": metadata["namespace"],
            "generateName": f"{metadata['name'][:50].rstrip('.-')}-",
        },
        "involvedObject": {
            "apiVersion": obj["apiVersion"],
            "kind": obj["kind"],
            **{key: metadata[key] for key in ("namespace", "name", "uid")},
        },
        "type": type_,
        "reason": reason,
        "message": plain_text(message, _MESSAGE_LIMIT),
        "source": {"component": FIELD_MANAGER},
        "reportingComponent": FIELD_MANAGER,
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
