"""Seals and checks the record of the identity that writes an instance's objects."""

from activities.runtime.seals import Seals
from activities.store.instance import Instance
from crds.instance import AppliedAs
from objects.applied_as import applied_as_of


async def sealed(seals: Seals, instance: Instance, record: AppliedAs) -> AppliedAs:
    return record.model_copy(update={"seal": await seals.seal(_content(instance, record))})


async def sealed_record_of(seals: Seals, instance: Instance) -> AppliedAs | None:
    """Returns None if there is no record, or if it is forged or from another instance."""
    record = applied_as_of(instance.raw)
    return record if record and await seals.holds(_content(instance, record), record.seal) else None


def _content(instance: Instance, record: AppliedAs) -> str:
    return repr((instance.subject.uid, record.user, record.template))
