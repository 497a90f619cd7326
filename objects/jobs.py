"""A Job with a TTL vanishes when it is done, and must not be taken for one that was deleted.

It bears our finalizer until its outcome is in the inventory, so that not even a TTL of 0, or an
operator that is down, hides it. So does a hook's Job or Pod.
"""

import hashlib

import orjson

from crds.base import Json
from crds.conditions import Reason
from crds.names import JOB_FINALIZER, OWNERSHIP_LABELS
from crds.raw import at
from crds.refs import JOB, POD, ObjectRef
from objects.health import Trouble, condition_of
from objects.ownership import labels_of


def has_ttl(obj: Json) -> bool:
    is_job = ObjectRef.of(obj).group_kind == JOB
    return is_job and at(obj, "spec", "ttlSecondsAfterFinished") is not None


def is_task(obj: Json) -> bool:
    """Whether it runs to an end, as a hook."""
    return ObjectRef.of(obj).group_kind in (JOB, POD)


def outcome_of(job: Json) -> str | None:
    if ObjectRef.of(job).group_kind == POD:
        return {"Succeeded": "Complete", "Failed": "Failed"}.get(at(job, "status", "phase"))
    return next(
        (each for each in ("Complete", "Failed") if condition_of(job, each) == "True"), None
    )


def trouble_after(outcome: str) -> Trouble:
    return None if outcome == "Complete" else (Reason.DEGRADED, "has failed")


def render_digest(job: Json) -> str:
    """Without our labels, whose UIDs a restore from a backup changes."""
    labels = {key: value for key, value in labels_of(job).items() if key not in OWNERSHIP_LABELS}
    content = job | {"metadata": job["metadata"] | {"labels": labels}}
    return hashlib.sha256(orjson.dumps(content, option=orjson.OPT_SORT_KEYS)).hexdigest()[:16]


def with_finalizer(job: Json) -> Json:
    finalizers = [*(job["metadata"].get("finalizers") or []), JOB_FINALIZER]
    return job | {"metadata": job["metadata"] | {"finalizers": finalizers}}
