"""What happens to an owned object that is no longer wanted. Prune, finalize and `diff` ask here."""

from collections.abc import Collection
from enum import Enum, auto

from activities.status.record import InstanceRecord
from activities.sync.containers import CONTAINERS, Contents, contents_of
from crds.base import Json
from crds.names import EXCLUSIVE_ANNOTATION, TEMPLATE_UID_LABEL
from crds.refs import CRD, Identity, ObjectRef
from objects.ownership import (
    annotations_of,
    asks_to_be_kept,
    is_terminating,
    labels_of,
    unreadable_policy,
)
from rendering.chart_crds import is_shared
from rendering.hooks import is_hook


class Fate(Enum):
    DELETE = auto()
    KEEP = auto()
    """It is annotated to be kept, so it is released."""
    KEEP_FOR_CONTENTS = auto()
    """It holds objects that must stay, so it is released."""
    KEEP_UNSEEN = auto()
    """We may not see all that it holds, so it is released."""
    KEEP_SHARED = auto()
    """It is a CRD that Helm would never delete, or may be one, so it is released."""
    WAIT_FOR_CONTENTS = auto()
    TERMINATING = auto()
    INVALID_POLICY = auto()
    """Its deletion policy can't be read, so it is neither deleted nor released."""


RELEASED = (Fate.KEEP, Fate.KEEP_FOR_CONTENTS, Fate.KEEP_UNSEEN, Fate.KEEP_SHARED)

_BY_CONTENTS = {
    Contents.DISPOSABLE: Fate.DELETE,
    Contents.PRECIOUS: Fate.KEEP_FOR_CONTENTS,
    Contents.UNSEEN: Fate.KEEP_UNSEEN,
    Contents.LEAVING: Fate.WAIT_FOR_CONTENTS,
}


async def fate_of(
    record: InstanceRecord,
    live: Json,
    doomed: Collection[Identity],
    *,
    stuck: Collection[Identity] = (),
    incoming: Collection[ObjectRef] = (),
) -> Fate:
    """Writes nothing. The last three arguments are those of `contents_of`."""
    if asks_to_be_kept(live):
        return Fate.KEEP
    if is_terminating(live):
        return Fate.TERMINATING
    if unreadable_policy(live):
        return Fate.INVALID_POLICY
    if await is_shared_crd(record, live):
        return Fate.KEEP_SHARED
    if ObjectRef.of(live).group_kind in CONTAINERS:
        return _BY_CONTENTS[await contents_of(record, live, doomed, stuck, incoming)]
    return Fate.DELETE


async def is_shared_crd(record: InstanceRecord, crd: Json) -> bool:
    """Also true if it may be one, as the first release did not record where a CRD came from."""
    if ObjectRef.of(crd).group_kind != CRD:
        return False
    if is_shared(crd) or is_hook(crd):
        return True
    if EXCLUSIVE_ANNOTATION in annotations_of(crd):
        return False
    template = await record.kube.find(record.template_ref)
    is_its_own = template and template["metadata"]["uid"] == labels_of(crd).get(
        TEMPLATE_UID_LABEL, template["metadata"]["uid"]
    )
    return not (template and is_its_own) or "helm" in template["spec"]
